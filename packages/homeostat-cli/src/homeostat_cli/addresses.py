"""Reads ADDRESS=VALUE, and the lists and ranges of values that `sweep` and `fit` take. Each raises RunError."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import TypeAdapter

from homeostat_cli.render.outcome import misuse
from homeostat_sim import ScenarioError, load
from homeostat_sim.reading import Document, Duration, Number

if TYPE_CHECKING:
    from homeostat_cli.render.scenario import Source

_MOST_VALUES = 1_000_000
_NUMBER, _DURATION = TypeAdapter(Number), TypeAdapter(Duration)


def pairs(flag: str, texts: Iterable[str] | None, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise misuse(flag, f"`{text}` is not {form}", f"Write {flag} {form}, with no space around the =.")
        if name in found:
            raise misuse(flag, f"{name} is given twice", "Keep one.")
        found[name] = value
    return found


def overrides(texts: Iterable[str] | None, flag: str = "--set", form: str = "ADDRESS=VALUE") -> dict[str, Any]:
    """A value in brackets or braces is YAML. Any other is text, as in a file."""
    found: dict[str, Any] = pairs(flag, texts, form)
    for address, text in found.items():
        try:
            is_yaml = text[0] in ("[{" if flag == "--set" else "{")  # a column's name may begin with a bracket
            found[address] = Document.parse(f"value: {text}").data["value"] if is_yaml else text
        except ScenarioError as error:
            fix = "Write a list as [4, 1], and keys as {key: value}."
            raise misuse(flag, f"{address}: {error.errors[0].reason}", fix) from None
    return found


def with_overrides(source: "Source", values: Mapping[str, Any], varied: Iterable[str]) -> "Source":
    """Also raises ScenarioError."""
    if both := [address for address in varied if address in values]:
        raise misuse("--set", f"{both[0]} is both set and varied", "Keep one.")
    return load(source, overrides=values).document if values else source


def values(address: str, given: str | list[Any]) -> list[Any]:
    """A,B,C or LOW:HIGH:COUNT, with :log for equal ratios."""
    if not isinstance(given, str):
        return given
    if ":" not in given:
        return [_number_or_text(text.strip()) for text in given.split(",")]
    fix = "Write LOW:HIGH:COUNT, such as 0.5:4:8, or 10s:10min:8:log for equal ratios."
    match [part.strip() for part in given.split(":")]:
        case [low, high, count, *scale] if count.isdecimal() and len(count) < 9 and scale in ([], ["log"]):
            ends = _seconds(address, low, fix), _seconds(address, high, fix)
            if not 2 <= int(count) <= _MOST_VALUES:
                raise misuse("--vary", f"{address}: the count is not from 2 to {_MOST_VALUES:,}", fix)
            if scale and min(ends) <= 0:
                raise misuse("--vary", f"{address}: with `log`, both ends must be above 0", fix)
            spaced = (np.geomspace if scale else np.linspace)(*ends, int(count))
            return [_number_or_text(f"{x:.12g}") for x in spaced]  # rounded, so that 0.1 + 0.2 is 0.3
    raise misuse("--vary", f"{address}: `{given}` is not a range", fix)


def bounds(address: str, given: Any) -> Any:
    """LOW:HIGH."""
    if isinstance(given, str) and given.count(":") != 1:
        raise misuse("--vary", f"{address}: `{given}` is not a range", "Write LOW:HIGH, such as 0.1:10 or 0s:3min.")
    return given.split(":") if isinstance(given, str) else given


def prior(address: str, given: Any) -> Any:
    """MEAN:SD."""
    if isinstance(given, str) and given.count(":") != 1:
        raise misuse("--prior", f"{address}: `{given}` is not a prior", "Write MEAN:SD, such as 0:0.1 or 3min:30s.")
    return given.split(":") if isinstance(given, str) else given


def _seconds(address: str, text: str, fix: str) -> float:
    for adapter in (_NUMBER, _DURATION):
        with suppress(ValueError):
            return float(adapter.validate_python(text))
    raise misuse("--vary", f"{address}: `{text}` is not a number or a duration", fix)


def _number_or_text(text: str) -> Any:
    with suppress(ValueError):
        number = _NUMBER.validate_python(text)
        return int(text) if text.lstrip("-").isdecimal() else number
    return text
