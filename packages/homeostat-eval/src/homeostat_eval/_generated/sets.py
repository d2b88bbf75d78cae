"""A generated set on disk.

public/ID/          request.md and its files
private/set.json    the seed, and each task's record
private/truth/      ID.json, all that the grader needs
private/solutions/  ID.yaml, the reference answers
private/lazy/       ID.json, answers that must score about 0
"""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, StringConstraints, ValidationError

from homeostat_eval._checks.expect import Scenario
from homeostat_eval._generated.family import Family, Instance, LiveFamily
from homeostat_eval._generated.registry import find_family
from homeostat_eval._generated.text import yaml_text
from homeostat_eval._scoring.score import Score, describe_crash
from homeostat_eval._scoring.untrusted import read_answer
from homeostat_eval._tasks import prompts
from homeostat_eval._tasks.task import Task, TaskError
from homeostat_sim import Plant, RunError, ScenarioError

REQUEST = "request.md"
_INDEX = Path("private", "set.json")


class Record(BaseModel):
    """`public` and `truth` are SHA-256 digests, of what an assistant sees and of what it is graded against."""

    id: Annotated[str, StringConstraints(pattern=r"^\w[\w-]{0,99}$")]
    title: str
    family: str
    version: int
    level: int
    threshold: float
    public: str
    truth: str


class Index(BaseModel):
    format: Literal["homeostat-set/1"] = "homeostat-set/1"
    seed: str  # as text, since many readers of JSON round a large number
    tasks: list[Record]


@dataclass(frozen=True)
class GeneratedTask(Task):
    """A task of a generated set. `prompt` is its request, and `path` the folder with all that an assistant may see."""

    family: str
    version: int
    threshold: float
    _record: Record = field(repr=False)

    needs_shell: ClassVar[bool] = True

    @property
    def private(self) -> Path:
        """The set's folder that must be hidden from an assistant."""
        return self.path.parents[1] / "private"

    @property
    def hash(self) -> str:
        """Changes with the public files as they are now, and with the truth."""
        return _digest([folder_digest(self.path).encode(), self._record.truth.encode()])

    @property
    def family_name(self) -> str:
        return self.family

    @property
    def home(self) -> Path:
        return self.private.parent

    @property
    def answer_file(self) -> str:
        return f"{self.id}.yaml"

    @property
    def is_live(self) -> bool:
        return isinstance(find_family(self.family, self.version), LiveFamily)

    def serve(self, folder: Path, log: Path) -> AbstractContextManager[None]:
        if isinstance(family := find_family(self.family, self.version), LiveFamily):
            return family.serve(read_truth(self), folder, log)
        return super().serve(folder, log)

    def files(self) -> dict[Path, bytes]:
        return _files_in(self.path)

    def instructions(self, minutes: float) -> str:
        return prompts.work_in_shell(self.prompt, None if self.is_live else self.answer_file, minutes)

    def to_dict(self) -> dict[str, Any]:
        own = {"family": self.family, "threshold": self.threshold, "hash": self.hash, "folder": str(self.path)}
        return super().to_dict() | own

    def check_gradable(self) -> None:
        find_family(self.family, self.version)
        read_truth(self)

    def was_attempted_on_another(self, folder: Path) -> bool:
        """Whether `eval attempt` made the folder's answer for a task of another set. All sets use the same ids."""
        file = folder / "attempts" / f"{self.id}.json"
        try:
            attempted = str(json.loads(file.read_bytes())["promptHash"]) if file.is_file() else ""
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            return False
        as_generated = _digest([self._record.public.encode(), self._record.truth.encode()])
        return not (as_generated.startswith(attempted) or self.hash.startswith(attempted))

    def score(self, candidate: "Scenario | Plant") -> Score:
        result = Score(self.id, 0, valid=True, threshold=self.threshold)
        try:
            family, truth = find_family(self.family, self.version), read_truth(self)
            with read_answer(candidate) as answer:
                grade = family.grade(truth, answer)
            if not math.isfinite(grade.score):
                raise TaskError(f"the grader of {self.family} gave the score {grade.score}")
        except ScenarioError as invalid:
            return replace(result, valid=False, errors=invalid.errors)
        except RunError as failure:
            return replace(result, not_run=failure.problem.reason)
        except TaskError as ours:
            return replace(result, unscored=str(ours))
        except Exception as crash:  # a fault in a grader must not stop the other tasks, nor count against the answer
            return replace(result, unscored=describe_crash(crash))
        return replace(result, total=len(grade.evidence), checks=grade.evidence, grade=grade)


def is_set(folder: Path) -> bool:
    return (folder / _INDEX).is_file() or ((folder / "public").is_dir() and not any(folder.glob("*.yaml")))


def read_index(folder: Path) -> Index:
    try:
        return Index.model_validate_json((folder / _INDEX).read_bytes())
    except OSError as error:
        why = f"cannot read {folder / _INDEX}: {error.strerror}"
        raise TaskError(f"{why}. Give the whole set, as `homeostat eval generate` wrote it.") from None
    except ValidationError as invalid:
        first = invalid.errors()[0]
        why = f"{folder / _INDEX}: {'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}"
        raise TaskError(f"{why}. Restore the file, or upgrade Homeostat if a newer one wrote it.") from None


def read_set(folder: Path) -> Mapping[str, GeneratedTask]:
    tasks = {}
    for r in read_index(folder).tasks:
        public = folder.absolute() / "public" / r.id
        try:
            request = (public / REQUEST).read_text("utf-8").strip()
        except (OSError, UnicodeError) as error:
            why = getattr(error, "strerror", error)
            raise TaskError(f"cannot read {public / REQUEST}: {why}. Restore it, or generate the set again.") from None
        common = (r.id, r.title, r.level, request, (), "generated", public)
        tasks[r.id] = GeneratedTask(*common, r.family, r.version, r.threshold, r)
    return tasks


def read_truth(task: GeneratedTask) -> dict[str, Any]:
    path = task.private / "truth" / f"{task.id}.json"
    content = path.read_bytes() if path.is_file() else b""
    if _digest([content]) != task._record.truth:
        raise TaskError(f"{path} is missing or was changed. Restore it, or generate the set again from its seed.")
    truth: dict[str, Any] = json.loads(content)
    return truth


def write_task(folder: Path, name: str, family: Family, level: int, instance: Instance) -> Record:
    for file in map(Path, instance.files):
        if file.is_absolute() or ".." in file.parts or file == Path(REQUEST):
            raise TaskError(f"{name}: a task cannot have the file {file}. Give another name, within the task's folder.")
    public, truth = folder / "public" / name, json.dumps(instance.truth, allow_nan=False)
    texts = {public / file: text for file, text in {**instance.files, REQUEST: instance.request}.items()}
    texts[folder / "private" / "truth" / f"{name}.json"] = truth
    texts[folder / "private" / "solutions" / f"{name}.yaml"] = yaml_text(instance.solution)
    texts[folder / "private" / "lazy" / f"{name}.json"] = json.dumps(instance.lazy)
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return Record(
        id=name,
        title=instance.title,
        family=family.name,
        version=family.version,
        level=level,
        threshold=family.threshold,
        public=folder_digest(public),
        truth=_digest([truth.encode()]),
    )


def write_index(folder: Path, seed: int, records: list[Record]) -> None:
    (folder / _INDEX).write_bytes(Index(seed=str(seed), tasks=records).model_dump_json(indent=2).encode())


def folder_digest(folder: Path) -> str:
    files = {path.as_posix(): content for path, content in _files_in(folder).items()}
    return _digest(part for name in sorted(files) for part in (name.encode(), files[name]))


def _files_in(folder: Path) -> dict[Path, bytes]:
    """Without what Python leaves when one of them is imported."""
    files = (file for file in folder.rglob("*") if file.is_file() and file.parent.name != "__pycache__")
    return {file.relative_to(folder): file.read_bytes() for file in files}


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
