"""Gives test runners and linters the settings of the fix, or else of the base, whatever a change made of them.

A setting such as pytest's `--setup-only` or ruff's `exclude` makes any code pass. Some settings share a file with
things that a change may rightly touch, such as its dependencies, so there only the tools' own sections are put back.
"""

import json
import re
import tomllib
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

import tomli_w

from homeostat_bench._core.arm import Fixture
from homeostat_bench._system.files import is_plain_file, lay_over
from homeostat_bench._system.git import git_bytes, tree
from homeostat_bench._system.history import SUBMODULE, History

_WHOLE_FILES = """
    pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py runtests.py manage.py
    .coveragerc jest.config.* vitest.config.* vitest.workspace.* vite.config.* .mocharc* mocha.opts
    ava.config.* .taprc .nycrc* .c8rc* .npmrc .config/nextest.toml .cargo/config .cargo/config.toml
    ruff.toml .ruff.toml .flake8 mypy.ini .mypy.ini pyrightconfig.json ty.toml pylintrc .pylintrc
    .isort.cfg .pre-commit-config.yaml eslint.config.* .eslintrc* .eslintignore .prettierrc*
    prettier.config.* .prettierignore biome.json biome.jsonc .oxlintrc* .stylelintrc* xo.config.*
    .golangci.* staticcheck.conf clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml
""".split()  # noqa: SIM905
_PYTHON_TOOLS = (
    *("pytest", "tox", "coverage", "ruff", "mypy", "pyright", "basedpyright", "ty", "pylint"),
    *("flake8", "pycodestyle", "pydocstyle", "black", "isort", "bandit", "importlinter"),
)
_SECTIONS = {
    "pyproject.toml": [f"tool.{name}" for name in _PYTHON_TOOLS],
    "Cargo.toml": ["test", "lib.test", "package.autotests", "profile.test", "lints", "workspace.lints"],
    "package.json": [
        *("jest", "jest-junit", "mocha", "ava", "tap", "nyc", "c8"),
        *("eslintConfig", "eslintIgnore", "prettier", "xo", "standard", "stylelint"),
    ],
}
_INI_SECTION = re.compile(rf"\[\s*(tool:)?({'|'.join(_PYTHON_TOOLS)})\b")
_LINK, _EXECUTABLE = "120000", "100755"


def restore_tool_settings(
    past: History, fix: str | None, folder: Path, changed: Collection[str], commands: str
) -> list[str]:
    """`folder` is the base but for the `changed` paths. Returns those of them in which something was put back.

    `commands` are those that will run, which decide the scripts of package.json that count as settings.
    """
    base = tree(past.store, past.commit)
    source, wanted = (past.source, tree(past.source, fix)) if fix else (past.store, base)
    submodules = [path for path, (mode, _) in wanted.items() if mode == SUBMODULE]
    restored = []
    for path in sorted({*changed, *(path for path, _ in base.items() ^ wanted.items())}):
        place = PurePosixPath(path.casefold())  # macOS does not tell Tox.ini from tox.ini
        whole = any(place.match(pattern) for pattern in _WHOLE_FILES)
        # It is also the build's, so it is left alone unless types are checked.
        whole |= place.match("tsconfig*.json") and bool(re.search(r"\btsc\b|type-?check", commands))
        name = next((one for one in (*_SECTIONS, "setup.cfg") if one.casefold() == place.name), None)
        if not (whole or name) or any(map(PurePosixPath(path).is_relative_to, submodules)):
            continue
        mode, blob = wanted.get(path, ("", ""))
        theirs = git_bytes(source, "cat-file", "blob", blob) if blob else None
        file = folder / path
        ours = file.read_bytes() if is_plain_file(file, folder) else None
        if name and mode != _LINK and (ours is not None or not file.is_symlink()):
            merged = _with_sections(name, ours or b"", theirs or b"", commands)
            theirs = ours if merged == (ours or b"") else merged
        if theirs != ours or (ours is None and file.is_symlink()):
            fixture = Fixture(file, theirs or b"", mode == _EXECUTABLE, mode == _LINK)
            lay_over(folder, {path: None if theirs is None else fixture})
            restored.append(path)
    return [path for path in restored if path in changed]


def _with_sections(name: str, ours: bytes, theirs: bytes, commands: str) -> bytes:
    """Our file with their sections. Where those are the same already, not a byte changes."""
    if name == "setup.cfg":
        (own, tools), (_, wanted) = _split_ini(ours), _split_ini(theirs)
        return ours if tools == wanted else "\n".join([*own, *wanted, ""]).encode(errors="surrogateescape")
    is_json = name.endswith(".json")
    try:
        data, reference = (
            dict(json.loads(text or b"{}") if is_json else tomllib.loads(text.decode("utf-8-sig")))
            for text in (ours, theirs)
        )
    except (ValueError, TypeError, RecursionError):
        return ours  # the tools will fail on it, as they would for the user
    sections = [section.split(".") for section in _SECTIONS[name]]
    if is_json:
        sections += [["scripts", script] for script in _scripts_reached(commands, data, reference)]
    differing = [keys for keys in sections if value_at(data, *keys) != value_at(reference, *keys)]
    for keys in differing:
        _put(data, keys, value_at(reference, *keys))
    if not differing:
        return ours
    return (json.dumps(data, indent=2) + "\n" if is_json else tomli_w.dumps(data)).encode()


def _split_ini(content: bytes) -> tuple[list[str], list[str]]:
    """Its other sections, and the tools'. They stay text, since each tool reads INI in its own way."""
    text = content.decode("utf-8-sig", errors="surrogateescape")
    sections = [section.rstrip() for section in re.split(r"(?m)^(?=\[)", text) if section]
    tools = [section for section in sections if _INI_SECTION.match(section)]
    return [section for section in sections if section not in tools], tools


def _scripts_reached(commands: str, *packages: dict[str, Any]) -> Iterator[str]:
    """The scripts that the commands name, those that these name, and the `pre` and `post` of each."""
    tables = [table for one in packages if isinstance(table := one.get("scripts"), dict)]
    left = {name for table in tables for name in table}
    while True:
        words = re.findall(r"\w[\w:.*-]*", commands)
        patterns = [start + word for word in words for start in ("", "pre", "post")]
        reached = {name for name in left if any(fnmatchcase(name, one) for one in patterns)}
        if not reached:
            return
        yield from reached
        left -= reached
        commands = " ".join(str(table.get(name, "")) for table in tables for name in reached)


def value_at(table: Any, *keys: str) -> Any:
    """None if there is none."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _put(table: dict[str, Any], keys: list[str], value: Any) -> None:
    for key in keys[:-1]:
        if not isinstance(table.get(key), dict):
            table[key] = {}
        table = table[key]
    if value is None:
        table.pop(keys[-1], None)
    else:
        table[keys[-1]] = value
