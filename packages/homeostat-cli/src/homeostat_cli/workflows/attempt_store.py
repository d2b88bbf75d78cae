"""A folder of solutions, made by `eval attempt` or by hand.

<task>.yaml, <task>.first.yaml      what `eval run` scores
attempts/<task>.json, <task>.md     an attempt's record and transcript
repeat-<n>/                         the same again, for each repeat
"""

import hashlib
import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from homeostat_bench import BenchError, Tokens
from homeostat_eval import Task

Condition = Literal["before", "after"]
CONDITIONS: tuple[Condition, ...] = ("before", "after")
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
    turns: Annotated[int, Field(ge=0, lt=10**9)]
    duration_ms: int
    tokens: Tokens
    error: str | None = None
    session_id: str | None = None
    cli_version: str | None = None
    plugin: str | None = None
    plugin_version: str | None = None


def prompt_hash(task: Task) -> str:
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


def save(folder: Path, record: Record, first: bytes, final: bytes) -> None:
    """The final scenario goes last: an attempt counts once that is there, so a kill leaves none half saved."""
    _replace(_record_file(folder, record.task), record.model_dump_json(by_alias=True, indent=2).encode() + b"\n")
    _replace(folder / f"{record.task}.first.yaml", first)
    _replace(folder / f"{record.task}.yaml", final)


def save_transcript(folder: Path, task: str, text: str) -> None:
    _replace(folder / RECORDS / f"{task}.md", text.encode(errors="replace"))


def _record_file(folder: Path, task: str) -> Path:
    return folder / RECORDS / f"{task}.json"


def _replace(file: Path, content: bytes) -> None:
    partial = file.with_name(".partial")
    with partial.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(file)
