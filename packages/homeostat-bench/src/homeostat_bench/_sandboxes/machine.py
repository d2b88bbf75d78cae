"""What a sandbox shows of the user's machine: its programs and toolchains, and nothing that is not listed here."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from homeostat_bench._core.workspace import ANY_HOST, Grant
from homeostat_bench._system.programs import installation_of, named_in

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/snap"),
    *("/nix/store", "/nix/var/nix/profiles", "/run/current-system", "/var/lib/ca-certificates"),
)
_TOOLCHAINS_IN_THE_HOME = (
    ".rustup",
    ".local/share/uv/python",
    ".tool-versions",
    ".config/mise",
    ".cache/ms-playwright",
)
_CERTIFICATE_VARIABLES = ("SSL_CERT_*", "*_CA_BUNDLE", "*_CA_CERTS", "*_CAINFO", "PIP_CERT")
_TOOLCHAIN_VARIABLES = (
    *("JAVA_HOME", "GOROOT", "RUSTUP_HOME", "UV_PYTHON_INSTALL_DIR", "LD_LIBRARY_PATH", "PYTHONPATH", "NODE_PATH"),
    *(*_CERTIFICATE_VARIABLES, "PIP_FIND_LINKS"),
)
MACHINE_SECRETS = tuple(
    map(Path, ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"))
)
"""Root could read these."""

# Package managers' settings name the team's own index, and may hold a key for it.
_INDEX_SETTINGS = (
    *(".config/pip", ".pip", ".config/uv", ".config/pypoetry", ".npmrc", ".yarnrc", ".yarnrc.yml", ".config/pnpm"),
    *(".cargo/config.toml", ".config/go/env", ".m2/settings.xml", ".gradle/gradle.properties"),
)
_INDEX_VARIABLES = (
    *("PIP_*", "UV_*INDEX*", "POETRY_HTTP_BASIC_*", "npm_config_*", "NPM_CONFIG_*", "NPM_TOKEN", "YARN_NPM_*"),
    *("CARGO_REGISTRIES_*", "GOPROXY"),
)

_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|COOKIE|^AWS_(?!CA_)|(TOKEN|KEY|AUTH|PASS|_(PAT|DSN|PWD?|SK|SALT))(_|$)",
    re.I,
)
# An address with a password, or a long run of letters and digits, as keys have whatever they are called.
_SECRET_VALUE = re.compile(r"://[^/\s]+:[^/\s]+@|(?<![^\W_])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20,}", re.I)
_FILE_PATH = re.compile(r"(^|[\s:=]|-[IL])/(?!/)[^\s:]*")  # Nix and Bazel put hashes in them
# These would send a program to a socket that is not there, past the proxy, or to a cache that it cannot write.
_MISLEADING = (
    *(
        "DBUS_*",
        "DOCKER_HOST",
        "*DISPLAY",
        "XDG_RUNTIME_DIR",
        "all_proxy",
        "ALL_PROXY",
        "TMP",
        "TEMP",
        "XDG_CACHE_HOME",
    ),
    *("XDG_STATE_HOME", "*_CACHE_DIR", "npm_config_cache", "CARGO_HOME", "CARGO_TARGET_DIR", "GOPATH", "GO*CACHE"),
)
_PACKAGE_FOLDERS = (
    *("lib*/python*/*-packages", "local/lib*/python*/*-packages", "versions/*/lib/python*/site-packages"),
    *("node_modules", "lib/node_modules", "local/lib/node_modules", "*/lib/python*/site-packages"),
)
_SOURCE_FOLDERS = (".", "src", "lib", "python", "packages/*", "packages/*/src")


def for_repository_code(command: str, network: Iterable[str]) -> Grant:
    """What `setup`, the tests and the checks may have, since they install packages."""
    settings = tuple(Path.home() / name for name in _INDEX_SETTINGS)
    return named_in(command) + Grant(paths=settings, hosts=(ANY_HOST, *network), secrets=_INDEX_VARIABLES)


def passed_on(env: Mapping[str, str], grant: Grant) -> dict[str, str]:
    """The user's environment, without the credentials that are not granted."""

    def is_secret(name: str, value: str) -> bool:
        return bool(_SECRET_NAME.search(name) or _SECRET_VALUE.search(_FILE_PATH.sub(" ", value)))

    return {
        name: value
        for name, value in env.items()
        if not _among(name, _MISLEADING) and (not is_secret(name, value) or _among(name, grant.secrets))
    }


def passed_to_an_image(env: Mapping[str, str], grant: Grant) -> dict[str, str]:
    """Only what is granted. The rest, such as PATH, tells of this machine's programs and not of the image's."""
    wanted = (*grant.secrets, *_CERTIFICATE_VARIABLES, *(home.variable for home in grant.homes if home.variable))
    return {name: value for name, value in passed_on(env, grant).items() if _among(name, wanted)}


def certificates() -> Iterator[Path]:
    """Those that the user's network may need, as behind a proxy that opens TLS."""
    return _paths_in_variables(_CERTIFICATE_VARIABLES)


def _paths_in_variables(patterns: Iterable[str]) -> Iterator[Path]:
    for name, value in os.environ.items():
        if _among(name, patterns):
            yield from (Path(entry) for entry in value.split(os.pathsep) if entry.startswith("/"))


def _among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def programs_and_toolchains() -> Iterator[Path]:
    """The system, this Python, and all that the folders on PATH need. Some may not exist."""
    yield from map(Path, (*_SYSTEM, sys.prefix, sys.base_prefix, sys.executable))
    yield from (Path.home() / name for name in _TOOLCHAINS_IN_THE_HOME)
    yield from _paths_in_variables(_TOOLCHAIN_VARIABLES)
    for folder in (Path(entry) for entry in os.get_exec_path() if entry.startswith("/")):
        yield from (folder, installation_of(folder))
        if os.path.realpath(folder) not in ("/usr/bin", "/usr/sbin"):  # thousands of links, which stay in the system
            for link in (program for program in folder.glob("*") if program.is_symlink()):
                yield from (link, installation_of(link))


def around_python(environment: Path) -> Iterator[Path]:
    """What a virtual environment needs outside itself: its interpreter, and its editable installs."""
    if os.path.isfile(environment / "pyvenv.cfg"):  # noqa: PTH113 (never raises)
        yield from (environment / "bin" / "python", installation_of(Path(os.path.realpath(environment / "bin/python"))))
        yield from editable_installs(environment)


def editable_installs(environment: Path) -> Iterator[Path]:
    for file in environment.glob("lib/python*/site-packages/*.pth"):
        with suppress(OSError):
            yield from (Path(line) for line in file.read_text(errors="replace").splitlines() if line.startswith("/"))


def package_folders(shown: Iterable[Path]) -> set[Path]:
    """Where, among the places that are shown, Python and Node find installed packages."""
    places = [place for place in shown if os.path.isdir(place) and place.parts[1] != "sys"]  # noqa: PTH112
    found = [folder for place in places for pattern in _PACKAGE_FOLDERS for folder in place.glob(pattern)]
    found += [place for place in places if place.name == "node_modules"]
    found += [folder for place in places for folder in editable_installs(place)]
    found += [Path(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry.startswith("/")]
    return {Path(os.path.realpath(folder)) for folder in found}


def python_modules(checkout: Path) -> set[str]:
    """The top-level modules and packages that a project's source provides."""
    folders = [checkout, *(folder for pattern in _SOURCE_FOLDERS[1:] for folder in checkout.glob(pattern))]
    packages = {file.parent.name for folder in folders for file in folder.glob("*/__init__.py")}
    modules = {file.stem for folder in (checkout, checkout / "src") for file in folder.glob("*.py")}
    return {name for name in packages | modules if name.isidentifier() and not name.startswith("__")}


def installed_copies(checkout: Path, folders: Iterable[Path]) -> list[Path]:
    """The project under test as it is installed on the machine, which may be a version with the fix."""
    names = [spelling for name in python_modules(checkout) for spelling in (name, f"{name}.py")]
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (checkout / "package.json").is_file():
            name = json.loads((checkout / "package.json").read_bytes())["name"]
            names += [name] if re.fullmatch(r"(@\w[\w.-]*/)?\w[\w.-]*", name) else []
    return [folder / name for folder in folders for name in names if os.path.lexists(folder / name)]
