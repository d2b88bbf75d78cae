"""Podman and Docker: finding one, the images that it has or builds, and containers that do not outlive their use."""

import json
import os
import shutil
import subprocess
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import Image
from homeostat_bench._system.process import child_environment, cleaned_up_by, scratch_folder

_ENGINES = ("podman", "docker")
_ANSWER_S = 120
_BUILD_S = 3600
_FINDING = threading.Lock()


@dataclass(frozen=True)
class Engine:
    program: Path

    @property
    def name(self) -> str:
        return self.program.name

    def ask(self, *arguments: str, timeout_s: float = _ANSWER_S) -> subprocess.CompletedProcess[str]:
        # Docker's attestations hold the time, which would give each build of the same files another id.
        env = {**child_environment(), "BUILDX_NO_DEFAULT_ATTESTATIONS": "1"}
        command = [str(self.program), *arguments]
        try:
            return subprocess.run(
                command, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=timeout_s
            )
        except subprocess.TimeoutExpired:
            raise BenchError(f"`{self.name} {arguments[0]}` gave no answer in {timeout_s:g} s.") from None

    @contextmanager
    def container(self) -> Iterator[str]:
        """A name for a container, which is removed however this process ends. Killing its client would not stop it."""
        name = f"homeostat-{uuid.uuid4().hex[:16]}"
        with cleaned_up_by([str(self.program), "rm", "--force", "--volumes", name]):
            yield name


@dataclass(frozen=True)
class FoundImage:
    engine: Engine
    id: str
    """The digest of its content and configuration, which is the same in either engine."""
    env: Mapping[str, str]


_FOUND: WeakKeyDictionary[Image, FoundImage] = WeakKeyDictionary()


def find_image(image: Image) -> FoundImage:
    """Once for each reading of a task file, so that a tag that moves in mid-study changes nothing. It never pulls."""
    with _FINDING:
        if image not in _FOUND:
            _FOUND[image] = _find(image)
        return _FOUND[image]


def _find(image: Image) -> FoundImage:
    engines = [Engine(Path(program).absolute()) for program in map(shutil.which, _ENGINES) if program]
    if not engines:
        raise BenchError(
            f"The image {image} needs Podman or Docker, and neither is on PATH. "
            "Install one, for example with `sudo apt install podman`."
        )
    for engine in engines:
        if image.name and (found := _inspect(engine, image.name)):
            return found
    troubles = []
    for engine in engines:
        if (info := engine.ask("info")).returncode:
            troubles.append(f"`{engine.name} info` fails: {info.stderr.strip()[-500:]}")
        elif image.dockerfile:
            return _build(engine, image.dockerfile)
        else:
            raise BenchError(f"{engine.name} has no image {image}. Fetch it with `{engine.name} pull {image}`.")
    raise BenchError("\n".join([f"The image {image} needs an engine that is running. Start or mend it.", *troubles]))


def _inspect(engine: Engine, name: str) -> FoundImage | None:
    done = engine.ask("image", "inspect", name)
    if done.returncode:
        return None
    facts = json.loads(done.stdout)[0]
    variables = (line.partition("=") for line in (facts.get("Config") or {}).get("Env") or ())
    return FoundImage(engine, facts["Id"].removeprefix("sha256:"), {name: value for name, _, value in variables})


def _build(engine: Engine, dockerfile: Path) -> FoundImage:
    """The engine's cache makes this quick, and gives the same id, for as long as the files stay the same."""
    # The tag keeps the image from being pruned as dangling, which would end a study that is half done.
    tag = f"localhost/homeostat-built:{uuid.uuid5(uuid.NAMESPACE_URL, dockerfile.as_uri()).hex[:16]}"
    with scratch_folder() as folder:
        flags = ("--file", str(dockerfile), "--tag", tag, "--iidfile", str(folder / "id"))
        done = engine.ask("build", *flags, str(dockerfile.parent), timeout_s=_BUILD_S)
        found = None if done.returncode else _inspect(engine, (folder / "id").read_text().strip())
    if not found:
        raise BenchError(f"{engine.name} cannot build {dockerfile}.\n{(done.stdout + done.stderr).strip()[-2000:]}")
    return found


def user_flags(engine: Engine, ordinary: int) -> tuple[list[str], int, int]:
    """Flags, a user and a group for a container, such that what it writes belongs to the user outside."""
    uid, gid = os.geteuid(), os.getegid()
    if engine.name == "docker":
        is_rootless = "rootless" in engine.ask("info", "--format", "{{.SecurityOptions}}").stdout
        return (["--userns=host"], 0, 0) if is_rootless else (["--userns=host"], uid, gid)
    if uid:
        return ["--userns=keep-id"], uid, gid
    # Root and the ordinary user change places, and every other id stays itself.
    ranges = (
        f"{ordinary}:0:1",
        f"0:{ordinary}:1",
        f"1:1:{ordinary - 1}",
        f"{ordinary + 1}:{ordinary + 1}:{65535 - ordinary}",
    )
    return [f"--{kind}map={one}" for kind in ("uid", "gid") for one in ranges], ordinary, ordinary
