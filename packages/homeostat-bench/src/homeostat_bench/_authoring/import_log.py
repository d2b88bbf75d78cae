"""Finds out whether Python tests import the user's own checkout instead of the one under test."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from homeostat_bench._system.git import git, names
from homeostat_bench._system.process import scratch_folder

# Every Python that the tests start runs this first, and lists its modules as it exits.
_SITECUSTOMIZE = """\
import atexit, importlib, os, sys

def note(here=os.path.dirname(__file__), os=os, sys=sys):
    modules = [module for module in list(sys.modules.values()) if type(module) is type(sys)]
    files = [vars(module).get("__file__") for module in modules]
    with open(os.path.join(here, "imported"), "ab") as log:
        log.write(b"".join(os.fsencode(file) + b"\\0" for file in files if isinstance(file, str)))

atexit.register(note)
# Step aside for the sitecustomize that this one hides, if there is one.
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
this = sys.modules.pop("sitecustomize")
try:
    importlib.import_module("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = this
"""


@dataclass(frozen=True)
class ImportLog:
    folder: Path

    @property
    def env(self) -> dict[str, str]:
        return {"PYTHONPATH": os.pathsep.join(filter(None, (str(self.folder), os.environ.get("PYTHONPATH"))))}

    def tracked_by(self, repo: Path) -> list[str]:
        """The imported files that are the repository's own, as opposed to a virtual environment inside it."""
        listed = set(names(os.fsdecode((self.folder / "imported").read_bytes())))
        files = (Path(name).resolve() for name in listed if Path(name).is_absolute())
        inside = {file.relative_to(repo).as_posix() for file in files if file.is_relative_to(repo)}
        return sorted(inside.intersection(names(git(repo, "ls-files", "-z")))) if inside else []


@contextmanager
def import_log() -> Iterator[ImportLog]:
    with scratch_folder() as folder:
        (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        (folder / "imported").touch()
        yield ImportLog(folder)
