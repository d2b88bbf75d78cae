"""Checks on what drives a port: a source, or another signal."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from homeostat_eval._checks import names
from homeostat_eval._checks.case import Case
from homeostat_eval._checks.check import Check, Lookup, Outcome, register, with_evidence
from homeostat_eval._checks.trajectories import trajectories
from homeostat_eval._checks.values import format_list, format_time, same
from homeostat_eval._checks.wiring import (
    LinearCombination,
    claim_start,
    generators,
    linear_combination,
    upstream,
    wire_origin,
)
from homeostat_sim.parts import Operator
from homeostat_sim.reading import Duration, Entry, Flag, Invalid, Number, Text, key

_KEYS = {
    "ou": ("mean", "std", "tau"),
    "sine": ("mean", "amplitude", "period"),
    "prbs": ("low", "high", "hold"),
    "constant": ("value",),
    "file": (),
}
_TIMES = {"tau", "period", "hold"}
# The tau of an `ar` rests on the last digits of its coefficient, which people round.
_ROUNDED_COEFFICIENT = 0.025


class Law(Entry):
    """A source, as in `exogenous`. A parameter that is left out may have any value."""

    kind: Literal["ou", "sine", "prbs", "constant", "file"] = key(..., "The kind of source.")
    mean: Number | None = key(None, "For ou and sine.")
    std: Number | None = key(None, "For ou.", gt=0)
    tau: Duration | None = key(None, "For ou.", gt=0)
    amplitude: Number | None = key(None, "For sine.")
    period: Duration | None = key(None, "For sine.", gt=0)
    low: Number | None = key(None, "For prbs.")
    high: Number | None = key(None, "For prbs.")
    hold: Duration | None = key(None, "For prbs.", gt=0)
    value: Number | None = key(None, "For constant.")

    @model_validator(mode="after")
    def _of_its_kind(self) -> Self:
        for name in sorted(self.model_fields_set - {"kind", *_KEYS[self.kind]}):
            raise Invalid("unknown_key", f"{self.kind} has no `{name}`", "Remove it.", name)
        return self


def _describe(kind: str, parameters: Mapping[str, Any]) -> str:
    known = [(name, parameters[name]) for name in _KEYS.get(kind, ()) if parameters.get(name) is not None]
    values = ", ".join(f"{name} {format_time(x) if name in _TIMES else f'{round(x, 9) + 0:.6g}'}" for name, x in known)
    return f"{kind} ({values})" if values else kind


@register("source")
class Source(Check):
    """A signal is driven by a source of a given kind and parameters, and is measured or not.

    The source may be wired in under another name, scaled, or added to a constant: what counts is what arrives.

    It takes `ou`, `sine`, `prbs`, `constant` or `file`, and any parameter that it leaves out is free. An `ar`
    with one coefficient counts as the `ou` that it equals, with 2.5 % of slack on `tau` for a rounded
    coefficient. A source that is filtered, clipped or held on its way fails.
    """

    refers: ClassVar[Mapping[str, Lookup]] = {"target": names.signal}

    target: Text = key(..., "The port or signal, such as FIC-101.pressure.")
    source: Law = key(..., "The kind and parameters, such as {kind: ou, mean: 0, std: 0.3, tau: 10min}.")
    measured: Flag | None = key(None, "Whether an instrument reads it, or anything made of it; by default either.")

    def evaluate(self, case: Case) -> Outcome:
        plant, target = case.plant, names.signal(case.plant, self.target)
        case.claim("input", target)
        claim_start(case, target)
        mix, blocks = linear_combination(case, target), generators(plant)
        wanted = self.source.model_dump(exclude_none=True)
        wanted_text = (
            _describe(wanted.pop("kind"), wanted) + {None: "", True: ", measured", False: ", unmeasured"}[self.measured]
        )
        if others := [name for name in mix.weights if name not in blocks]:
            how = "is moved by events" if others == [target] else f"follows {format_list(others)}"
            return with_evidence(f"{target} {how}", wanted_text, False)
        kind, found, slack = _combined_source(case, mix, [blocks[name] for name in mix.weights])
        holds = kind == self.source.kind and all(
            same(found[name], value) or (name == "tau" and math.isclose(found[name], value, rel_tol=slack))
            for name, value in wanted.items()
        )
        roots = {*mix.weights, wire_origin(plant, target)}
        tags = [tag for tag, device in plant.instruments.items() if roots & upstream(plant, device.measures).keys()]
        for tag in tags if self.measured is not None else ():
            case.claim("instrument", tag)
        read = f"measured by {format_list(tags)}" if tags else "unmeasured"
        holds = holds and self.measured in (None, bool(tags))
        return with_evidence(f"{target} is {_describe(kind, found)}, {read}", wanted_text, holds)


def _combined_source(case: Case, mix: LinearCombination, blocks: list[Operator]) -> tuple[str, dict[str, Any], float]:
    """The kind and parameters of a weighted sum of sources, and the relative error that its tau may have."""
    plant, every, laws = case.plant, trajectories(case.run), []
    for block in blocks:
        case.claim("source", block.id)
        law = dict(block.parameters)
        for name in law:
            if (address := f"{block.id}.{name}") in every:
                case.claim("start", case.lane, address)
                law[name] = every[address].start
        # A first-order autoregression is an OU process, seen at the step.
        if block.kind == "ar" and len(law["coef"]) == 1 and law["coef"][0] > 0:
            law["tau"] = -max(block.period or 0, plant.dt) / math.log(law["coef"][0])
        if (block.period or 0) > plant.every:
            return f"{block.kind} held for {format_time(block.period or 0)} at a time", {}, 0
        laws.append(law)
    if not blocks:
        return "constant", {"value": mix.offset}, 0
    weights = list(mix.weights.values())
    if all("tau" in law and same(law["tau"], laws[0]["tau"]) for law in laws):
        mean = mix.offset + sum(weight * law["mean"] for weight, law in zip(weights, laws, strict=True))
        std = math.hypot(*(weight * law["std"] for weight, law in zip(weights, laws, strict=True)))
        slack = _ROUNDED_COEFFICIENT * any(block.kind == "ar" for block in blocks)
        return "ou", {"mean": mean, "std": std, "tau": laws[0]["tau"]}, slack
    if len(blocks) > 1:
        return f"a mix of {format_list([_describe(b.kind, law) for b, law in zip(blocks, laws, strict=True)])}", {}, 0
    levels = {name: mix.offset + weights[0] * laws[0][name] for name in laws[0].keys() & {"mean", "low", "high"}}
    return blocks[0].kind, laws[0] | levels | {"amplitude": weights[0] * laws[0].get("amplitude", 0)}, 0


@register("wire")
class Wire(Check):
    """A port is fed by a signal, and equals it on every row. A look-alike that is not connected fails."""

    refers: ClassVar[Mapping[str, Lookup]] = dict.fromkeys(("target", "origin"), names.signal)

    target: Text = key(..., "The port that is fed.")
    origin: Text = key(..., "The signal that feeds it, under any of its names.", alias="from")

    def evaluate(self, case: Case) -> Outcome:
        plant = case.plant
        target, origin = names.signal(plant, self.target), names.signal(plant, self.origin)
        case.claim("input", target)
        feeding = upstream(plant, target)
        if wire_origin(plant, origin) not in feeding:
            ends = sorted(name for name, last in feeding.items() if last and name != target)
            return False, f"{target} is fed by {format_list(ends) or 'no other signal'}; wanted {origin}"
        fed, given = case.values(target), case.values(origin)
        differs = np.flatnonzero(~np.isclose(fed, given, rtol=1e-9, atol=1e-12, equal_nan=True))
        for row in differs[:1]:
            when = format_time(case.run.seconds[row])
            return False, f"{origin} is altered on its way: at {when} it is {given[row]:.6g}, {target} {fed[row]:.6g}"
        return True, f"{target} is fed by {origin}, and equals it on all {len(fed):,} rows"
