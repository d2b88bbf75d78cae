"""The rules from which a timeline is made: campaigns, recurring maintenance and random faults."""

from collections.abc import Callable, Iterator, Mapping

from homeostat_sim._authoring.phrases import series
from homeostat_sim._plant.plant import Plant
from homeostat_sim._reference.keys import spell
from homeostat_sim._scenario.draws import Distribution
from homeostat_sim._scenario.scalars import format_duration, parse_number, parse_signed_duration
from homeostat_sim._scenario.sections import CampaignsEntry, MaintenanceEntry, RandomFaultsEntry


def rules(plant: Plant) -> Iterator[str]:
    for rule in plant._rules:
        if isinstance(rule, CampaignsEntry):
            yield _campaigns(rule)
        else:
            yield _maintenance(rule) if isinstance(rule, MaintenanceEntry) else _faults(rule)


def _campaigns(plan: CampaignsEntry) -> str:
    if plan.cycle:
        words = f"Production cycles through {series(plan.cycle, 99)}."
    else:
        moves = (f"after {regime} comes {_shares(weights)}" for regime, weights in (plan.next or {}).items())
        words = f"Production moves at random: {'; '.join(moves)}."
    if isinstance(plan.campaign, dict):
        lengths = series([f"{_time(length)} for {regime}" for regime, length in plan.campaign.items()], 99)
    else:
        lengths = _time(plan.campaign)
    return f"{words} A campaign lasts {lengths}" + (f", and a transition {_time(plan.over)}." if plan.over else ".")


def _maintenance(task: MaintenanceEntry) -> str:
    words = f"{task.task} is done on {series(task.target)} at intervals of {_time(task.every or 0.0)}"
    words += f", first at {format_duration(task.first)}" if task.first is not None else ""
    words += f", each time moved by {_time(task.jitter)}" if task.jitter else ""
    return words + (f", and lasts {_time(task.duration)}." if task.duration else ".")


def _faults(faults: RandomFaultsEntry) -> str:
    words = f"Faults strike {' or '.join(faults.target)} at random, on average every {format_duration(faults.every)}"
    words += f" from {format_duration(faults.after)} on" if faults.after else ""
    sizes = (f" The magnitude of {kind} is {_varying(size, _number)}." for kind, size in faults.magnitude.items())
    return f"{words}: {_shares(faults.kinds)}.{''.join(sizes)}"


def _shares(weights: Mapping[str, float]) -> str:
    total = sum(weights.values())
    return " or ".join(
        name + (f" ({weight / total:.0%})" if weight < total else "") for name, weight in weights.items() if weight
    )


def _number(value: object) -> str:
    return spell(float(parse_number(value)))


def _duration(value: object) -> str:
    seconds = parse_signed_duration(value)
    return ("-" if seconds < 0 else "") + format_duration(abs(seconds))


def _time(value: float | Distribution) -> str:
    return _varying(value, _duration)


def _varying(value: float | Distribution, show: Callable[[object], str]) -> str:
    if not isinstance(value, Distribution):
        return show(value)
    if value.law == "choice":
        weights = dict.fromkeys(map(show, value.options), 0.0)
        for option, weight in zip(value.options, value.numbers, strict=True):
            weights[show(option)] += weight
        return _shares(weights)
    a, b = value.numbers
    if value.law == "normal":
        return f"about {show(a)} (normal, sd {show(b)})"
    if value.law == "lognormal":
        return f"about {show(a)} (lognormal, sigma {_number(b)})"
    return f"{show(a)} to {show(b)} ({value.law})"
