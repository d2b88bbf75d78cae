"""What a Harbor task says of its container: the image, the memory and the network."""

import json
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import ANY_HOST, Image
from homeostat_bench._sandboxes.hosts import AllowedHosts, is_loopback
from homeostat_bench._system.files import digest_of
from homeostat_bench._tasks.file import TaskFile

SCHEMA = {"schema_version": "1.4"}
BUILD_TIMEOUT_S = 3600


def environment_block(file: TaskFile) -> dict[str, Any]:
    """`setup` and the tests may reach any host, as they may in a sandbox."""
    memory = {"memory_mb": file.memory >> 20} if file.memory else {}
    return {"network_mode": "public", "build_timeout_sec": BUILD_TIMEOUT_S, **memory}


def agents_network(hosts: Sequence[str]) -> dict[str, Any]:
    if ANY_HOST in hosts:
        return {"network_mode": "public"}
    return {"network_mode": "allowlist", "allowed_hosts": host_names(hosts)}


def host_names(hosts: Iterable[str]) -> list[str]:
    """Harbor knows no ports, and no wildcard but `*.`. A loopback address is the container's own."""
    names = {host.name for host in AllowedHosts.of(hosts).hosts}
    return sorted(name for name in names if not is_loopback(name) and not name.startswith("*-"))


def image_digest(image: Image | None, file: TaskFile) -> str:
    """Of its name, or of what it is built from. The image itself is on machines that we cannot ask."""
    if image and image.dockerfile:
        return digest_of([image.dockerfile, *context_of(image.dockerfile, file)])
    return str(image)


def write_context(image: Image, file: TaskFile, folder: Path, more: str = "") -> None:
    """A folder to build the image from, with `more` lines at the end of its Dockerfile."""
    folder.mkdir(parents=True)
    if image.dockerfile is None:
        (folder / "Dockerfile").write_text(f"FROM {image.name}\n{more}")
        return
    for source in context_of(image.dockerfile, file):
        target = folder / source.relative_to(image.dockerfile.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
        else:
            shutil.copy(source, target)
    (folder / "Dockerfile").write_bytes(image.dockerfile.read_bytes() + b"\n" + more.encode())


def context_of(dockerfile: Path, file: TaskFile) -> list[Path]:
    """Only what it copies. The rest of its folder may hold answers and keys, and has no need to leave this machine."""
    context, found = dockerfile.parent, []
    for pattern in (".dockerignore", *_sources(dockerfile.read_text(errors="replace"))):
        pattern = re.sub(r"\*+", "*", re.sub(r"\$(\{[^}]*\}|\w+)", "*", pattern)).strip("/")
        if ".." not in Path(pattern).parts:
            found += sorted(context.glob(pattern)) if Path(pattern).parts else [context]
    for source in found:
        if held := [path for path in (file.repo, *file.answers()) if path.is_relative_to(source.resolve())]:
            raise BenchError(
                f"{dockerfile} copies {held[0]} into the image, where an agent could read the answers. "
                "Copy only the files that list the dependencies. Each run gets its own checkout."
            )
    return found


def _sources(dockerfile: str) -> Iterator[str]:
    for line in re.sub(r"\\\s*\n", " ", re.sub(r"(?m)^\s*#.*\n", "", dockerfile)).splitlines():
        for options in re.findall(r"--mount=(\S+)", line):
            mount = dict(option.partition("=")[::2] for option in options.split(","))
            if mount.get("type", "bind") == "bind" and "from" not in mount:
                yield mount.get("source") or mount.get("src") or "."
        copies = re.match(r"\s*(?:COPY|ADD)\s+((?:--\S+\s+)*)(.+)", line, re.IGNORECASE)
        if copies and "--from" not in copies[1]:
            try:
                yield from (json.loads(copies[2]) if copies[2].startswith('["') else shlex.split(copies[2]))[:-1]
            except ValueError:
                continue  # the build will say what is wrong with it
