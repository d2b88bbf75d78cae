"""A file as read, and the problems found in it so far."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError

from homeostat_sim import _limits
from homeostat_sim._problems import AlreadyReported, Invalid, Place, Problem, ScenarioError, quote, wrong_argument
from homeostat_sim._scenario.entry import Entry, explain, keys_of
from homeostat_sim._scenario.text import decode, read_bytes, unfence
from homeostat_sim._scenario.tree import Unreadable, location, parse_tree

if TYPE_CHECKING:
    from homeostat_sim._historian import Frame

E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class Document:
    """A YAML or JSON mapping whose scalars are still text. Paths in it are relative to `folder`."""

    data: dict[str, Any]
    folder: Path
    _lines: Mapping[Place, int] = field(default_factory=dict, repr=False)
    _errors: tuple[Problem, ...] = ()
    _warnings: tuple[Problem, ...] = ()
    # The DataFrames in a caller's mapping, by the names that stand for them in `data`.
    _frames: "Mapping[str, Frame]" = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def read(cls, source: "str | os.PathLike[str] | Mapping[str, Any]") -> "Document":
        """From a path (`-` is standard input) or a mapping. Raises ScenarioError."""
        with _unlocated():
            if isinstance(source, Mapping):
                copier = _Copier()
                return cls(copier.copy(source), Path.cwd(), _frames=copier.frames)
            if not isinstance(source, str | os.PathLike):
                raise wrong_argument("a scenario", "a path or a mapping", source)
            return cls.parse(read_bytes(os.fspath(source)), Path(source).absolute().parent)

    @classmethod
    def parse(cls, content: str | bytes, folder: Path | None = None) -> "Document":
        """From a file's content. Raises ScenarioError."""
        with _unlocated():
            text, fence = unfence(decode(content.encode(errors="replace") if isinstance(content, str) else content))
            tree = parse_tree(text)
            if not isinstance(tree.data, dict):
                reason = "the file is empty" if tree.data is None else f"the file holds {quote(tree.data)}, not keys"
                raise Invalid("empty" if tree.data is None else "wrong_type", reason, "Write `key: value` lines.")
        fenced = Problem("fence", "", fence, "only the Markdown code block was read", "Remove the ``` lines.")
        return cls(tree.data, folder or Path.cwd(), tree.lines, tuple(tree.errors), (fenced,) if fence else ())

    def section(self, name: str) -> Any:
        """A top-level value, whatever the letter case of its key."""
        return next((value for written, value in self.data.items() if written.lower() == name), None)

    def line(self, *place: str | int) -> int | None:
        """The line of a value, or of the nearest thing around it."""
        while place not in self._lines and _fold(place) not in self._folded_lines and place:
            place = place[:-1]
        return self._lines.get(place) or self._folded_lines.get(_fold(place))

    @cached_property
    def _folded_lines(self) -> dict[Place, int]:
        return {_fold(place): line for place, line in self._lines.items()}


class Findings:
    """Collects a document's problems, so that all are reported together."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.errors = list(document._errors)
        self.warnings = list(document._warnings)

    def error(self, place: Place, code: str, reason: str, fix: str) -> None:
        self.errors.append(Problem(code, location(place), self.document.line(*place), reason, fix))

    def warn(self, place: Place, code: str, reason: str, fix: str) -> None:
        self.warnings.append(Problem(code, location(place), self.document.line(*place), reason, fix))

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        """Record an `Invalid` raised inside as an error at `place`, and carry on after the block."""
        try:
            yield
        except AlreadyReported:
            pass
        except Invalid as bad:
            self.error((*place, *bad.place), bad.code, bad.reason, bad.fix)

    def parse(self, model: type[E], data: Any, place: Place) -> E | None:
        """Validate `data`. Its errors are recorded; what is left without the bad keys is returned if that is valid."""
        try:
            return model.model_validate(data)
        except ValidationError as failure:
            problems = [explain(model, error) for error in failure.errors(include_url=False)[: _limits.ERRORS]]
        # A misspelt key is one mistake, not an unknown key and a missing one.
        meant = {name for name in keys_of(model) for p in problems if p.fix.startswith(f"Did you mean `{name}`")}
        for bad in problems:
            if not (bad.code == "missing_key" and len(bad.place) == 1 and bad.place[0] in meant):
                self.error((*place, *bad.place), bad.code, bad.reason, bad.fix)
        spoilt = {str(bad.place[0]).lower() for bad in problems if bad.place}
        if not spoilt or not isinstance(data, dict):
            return None
        rest = {name: value for name, value in data.items() if name.lower() not in spoilt}
        try:
            return model.model_validate(rest | {k: v for k, v in model.stand_ins.items() if k in spoilt})
        except ValidationError:
            return None

    def raise_errors(self) -> None:
        if self.errors:
            raise ScenarioError(in_order(self.errors), in_order(self.warnings))


class BoundedFindings(Findings):
    """Gives up after many errors, since finding a fix for each of thousands would take minutes."""

    def error(self, place: Place, code: str, reason: str, fix: str) -> None:
        if len(self.errors) >= _limits.ERRORS:
            reason = f"checking stopped here, at the limit of {_limits.ERRORS} errors"
            super().error(place, "limit", reason, "Correct the others, and check the file again.")
            self.raise_errors()
        super().error(place, code, reason, fix)


def spelling_in(mapping: dict[str, Any], key: str) -> str:
    return key if key in mapping else next((name for name in mapping if name.lower() == key.lower()), key)


def value_at(data: Any, place: Place) -> Any:
    """What is written at a place, whatever the letter case of its keys, or None."""
    for part in place:
        if isinstance(part, int):
            data = data[part] if isinstance(data, list) and part < len(data) else None
        else:
            data = data.get(spelling_in(data, part)) if isinstance(data, dict) else None
    return data


def in_order(problems: list[Problem]) -> tuple[Problem, ...]:
    return tuple(sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0))


@contextmanager
def _unlocated() -> Iterator[None]:
    try:
        yield
    except Invalid as bad:
        raise ScenarioError([Problem(bad.code, "", None, bad.reason, bad.fix)]) from None
    except Unreadable as bad:
        raise ScenarioError([bad.problem]) from None


def _fold(place: Place) -> Place:
    return tuple(part.lower() if isinstance(part, str) else part for part in place)


class _Copier:
    """Makes a private copy of a caller's mapping, under the limits of a file."""

    def __init__(self) -> None:
        self.values = 0
        self.frames: dict[str, Frame] = {}
        self._names: dict[int, str] = {}

    def copy(self, value: Any, depth: int = 0) -> Any:
        self.values += 1
        if depth > _limits.NESTING or self.values > _limits.VALUES:
            reason = f"the mapping is past the limit of {_limits.NESTING} levels or {_limits.VALUES:,} values"
            raise Invalid("limit", reason, "Make it smaller, and check that it does not contain itself.")
        if "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame):
            return self._name_of(value)
        if hasattr(value, "tolist"):  # NumPy's arrays and scalars
            value = value.tolist()
        if isinstance(value, Mapping):
            return {
                # Anywhere else, a Series is a list of numbers.
                str(name): self._name_of(item)
                if name == "path" and hasattr(item, "to_frame")
                else self.copy(item, depth + 1)
                for name, item in value.items()
            }
        if isinstance(value, list | tuple | range):
            return [self.copy(item, depth + 1) for item in value]
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    def _name_of(self, data_frame: Any) -> str:
        """It follows the content, so that a run's record and a data set's manifest tell two frames apart."""
        from homeostat_sim._historian import Frame

        if id(data_frame) not in self._names:
            frame = Frame.from_pandas(data_frame if data_frame.ndim == 2 else data_frame.to_frame())
            self._names[id(data_frame)] = name = f"<DataFrame {frame.digest[:16]}>"
            self.frames[name] = frame
        return self._names[id(data_frame)]
