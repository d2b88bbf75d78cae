"""The top level of a scenario, and the clock that it sets."""

from typing import Any

from homeostat_sim._problems import Place, ScenarioError
from homeostat_sim._scenario.clock import Clock, steps_up, whole
from homeostat_sim._scenario.document import Findings, in_order
from homeostat_sim._scenario.scalars import format_duration
from homeostat_sim._scenario.sections import Head, InitEntry

_YEAR = 31_556_952


def read_head(data: dict[str, Any], findings: Findings, drawn_duration: bool) -> tuple[Head, Clock]:
    """Bad keys are reported and take their defaults, so that the rest can still be checked."""
    # A key such as `x-defaults` is a place for YAML anchors.
    head = findings.parse(Head, {name: value for name, value in data.items() if not name.startswith("x-")}, ())
    if head is None or any(problem.code == "limit" for problem in findings.errors):
        raise ScenarioError(in_order(findings.errors), in_order(findings.warnings))
    invalid = {problem.location.lower() for problem in findings.errors}
    if not any(name.lower() == "duration" for name in data):
        invalid.add("duration")

    def multiple(seconds: float, place: Place) -> int:
        steps = max(steps_up(seconds, head.dt), 1)
        if not whole(seconds / head.dt) and "dt" not in invalid:
            reason = f"{format_duration(seconds)} is not a multiple of dt, {format_duration(head.dt)}"
            findings.error(place, "off_grid", reason, f"Write {format_duration(steps * head.dt)}, or change `dt`.")
        return steps

    if "duration" in invalid:
        steps = 0
    else:
        steps = max(steps_up(head.duration, head.dt), 1) if drawn_duration else multiple(head.duration, ("duration",))
    every = multiple(head.output.every, ("output", "every")) if head.output and head.output.every else 1
    lead_in = findings.parse(InitEntry, head.init, ("init",)) if isinstance(head.init, dict) else None
    if head.noise_keys is not None and len(head.noise_keys) != head.lanes:
        reason = f"there are {len(head.noise_keys)} noise keys for {head.lanes} lanes"
        findings.error(
            ("noise_keys",), "conflict", reason, f"Give one key per lane, or set `lanes: {len(head.noise_keys)}`."
        )
    if head.output and head.output.start and not 2 <= head.output.start.year <= 9998 - head.duration / _YEAR:
        findings.error(("output", "start"), "out_of_range", "the run is not within the years 2 to 9998", "Move it.")
    return head, Clock(head.dt, steps, min(every, 2**62), steps_up(lead_in.burn_in, head.dt) if lead_in else 0)
