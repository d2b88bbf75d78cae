"""A folder of solutions, made by `eval attempt` or by hand. It is the store of a study of attempts.

<task>.yaml, <task>.first.yaml      what `eval run` scores
attempts/<task>.json, <task>.md     an attempt's row and transcript
attempts/<task>.versions/           each version of its answer, as 1.yaml and so on, and index.json
repeat-<n>/                         the same again, for each repeat
<arm>/                              all of that again, where there are several arms
"""

import json
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from homeostat_bench import BenchError, Call, Row
from homeostat_bench.runner import Design, Submission, Trial, row_as_json, write_atomically
from homeostat_eval.attempt.task import KIND, Answers
from homeostat_eval.attempt.versions import VersionHistory

CONDITIONS = ("before", "after")
RECORDS = "attempts"

_DESIGN = ".plan.json"
_INDEX = "index.json"
_SUFFIXES = (".yaml", ".yml", ".json")
_OLD_NAMES_OF_AGENTS = {"claude-code": "claude", "chat": "endpoint"}


@dataclass(frozen=True)
class AttemptFolders:
    out: Path
    arms: Sequence[str]
    tasks: Sequence[str]
    repeats: int
    named: bool = False
    """Named arms always have a folder each."""

    def folder_of(self, arm: str, repeat: int) -> Path:
        """Repeat 1 stays where it was first put, so that repeats can be added later."""
        root = self._roots()[arm]
        numbered = root / f"repeat-{repeat}"
        is_flat = repeat == 1 and (is_attempted(root) or (self.repeats == 1 and not is_attempted(numbered)))
        return root if is_flat else numbered

    def _roots(self) -> dict[str, Path]:
        known = dict.fromkeys((*self.arms, *CONDITIONS))
        if (
            not self.named
            and len(self.arms) == 1
            and not any(is_attempted(one) for arm in known for one in repeat_folders(self.out / arm))
        ):
            return {self.arms[0]: self.out}
        return {arm: self.out / arm for arm in known}

    def rows(self) -> list[Row]:
        out, roots = self.out, self._roots()
        if out.exists() and not out.is_dir():
            raise BenchError(f"{out} is not a folder. Choose another with --out.")
        if out not in roots.values() and any(map(read_rows, repeat_folders(out))):
            raise BenchError(f"{out} holds the attempts of one condition. For both, choose another folder with --out.")
        rows = []
        for arm, root in roots.items():
            for row in (row for folder in repeat_folders(root) for row in read_rows(folder).values()):
                if row.condition != arm:
                    change = f"the condition was {row.condition} and is now {arm}"
                    raise BenchError(f"In {root}, {change}. Undo that, or choose another folder with --out.")
                rows.append(row)
        for arm in self.arms:
            for folder in {roots[arm], *(self.folder_of(arm, repeat + 1) for repeat in range(self.repeats))}:
                for task in self.tasks:
                    _require_no_foreign_file(folder, task)
        return rows

    def design(self) -> Design | None:
        return read_design(self.out)

    def prepare(self, design: Design) -> None:
        write_atomically(self.out / _DESIGN, design.to_json().encode())

    def save(self, row: Row, submission: Submission) -> None:
        """The final answer goes last: an attempt counts once that is there, so a kill leaves none half saved."""
        folder, (first, final) = self.folder_of(row.condition, row.repeat), submission.tries
        write_atomically(folder / RECORDS / f"{row.id}.json", json.dumps(row_as_json(row), indent=2).encode() + b"\n")
        if isinstance(submission, Answers):
            _save_versions(_versions_folder(folder, row.id), submission)
        write_atomically(folder / f"{row.id}.first.yaml", first)
        write_atomically(folder / f"{row.id}.yaml", final)

    def save_transcript(self, trial: Trial, transcript: str) -> None:
        file = self.folder_of(trial.arm.name, trial.repeat) / RECORDS / f"{trial.task.id}.md"
        write_atomically(file, transcript.encode(errors="replace"), private=True)


def read_design(out: Path) -> Design | None:
    try:
        return Design.model_validate_json((out / _DESIGN).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValidationError):
        raise BenchError(f"{out / _DESIGN} cannot be read. Restore it, or choose another folder.") from None


def _versions_folder(folder: Path, task: str) -> Path:
    return folder / RECORDS / f"{task}.versions"


def _save_versions(folder: Path, answers: Answers) -> None:
    """The index goes first, and marks the folder as an attempt's."""
    if (folder / _INDEX).exists():
        shutil.rmtree(folder)
    write_atomically(folder / _INDEX, answers.history.model_dump_json(by_alias=True, indent=2).encode() + b"\n")
    for number, content in enumerate(answers.contents, 1):
        write_atomically(folder / f"{number}.yaml", content)


def read_versions(folder: Path, task: str) -> tuple[VersionHistory | None, list[bytes]]:
    """None for an attempt of release 0.2 or earlier, or if its answer was changed afterwards."""
    own, answer = _versions_folder(folder, task), folder / f"{task}.yaml"
    if not ((own / _INDEX).is_file() and answer.is_file()):
        return None, []
    try:
        history = VersionHistory.model_validate_json((own / _INDEX).read_bytes())
    except ValidationError:
        raise BenchError(f"{own / _INDEX} cannot be read. Restore it, delete it, or upgrade Homeostat.") from None
    contents = [(own / f"{number + 1}.yaml").read_bytes() for number in range(len(history.versions))]
    return (history, contents) if answer.read_bytes() == (contents[-1] if contents else b"") else (None, [])


def is_attempted(folder: Path) -> bool:
    return (folder / RECORDS).is_dir()


def has_file(folder: Path, stem: str) -> bool:
    return any(os.path.lexists(folder / f"{stem}{suffix}") for suffix in _SUFFIXES)


def solution_names(folder: Path) -> set[str]:
    return {file.stem.removesuffix(".first") for file in folder.glob("[!.]*") if file.suffix in _SUFFIXES}


def repeat_folders(root: Path) -> list[Path]:
    """The folders that `root` keeps its repeats in, itself among them. There may be no solution in them."""
    numbered = [path for path in root.glob("repeat-*") if re.fullmatch(r"repeat-\d+", path.name) and path.is_dir()]
    return [root, *sorted(numbered, key=lambda path: int(path.name.removeprefix("repeat-")))]


def read_rows(folder: Path) -> dict[str, Row]:
    """The finished attempts, by task. A row without its solution is of one that was cut, or is to be redone."""
    numbered = re.fullmatch(r"repeat-(\d+)", folder.name)
    files = (file for file in sorted((folder / RECORDS).glob("[!.]*.json")) if has_file(folder, file.stem))
    return {file.stem: _read(file, max(1, int(numbered[1])) if numbered else 1) for file in files}


def _read(file: Path, repeat: int) -> Row:
    advice = f"Restore it, or delete {file.stem}.yaml to make that attempt again."
    try:
        fields = dict(json.loads(file.read_bytes()))
        if fields.get("format", 1) != 1:
            raise BenchError(f"{file}: a newer release wrote this record. Upgrade Homeostat.")
        fields = _from_a_record(fields) if "task" in fields else fields
        row = Row.model_validate({**fields, "id": file.stem, "repeat": repeat})
        if row.calls or row.cost_usd is None:
            return row
        # A record has its one call only as a total.
        is_estimate = fields.get("costIsEstimate") or row.error == "timeout"
        call = Call(kind="coding", cost_usd=row.cost_usd, reported_usd=0 if is_estimate else None)
        return row.model_copy(update={"calls": (call,), "agent_cost_usd": row.cost_usd})
    except OSError as error:
        raise BenchError(f"{file}: cannot read it ({error.strerror}). {advice}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"{part}: " for part in problem["loc"])
        raise BenchError(f"{file}: {where}{problem['msg']}. {advice}") from None
    except (ValueError, TypeError, RecursionError):
        raise BenchError(f"{file}: Invalid JSON. {advice}") from None


def _from_a_record(record: dict[str, Any]) -> dict[str, Any]:
    """Releases 0.1 and 0.2 kept a record of their own in place of a row."""
    agent, calls = str(record.get("assistant")), record.get("toolCalls")
    identity = {"agent": _OLD_NAMES_OF_AGENTS.get(agent, agent), "model": record.get("model") or ""}
    if agent == "claude-code" and record.get("plugin"):
        identity["plugin"] = record["plugin"]
    return {
        **record,
        "kind": KIND,
        "model": record.get("model") or None,
        "identity": {**identity, **(record.get("identity") or {})},
        "tools": None if calls is None else {"any": calls} if calls else {},
    }


def _require_no_foreign_file(folder: Path, task: str) -> None:
    """Nothing is overwritten that no attempt wrote."""
    row, advice = folder / RECORDS / f"{task}.json", "Move it away, or choose another folder with --out."
    for file, mark in {row: b'"promptHash"', row.with_suffix(".md"): f"# {task}: ".encode()}.items():
        if os.path.lexists(file) and not (file.is_file() and os.access(file, os.R_OK) and mark in file.read_bytes()):
            raise BenchError(f"No attempt wrote {file}. {advice}")
    index = (versions := _versions_folder(folder, task)) / _INDEX
    if (
        versions.is_dir()
        and any(versions.glob("[!.]*"))
        and not (index.is_file() and b'"limitS"' in index.read_bytes())
    ):
        raise BenchError(f"No attempt wrote {versions}. {advice}")
    if (has_file(folder, task) or has_file(folder, f"{task}.first")) and not row.exists():
        raise BenchError(f"{folder} has a solution to {task} that no attempt made. {advice}")
