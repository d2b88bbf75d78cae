"""Looks for a task's answers in its image, where a Dockerfile's `COPY . .` would put them."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import Sandbox
from homeostat_bench._system.git import git, git_bytes, names, tree
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._system.programs import run_for_free
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.layout import is_code
from homeostat_bench._tasks.models import CodingTask

_LEAST_BYTES = 40
"""A smaller file may be equal to one of the image's by chance."""
_MOST_FILES = 500
_MOST_VERSIONS = 200
_SEARCH = """command -v find >/dev/null && command -v sha256sum >/dev/null || exit 127
find / -xdev -type f \\( "$@" \\) -exec sha256sum {} + 2>/dev/null
find / -xdev -type d -name .git 2>/dev/null | while read -r store; do
    git -c safe.directory='*' --git-dir="$store" cat-file -e "$LATER" 2>/dev/null && echo "$LATER  $store"
done; true"""


class ImageLeak(BenchError):
    pass


def require_no_answer_in_image(task: CodingTask, file: TaskFile, sandbox: Sandbox) -> None:
    """It knows a file by its name and content. So it misses one that was compiled, packed or edited on the way."""
    if not task.image:
        return
    answers = list(_answers(task, file))
    digests = {hashlib.sha256(content).hexdigest() for _, content in answers if len(content) >= _LEAST_BYTES}
    patterns = (re.sub(r"[\\*?\[]", r"\\\g<0>", name) for name in dict.fromkeys(name for name, _ in answers))
    tests = [word for pattern in patterns for word in ("-o", "-name", pattern)][1:]
    with scratch_folder() as folder, sandbox.with_image(task.image).workspace(folder) as empty:
        done = run_for_free(["/bin/sh", "-c", _SEARCH, "sh", *tests], empty.with_env({"LATER": task.fix or ""}), 600)
    if done.code:
        raise BenchError(f"The image {task.image} needs `find` and `sha256sum`, to show that it holds no answer.")
    for digest, _, path in (line.removeprefix("\\").partition("  ") for line in done.stdout.splitlines()):
        if digest in digests or digest == task.fix:
            raise ImageLeak(
                f"The image {task.image} holds {path}, which is from after the task's base and would give the answer "
                "away. Build it with the project's dependencies alone, and let `setup` install the project."
            )


def _answers(task: CodingTask, file: TaskFile) -> Iterator[tuple[str, bytes]]:
    """By name: the task file, the hidden tests, and each later version of the code that the fix changes."""
    repo, at_base = file.repo, tree(file.repo, task.base)
    changed = names(git(repo, "diff", "-z", "--name-only", "--no-renames", task.base, task.fix or "HEAD", "--"))
    paths = [path for path in changed if is_code(path)][:_MOST_FILES]
    later = (f"-{_MOST_VERSIONS}", "--format=", "--raw", "-z", "--no-abbrev", "--no-renames", "-m")
    history = ("HEAD", *filter(None, [task.fix]), f"^{task.base}", "--", *(f":(literal){path}" for path in paths))
    entries = names(git(repo, "log", *later, *history)) if paths else []
    versions = {(path, status.split()[3]) for status, path in zip(entries[::2], entries[1::2], strict=True)}
    found = [(path, git_bytes(repo, "cat-file", "blob", blob)) for path, blob in versions if blob.strip("0")]
    found += [(path, (repo / path).read_bytes()) for path in paths if (repo / path).is_file()]
    found += [(path, one.content) for path, one in (task.grade.tests.files if task.grade.tests else {}).items()]
    known = {
        path: git_bytes(repo, "cat-file", "blob", f"{task.base}:{path}") for path in dict(found) if path in at_base
    }
    yield from ((PurePosixPath(path).name, content) for path, content in found if content != known.get(path))
    yield file.path.name, file.path.read_bytes() if file.path.is_file() else b""
