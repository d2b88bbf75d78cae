"""Writes a coding task as one of Harbor's, which any of its agents can attempt.

The agent works as an ordinary user. What its change is measured against lies in /homeostat, which only root can write.
"""

import importlib.metadata
import importlib.util
import os
import shlex
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import tomli_w
import yaml

from homeostat_bench._core.arm import Fixture
from homeostat_bench._core.errors import BenchError
from homeostat_bench._harbor.archives import pack_checkout
from homeostat_bench._harbor.changes import end_tracking, start_tracking
from homeostat_bench._harbor.definition import SCHEMA, agents_network, environment_block, write_context
from homeostat_bench._harbor.scripts import ROOT, WORK, Script
from homeostat_bench._system.checkout import checkout
from homeostat_bench._system.files import lay_over
from homeostat_bench._system.history import history
from homeostat_bench._system.patches import patch_to
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.image_leaks import _answers
from homeostat_bench._tasks.models import DEFAULT_TIMEOUT_S, CodingTask
from homeostat_bench._tasks.tests import SETUP_TIMEOUT_S, set_up

_GRADERS_MODULES = (
    *("homeostat_bench", "homeostat_rules", "annotated_types", "chardet", "filelock", "junitparser", "markdown_it"),
    *("mdurl", "psutil", "pydantic", "pydantic_core", "tomli_w", "typing_extensions", "typing_inspection", "yaml"),
)
_COMPILED = {"pydantic_core": "pydantic_core", "psutil": "psutil", "yaml.cyaml": "pyyaml"}
"""The modules among those that fit only one system and Python, with their distributions."""
_NEEDS_PYTHON = """\
USER 0
RUN python3 -c 'import tomllib' || { echo 'The verifier needs Python 3.11 or later in this image.'; exit 1; }
"""
_FOR_THE_AGENT = """\
COPY homeostat/ /homeostat/
WORKDIR {checkout}
"""
# The grader has an environment of its own, so that the tests find none of its packages.
_FOR_THE_VERIFIER = """\
COPY grader.tar.gz /homeostat/
RUN python3 -m venv --without-pip /homeostat/grader && cd /homeostat/grader/lib/*/site-packages \\
 && tar -xzf /homeostat/grader.tar.gz --no-same-owner && (/homeostat/grader/bin/python -c 'import {modules}' \\
 || python3 -m pip install --upgrade --no-deps --target . {pins})
COPY homeostat/ /tests/
COPY test.sh /tests/test.sh
"""
_START = (
    f"mkdir -p {ROOT} && tar -xzf /homeostat/checkout.tar.gz --no-same-owner -C {ROOT} && bash /homeostat/start.sh"
    f" && cp {ROOT}/outputs.tar /homeostat/started.tar || {{ tar -xf {ROOT}/outputs.tar -C /logs/agent; exit 1; }}"
)
_COLLECT = (
    "rm -rf /logs/artifacts/*; bash /homeostat/end.sh"
    f" && cp {ROOT}/outputs.tar /logs/artifacts/ended.tar"
    " && cp /homeostat/started.tar /homeostat/arm.removed /logs/artifacts"
)
_TEST = f"""\
#!/bin/bash
mkdir -p {ROOT} && tar -xzf /tests/repository.tar.gz --no-same-owner -C {ROOT} && bash /tests/grade.sh
tar -xOf {ROOT}/outputs.tar ./log
"""
_SOLVE = "#!/bin/bash\ngit apply --whitespace=nowarn /solution/fix.patch\n"


def write_task(task: CodingTask, file: TaskFile, folder: Path, grader: Path, timeout_s: float) -> None:
    assert task.image
    name = file.repo.name
    for_the_agent = _FOR_THE_AGENT.format(checkout=shlex.quote(f"{WORK}/{name}"))
    write_context(task.image, file, folder / "environment", _NEEDS_PYTHON + for_the_agent)
    _require_no_answer(task, file, folder / "environment")
    pins = " ".join(f"{name}=={importlib.metadata.version(name)}" for name in _COMPILED.values())
    for_the_verifier = _FOR_THE_VERIFIER.format(modules=", ".join(_COMPILED), pins=pins)
    write_context(task.image, file, folder / "tests", _NEEDS_PYTHON + for_the_verifier)
    start, end, grade = Script(name), Script(name), Script(name)
    grade.add(
        *("/homeostat/grader/bin/python", "-I", "-m", "homeostat_bench._harbor.grader"),
        *("/tests/tasks.yaml", "/logs/artifacts", "/logs/verifier", "/tmp", "/var/tmp", "/dev/shm"),
    )
    files: dict[str, bytes] = {"environment/homeostat/arm.removed": b"", "tests/test.sh": _TEST.encode()}
    with ExitStack() as stack:
        past = stack.enter_context(history(file.repo, task.base))
        made = stack.enter_context(checkout(past))
        set_up(task, start.noting(made.folder, must_succeed=True), file.network)
        start_tracking(start, task, past)
        end_tracking(end, list(past.blobs))
        later = stack.enter_context(history(file.repo, task.fix)) if task.fix else None
        for archive, known in (("environment/homeostat/checkout", None), ("tests/homeostat/repository", later)):
            (folder / archive).parent.mkdir(exist_ok=True)
            pack_checkout(made.folder, folder / f"{archive}.tar.gz", known)
        if task.fix:
            files |= {"solution/fix.patch": patch_to(past, task.fix), "solution/solve.sh": _SOLVE.encode()}
    files |= {
        "instruction.md": f"{task.prompt}\n".encode(),
        "task.toml": tomli_w.dumps(_settings(task, file, timeout_s)).encode(),
        "environment/homeostat/start.sh": start.text(),
        "environment/homeostat/end.sh": end.text(),
        "tests/homeostat/grade.sh": grade.text(),
    }
    laid = {path: Fixture(folder, content, path.endswith(".sh")) for path, content in files.items()}
    lay_over(folder, {**laid, **{f"tests/homeostat/{path}": one for path, one in _as_a_task_file(task, name)}})
    os.link(grader, folder / "tests" / "grader.tar.gz")


def _require_no_answer(task: CodingTask, file: TaskFile, context: Path) -> None:
    answers = set(_answers(task, file))
    for copied in (path for path in context.rglob("*") if path.is_file()):
        if (copied.name, content := copied.read_bytes()) in answers and content.strip():
            raise BenchError(
                f"The image {task.image} would hold {copied.relative_to(context)}, which is from after the base of "
                f"{task.id} and would give the answer away. Copy only the files that list the dependencies."
            )


def _settings(task: CodingTask, file: TaskFile, timeout_s: float) -> dict[str, Any]:
    setup_s = SETUP_TIMEOUT_S + sum(service.timeout for service in task.services.values())
    commands_s = (task.grade.tests.timeout if task.grade.tests else DEFAULT_TIMEOUT_S) * (1 + len(task.grade.checks))
    # A health check is the one thing that Harbor runs before every agent, whichever that is.
    start = {"command": _START, "timeout_sec": setup_s + 600, "retries": 1}
    return {
        **SCHEMA,
        "metadata": {"tags": list(task.tags)},
        "agent": {"user": "1000", "timeout_sec": timeout_s, **agents_network(file.network)},
        "environment": {**environment_block(file), "workdir": f"{WORK}/{file.repo.name}", "healthcheck": start},
        "verifier": {
            "environment_mode": "separate",
            "environment": environment_block(file),
            "timeout_sec": 6 * (setup_s + commands_s),  # the base, the fix and the change, each perhaps twice
            "collect": [{"command": _COLLECT, "user": "root", "timeout_sec": 1800}],
        },
    }


def _as_a_task_file(task: CodingTask, checkout_name: str) -> Iterator[tuple[str, Fixture]]:
    """With this task alone, and the files that it names."""
    left_out = {"image": True, "source": True, "draft": True, "grade": {"tests": {"files"}}}
    entry = task.model_dump(mode="json", exclude=left_out, exclude_defaults=True)  # type: ignore[arg-type]
    for path, hidden in (task.grade.tests.files if task.grade.tests else {}).items():
        place = {"link": os.fsdecode(hidden.content)} if hidden.link else f"hidden/{path}"
        entry["grade"]["tests"].setdefault("files", {})[path] = place
        if not hidden.link:
            yield f"hidden/{path}", hidden
    contents = {"model": "none", "repo": f"{WORK}/{checkout_name}", "coding": [{**entry, "max_feedback": 0}]}
    yield "tasks.yaml", Fixture(Path(), yaml.safe_dump(contents, sort_keys=False).encode())


def pack_grader(archive: Path) -> None:
    """This package as it is installed, with what grading imports. Importing all of it would need NumPy too."""
    entry_point = "homeostat_bench/__init__.py"

    def wanted(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        is_optional = entry.name.startswith("chardet/") and entry.name.endswith(".so")  # it has the same in Python
        return None if is_optional or entry.name.endswith(("__pycache__", entry_point)) else entry

    with tarfile.open(archive, "w:gz", dereference=True) as tar:
        for name in _GRADERS_MODULES:
            if (found := importlib.util.find_spec(name)) and found.origin:
                source = Path(found.origin).parent if found.submodule_search_locations else Path(found.origin)
                for path in (source, *source.parent.glob(f"{name}-*.dist-info/METADATA")):
                    tar.add(path, str(path.relative_to(source.parent)), filter=wanted)
