"""What can go wrong, and how it is told to the user."""

import difflib
import re
from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass

Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    """An error or a warning. `line` is None for input that came from a Python mapping."""

    code: str
    location: str
    line: int | None
    reason: str
    fix: str

    def __str__(self) -> str:
        where = ", ".join(part for part in (f"line {self.line}" if self.line else "", self.location) if part)
        return f"{where}{': ' if where else ''}{self.reason} [{self.code}]\n  fix: {self.fix}"


class ScenarioError(ValueError):
    """The input is invalid. Holds every problem found."""

    def __init__(self, errors: Iterable[Problem], warnings: Iterable[Problem] = ()) -> None:
        self.errors = tuple(errors)
        self.warnings = tuple(warnings)
        super().__init__(self.errors, self.warnings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


class RunError(RuntimeError):
    """A valid scenario could not be simulated."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        super().__init__(problem)


class Invalid(ValueError):
    """Raised by code that knows what is wrong but not where. `place` is relative to the entry being read."""

    def __init__(self, code: str, reason: str, fix: str, *place: str | int) -> None:
        self.code, self.reason, self.fix, self.place = code, reason, fix, place
        super().__init__(reason)


class AlreadyReported(Exception):
    """A name belongs to an entry with an error of its own, so a second message would only mislead."""


def closest(word: str, options: Iterable[str]) -> str | None:
    folded = {option.lower(): option for option in options}
    # Among thousands of names, only the neighbours in alphabetical order are worth difflib's time.
    names = sorted(folded)
    middle = bisect(names, word.lower())
    found = difflib.get_close_matches(word.lower()[:100], names[max(middle - 300, 0) : middle + 300], n=1, cutoff=0.6)
    found = found or [option for option in folded if word.lower() in re.split(r"[_.]", option)]
    return folded[found[0]] if found else None


def suggest(word: str, options: Iterable[str], otherwise: str = "Remove it.") -> str:
    """A fix for a misspelt name: the nearest option, and the options themselves when they are few."""
    names = list(options)
    if not names:
        return otherwise
    listing = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    if best := closest(word, names):
        return f"Did you mean `{best}`?" + (f" The choices are {listing}." if 1 < len(names) <= 12 else "")
    return f"Use one of: {listing}."


def quote(value: object) -> str:
    """A user's value, short and printable enough for a message."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value)[:61])
    return f"`{text[:60]}{'...' if len(text) > 60 else ''}`"


def wrong_argument(what: str, wanted: str, value: object) -> TypeError:
    """For a public function that was given the wrong sort of object."""
    found = "None" if value is None else f"a value of type {type(value).__name__}"
    return TypeError(f"{what} must be {wanted}, not {found}")
