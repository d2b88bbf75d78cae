"""Writes a results folder so that a kill at any moment costs at most the runs in progress."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import (
    PLAN_FILE,
    Design,
    Row,
    is_torn,
    read_design,
    read_rows,
    rows_file,
    transcript_file,
)
from homeostat_bench._core.task import Submission, Trial
from homeostat_bench._system.files import LOCK_FILE, PARTIAL_FILE, write_atomically

PROOFS_FILE = ".proofs.json"
_ONLY_FOR = {
    "question": {"score"},
    "coding": {"grade", "outcome", "solved", "repeated_mistake", "corrections"},
}
_ONLY_IF_SET = (
    *("tests_passed", "treatment_used", "warnings", "regraded_at", "isolation", "refused_hosts", "tags"),
    *("failed_tests", "checks", "rules", "rules_given", "rules_served", "values"),
)


@dataclass(frozen=True)
class ResultsFolder:
    out: Path
    arms: Sequence[str] | None = None
    """The study's, or None for before and after."""

    def design(self) -> Design:
        return read_design(self.out)

    def rows(self) -> list[Row]:
        """Of every arm that the folder or the study knows."""
        design = self.design()
        recorded = [row for arm in design.arm_names for row in read_rows(self.out, arm)]
        if recorded and bool(design.arms) != bool(self.arms):
            kind = "named arms" if design.arms else "a plugin off and on"
            raise BenchError(f"{self.out} holds a study of {kind}, which this is not. Start a new folder with --out.")
        new = (arm for arm in Design(arms=self.arms and tuple(self.arms)).arm_names if arm not in design.arm_names)
        return [*recorded, *(row for arm in new for row in read_rows(self.out, arm))]

    def prepare(self, design: Design) -> None:
        """Record the design, keep what is private out of git, and mend what a kill left."""
        write_atomically(self.out / PLAN_FILE, design.to_json().encode())
        ignore = self.out / ".gitignore"
        lines = ignore.read_bytes().splitlines() if ignore.exists() else []
        patterns = [*(f"{arm}-transcripts/" for arm in design.arm_names), LOCK_FILE, PROOFS_FILE]
        if missing := [pattern.encode() for pattern in patterns if pattern.encode() not in lines]:
            write_atomically(ignore, b"\n".join([*lines, *missing, b""]))
        for arm in design.arm_names:
            if (transcripts := self.out / f"{arm}-transcripts").is_dir():
                (transcripts / PARTIAL_FILE).unlink(missing_ok=True)
                transcripts.chmod(0o700)  # earlier releases left them open to all
            if rows_file(self.out, arm).exists():
                _end_the_last_line(rows_file(self.out, arm))

    def save(self, row: Row, submission: Submission) -> None:
        """The row goes last, since it is what makes the run count."""
        for stale in self._tries(row):
            stale.unlink()
        for number, content in enumerate(submission.tries, 1):
            write_atomically(self._try_file(row, number), content, private=True)
        with rows_file(self.out, row.condition).open("ab") as file:
            file.write(_line(row))
            file.flush()
            os.fsync(file.fileno())

    def save_transcript(self, trial: Trial, transcript: str) -> None:
        file = transcript_file(self.out, trial.arm.name, trial.task.id, trial.repeat)
        write_atomically(file, transcript.encode(errors="replace"), private=True)

    def submission(self, row: Row) -> Submission | None:
        """None where the files are gone, or the row is of a release that kept none."""
        tries = tuple(file.read_bytes() for file in self._tries(row)) if row.prompt_hash else ()
        return Submission(tries, None if row.error == "judge-unusable" else row.error) if tries else None

    def replace_rows(self, arm: str, rows: Iterable[Row]) -> Path:
        """Returns the file that keeps the old ones."""
        file = rows_file(self.out, arm)
        old = next(name for n in count(1) if not (name := file.with_name(f"{file.name}.old-{n}")).exists())
        write_atomically(old, file.read_bytes())
        write_atomically(file, b"".join(map(_line, rows)))
        return old

    def add_to_transcript(self, row: Row, text: str) -> None:
        file = transcript_file(self.out, row.condition, row.id, row.repeat)
        earlier = file.read_bytes() if file.exists() else b""
        write_atomically(file, earlier + text.encode(errors="replace"), private=True)

    def _try_file(self, row: Row, number: int) -> Path:
        transcript = transcript_file(self.out, row.condition, row.id, row.repeat)
        return transcript.with_suffix(f".try-{number}.{'txt' if row.kind in ('question', 'harbor') else 'patch'}")

    def _tries(self, row: Row) -> list[Path]:
        files: list[Path] = []
        while (file := self._try_file(row, len(files) + 1)).exists():
            files.append(file)
        return files


def _line(row: Row) -> bytes:
    return json.dumps(row_as_json(row), separators=(",", ":")).encode() + b"\n"


def row_as_json(row: Row) -> dict[str, Any]:
    optional = {*_ONLY_IF_SET, *(name for kind, names in _ONLY_FOR.items() if kind != row.kind for name in names)}
    unset = {name for name in optional if getattr(row, name) == Row.model_fields[name].default}
    fields = row.model_dump(mode="json", by_alias=True, exclude=unset)
    return fields | {"calls": [call.model_dump(by_alias=True, exclude_none=True) for call in row.calls]}


def _end_the_last_line(rows: Path) -> None:
    """Opening it for writing also finds out that it is read-only, before a run is paid for."""
    with rows.open("a+b") as file:
        file.seek(0)
        tail = file.read().rpartition(b"\n")[2]
        if tail and is_torn(tail):
            file.truncate(file.tell() - len(tail))
        elif tail:
            file.write(b"\n")
