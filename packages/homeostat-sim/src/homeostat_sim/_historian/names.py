"""The names of columns and tags: how they are matched, and the words by which a column's role is recognised."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from homeostat_sim._historian.model import HistoryError, quote

# Each pattern must match a whole name.
TIME = re.compile(
    r".*(?<![^\W_])((date|local|utc|event)?time(stamp)?|date|elapsed|zeit(stempel|punkt)?|uhrzeit|datum"
    r"|temps|heure|horodatage|fecha|hora|tiempo|tijd)(?![^\W_]).*"
    # A bare T is as often a temperature.
    r"|t[ _/(\[]+(ms|s|sec|min|h|d)[)\]]?|ts|seconds|minutes|hours|days"
)
DATE = re.compile(r"date|day|datum|fecha")
TAG = re.compile(r"_?(tag|point|item|signal|var|variable|sensor|entity|channel|metric|field)[ _]?(name|id|path)?|name")
VALUE = re.compile(r"(v|var|_)?value|val|wert|valeur|valor")
# These hold the values only where no column has one of the names above.
STATE = re.compile(r"state|reading")
QUALITY = re.compile(r".*(quality|status).*|good|valid(ity)?|questionable")

_UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$")
_LISTED = 12


@lru_cache(maxsize=2**14)
def plain(name: str) -> str:
    """A name without the differences that nobody can see or means."""
    return " ".join(unicodedata.normalize("NFKC", name[:1000]).casefold().strip("#\ufeff\u200b").split())


def like(names: Sequence[str], pattern: re.Pattern[str]) -> list[int]:
    return [index for index, name in enumerate(names) if pattern.fullmatch(plain(name))]


def find(names: Sequence[str], wanted: str) -> list[int]:
    """The positions of exactly this name, else of this name in any case, else of this name and a unit."""
    loose = plain(wanted)
    return (
        [index for index, name in enumerate(names) if name == wanted]
        or [index for index, name in enumerate(names) if plain(name) == loose]
        or [index for index, name in enumerate(names) if _UNIT.sub("", plain(name[:300])) == loose]
    )


def value_columns(names: Sequence[str]) -> list[int]:
    """The columns with a name such as `Value`, which does not say what they measure."""
    return like(names, VALUE) or like(names, STATE)


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(quote, names[:_LISTED])) + (", ..." if len(names) > _LISTED else "")


def unknown_name(key: str, wanted: str, names: Sequence[str], line: int | None, noun: str = "column") -> HistoryError:
    known = {plain(name): name for name in names[:10_000] if name}
    close = difflib.get_close_matches(plain(wanted), known, 1)
    hint = f"did you mean {quote(known[close[0]])}? Otherwise " if close else ""
    fix = f"{hint}set `{key}` to one of {listed(list(known.values()))}"
    if not wanted.isascii() and not close and not all(map(str.isascii, known)):
        fix += ". If names look garbled, save it as CSV, in UTF-8"
    if not known:
        fix = "the file has no names to choose from, so export it again with them"
    return HistoryError(f"the file has no {noun} {quote(wanted)}", fix, line)
