"""A folder of solutions, made by `eval attempt` or by hand.

<task>.yaml, <task>.first.yaml      what `eval run` scores
attempts/<task>.json, <task>.md     an attempt's record and transcript
repeat-<n>/                         the same again, for each repeat
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from homeostat_bench import BenchError, Row, Tokens
from homeostat_bench.runner import Submission, Trial, write_atomically
from homeostat_eval._generated.sets import GeneratedTask
from homeostat_eval._tasks.task import Task
from homeostat_eval.attempt.task import Attempt
from homeostat_eval.attempt.writer import CONDITIONS, Condition

RECORDS = "attempts"

_SUFFIXES = (".yaml", ".yml", ".json")


class Record(BaseModel):
    """One attempt. It holds no prompt, answer or address, so it is safe to commit."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True)

    format: Literal[1] = 1
    task: str
    prompt_hash: str
    condition: Condition
    assistant: str
    model: str
    at: AwareDatetime
    cost_usd: Annotated[float, Field(ge=0, lt=1e9)] | None
    """None where the prices are unknown."""
    turns: Annotated[int, Field(ge=0, lt=10**9)] | None
    duration_ms: int
    tokens: Tokens | None
    error: str | None = None
    session_id: str | None = None
    cli_version: str | None = None
    plugin: str | None = None
    plugin_version: str | None = None
    identity: dict[str, str] | None = None
    """What the assistant was, as in the bench's rows. The first release kept none."""
    jobs: int = 1
    tool_calls: int | None = None
    treatment_used: bool | None = None
    cost_is_estimate: bool = False
    warnings: tuple[str, ...] = ()


def prompt_hash(task: Task) -> str:
    if isinstance(task, GeneratedTask):
        return task.hash[:16]
    return hashlib.sha256(task.prompt.encode(errors="replace")).hexdigest()[:16]


def is_attempted(folder: Path) -> bool:
    return (folder / RECORDS).is_dir()


def has_file(folder: Path, stem: str) -> bool:
    return any(os.path.lexists(folder / f"{stem}{suffix}") for suffix in _SUFFIXES)


def solution_names(folder: Path) -> set[str]:
    return {file.stem.removesuffix(".first") for file in folder.iterdir() if file.suffix in _SUFFIXES}


def repeat_folders(root: Path) -> list[Path]:
    """The folders that `root` keeps its repeats in, itself among them. There may be no solution in them."""
    numbered = [path for path in root.glob("repeat-*") if re.fullmatch(r"repeat-\d+", path.name) and path.is_dir()]
    return [root, *sorted(numbered, key=lambda path: int(path.name.removeprefix("repeat-")))]


def attempts_beside(out: Path) -> Iterator[Path]:
    """The folders next to `out` that hold attempts, such as those of the assistant that it will be compared with."""
    for folder in out.resolve().parent.glob("*"):
        with suppress(OSError):
            roots = (folder, *(folder / name for name in CONDITIONS))
            if any(is_attempted(one) for root in roots for one in repeat_folders(root)):
                yield folder


def folder_of_repeat(root: Path, repeat: int, repeats: int) -> Path:
    """Repeat 1 stays where it was first put, so that repeats can be added later."""
    numbered = root / f"repeat-{repeat}"
    flat = repeat == 1 and (is_attempted(root) or (repeats == 1 and not is_attempted(numbered)))
    return root if flat else numbered


def read_records(folder: Path) -> dict[str, Record]:
    """The finished attempts, by task. A record without its solution is of one that was cut, or is to be redone."""
    files = sorted((folder / RECORDS).glob("[!.]*.json"))
    return {file.stem: _read(file) for file in files if has_file(folder, file.stem)}


def _read(file: Path) -> Record:
    advice = f"Restore it, or delete {file.stem}.yaml to make that attempt again."
    try:
        return Record.model_validate_json(file.read_bytes())
    except OSError as error:
        raise BenchError(f"{file}: cannot read it ({error.strerror}). {advice}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("format",):
            raise BenchError(f"{file}: a newer release wrote this record. Upgrade Homeostat.") from None
        where = "".join(f"{part}: " for part in problem["loc"])
        raise BenchError(f"{file}: {where}{problem['msg']}. {advice}") from None


def is_foreign(folder: Path, task: str) -> bool:
    """Whether the folder has a solution to the task that no attempt made."""
    return (has_file(folder, task) or has_file(folder, f"{task}.first")) and not _record_file(folder, task).exists()


def foreign_record(folder: Path, task: str) -> Path | None:
    """A file that no attempt wrote, where the task's record or transcript would go."""
    marks = {_record_file(folder, task): b'"promptHash"', folder / RECORDS / f"{task}.md": f"# {task}: ".encode()}
    for file, mark in marks.items():
        try:
            if os.path.lexists(file) and not (file.is_file() and mark in file.read_bytes()):
                return file
        except OSError:
            return file
    return None


def record_of(one: Attempt, row: Row) -> Record:
    assert row.at
    counts = (*(row.tools or {}).values(), *(row.mcp_tools or {}).values(), *(row.refused or {}).values())
    return Record(
        task=one.task.id,
        prompt_hash=prompt_hash(one.task),
        condition=one.condition,
        assistant=one.writer.name,
        model=one.writer.model,
        at=row.at,
        cost_usd=row.cost_usd,
        turns=row.turns,
        duration_ms=round(row.duration_ms or 0),
        tokens=row.tokens,
        error=row.error,
        session_id=row.session_id,
        cli_version=row.cli_version,
        plugin=row.plugin or one.writer.plugin if one.condition == "after" else None,
        plugin_version=row.plugin_version,
        identity=row.identity,
        jobs=row.jobs or 1,
        tool_calls=None if row.tools is None else sum(counts),
        treatment_used=row.treatment_used,
        cost_is_estimate=any(call.reported_usd is not None for call in row.calls),
        warnings=row.warnings,
    )


class Folders:
    """The runner's store. Each attempt knows its own folder."""

    def save(self, trial: Trial, row: Row, submission: Submission) -> None:
        """The final answer goes last: an attempt counts once that is there, so a kill leaves none half saved."""
        one, (first, final) = _attempt(trial), submission.tries
        record = record_of(one, row).model_dump_json(by_alias=True, indent=2)
        write_atomically(_record_file(one.folder, one.id), record.encode() + b"\n")
        write_atomically(one.folder / f"{one.id}.first.yaml", first)
        write_atomically(one.folder / f"{one.id}.yaml", final)

    def save_transcript(self, trial: Trial, transcript: str) -> None:
        one = _attempt(trial)
        write_atomically(one.folder / RECORDS / f"{one.id}.md", transcript.encode(errors="replace"))


def _attempt(trial: Trial) -> Attempt:
    assert isinstance(trial.task, Attempt)
    return trial.task


def _record_file(folder: Path, task: str) -> Path:
    return folder / RECORDS / f"{task}.json"
