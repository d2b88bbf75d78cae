"""Turns text and paths into the terms by which rules are found."""

import re
from functools import lru_cache

_PART = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]{2,}|[A-Z][a-z]")
_TOO_COMMON = frozenset(
    """a about all also always an and any are as at be been but by can could do does don for from has have how if in
    into is it its just me more must my never no not of on only or our please should so some than that the their them
    then there these they this to use used using was we were what when where which while who why will with would you
    your""".split()  # noqa: SIM905
)


def word_terms(text: str) -> set[str]:
    """The stem of each word. A name such as `readFile` counts whole, and in its parts."""
    return set().union(*map(_terms_of, set(re.findall(r"\w+", text))))


@lru_cache(maxsize=100_000)
def _terms_of(word: str) -> tuple[str, ...]:
    parts = _PART.findall(word)
    whole = [word.lower()] if len(parts) > 1 else []
    if not word.isascii():
        parts += [word, *(word[i : i + 2] for i in range(len(word) - 1) if _is_ideograph(word[i]))]
    return (*whole, *(_stem(lower) for part in parts if (lower := part.lower()) not in _TOO_COMMON))


def _is_ideograph(character: str) -> bool:
    """Chinese and Japanese have no spaces, so there each pair of characters is a term."""
    return "\u3040" <= character <= "\u9fff"


def _stem(word: str) -> str:
    for ending in ("ies", "ing", "ed", "es", "s", "e", "y"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word[: -len(ending)]
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word  # logging, logs and log


def path_terms(path: str) -> dict[str, float]:
    """Each with its weight. A lesson seldom carries over to another language, so the extension counts most."""
    parts = path.split("/")
    terms = {f"in {'/'.join(parts[:depth])}": 0.5 for depth in range(1, len(parts) + 1)}
    terms |= {f"word {word}": 1.0 for word in word_terms(path)}
    return terms | {f"name {parts[-1]}": 1.0, f"type {parts[-1].rpartition('.')[2].lower()}": 3.0}


def paths_in(text: str) -> list[str]:
    """The words that look like the paths of files or folders."""
    words = (word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./\[\]-]+", text))
    return list(dict.fromkeys(word for word in words if re.search(r"\w/|\w\w\.[a-z]{1,5}$", word)))
