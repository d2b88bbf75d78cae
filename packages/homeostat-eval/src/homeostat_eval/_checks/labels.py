"""Checks on the simulator's labels: feasibility, settling and visibility."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from homeostat_eval._checks import names
from homeostat_eval._checks.case import Case
from homeostat_eval._checks.check import Check, Lookup, Outcome, Reference, register
from homeostat_eval._checks.values import format_list, format_time
from homeostat_sim import Plant, feasibility, settling, visibility
from homeostat_sim.parts import Fault, Transition
from homeostat_sim.reading import Duration, Flag, Invalid, Number, Text, key, suggest


@register("feasible")
class Feasible(Check):
    """Every loop starts within 1 % of its setpoint, with its output off the limits. Judged on the settled state."""

    def evaluate(self, case: Case) -> Outcome:
        case.claim("settled")
        labels = feasibility(case.run)
        if not labels:
            return False, "the plant has no loop"
        bad = [label for label in labels if not label.feasible]
        lines = [
            f"{label.loop} starts at {label.value:.6g} for a setpoint of {label.setpoint:.6g}, "
            f"with its output at {label.output:.4g} %"
            for label in bad or labels
        ]
        return not bad, format_list(lines)


def _transition_name(move: Transition) -> str:
    return f"{move.origin or ''}->{move.to}"


def _transitions(plant: Plant, name: str) -> list[Transition]:
    wanted = "->".join(part.strip() for part in name.split("->"))
    found = [move for move in plant.transitions if wanted in {_transition_name(move), move.id}]
    if not found:
        fix = suggest(wanted, dict.fromkeys(map(_transition_name, plant.transitions)), "Add it to `plan.production`.")
        raise Invalid("unknown_transition", f"there is no transition {name[:100]!r}", fix)
    return found


@register("settles")
class Settles(Check):
    """After each transition, the true value enters a band around the new setpoint in time, and stays for `hold`.

    The time counts from the start of the transition, and all must happen before the next one. A run without any
    transition fails.
    """

    refers: ClassVar[Mapping[str, Lookup]] = {"loop": names.loop, "transition": _transitions}

    within: Duration = key(..., "The longest time that it may take.")
    transition: Text | None = key(None, "Which transitions, as A->B or by id; by default all.")
    loop: Text | None = key(None, "The loop; by default those whose setpoints the transition sets.")
    band: Number | None = key(None, "Half the band's width, in the loop's unit; by default 1 % of the setpoint.", gt=0)
    hold: Duration = key(600.0, "How long it must stay in the band.")

    def evaluate(self, case: Case) -> Outcome:
        plant = case.plant
        loop = names.loop(plant, self.loop) if self.loop else None
        for each in plant.loops.values():
            case.values(each.true_value), case.values(each.setpoint)
        # Of transitions that start together, only the last has any time to settle in.
        moves = _transitions(plant, self.transition) if self.transition else plant.transitions
        chosen = {id(move) for move in {move.at: move for move in moves}.values()}
        labels = [
            x for x in settling(case.run, loop=loop, band=self.band, hold=self.hold) if id(x.transition) in chosen
        ]
        if not labels:
            return False, "the plant has no loop" if moves else "the run has no transition of a production plan"
        late = [label for label in labels if label.after is None or label.after > self.within]
        lines = [
            f"after the transition to {x.transition.to} at {format_time(x.transition.at)}, {x.loop} "
            + ("does not settle" if x.after is None else f"takes {format_time(x.after)} to settle")
            + f" at {x.setpoint:g} ± {x.band:g}"
            for x in late or labels
        ]
        return not late, f"{format_list(lines)}; wanted within {format_time(self.within)}"


@register("visible")
class Visible(Check):
    """Every matching fault shows on an observed signal in time, or stays hidden on it.

    The run is compared with a twin that lacks that one fault and has the same noise.
    """

    refers: ClassVar[Mapping[str, Lookup]] = {"signal": names.observed}
    needs_twins: ClassVar[bool] = True

    fault: Text = key(..., "The kind of fault, or a fault's id.")
    signal: Text = key(..., "A reading, or a loop's setpoint, mode or output.")
    target: Text | None = key(None, "Only faults on this unit or instrument.")
    visible: Flag = key(True, "false asks that the fault stays hidden.")
    within: Duration | None = key(None, "The time from the start of the fault; by default the rest of the run.")

    def _references(self) -> Iterator[Reference]:
        yield from super()._references()
        yield ("fault",), self._faults, self.fault

    def _faults(self, plant: Plant, name: str) -> list[Fault]:
        there = [fault for fault in plant.faults if self.lane in fault.lanes]
        there = [fault for fault in there if self.target in {None, fault.target, fault.part}]
        found = [fault for fault in there if name == fault.id or names.is_fault(fault, name)]
        if not found:
            where = (f" on {self.target}" if self.target else "") + (f" in lane {self.lane}" if plant.lanes > 1 else "")
            fix = suggest(name, dict.fromkeys(fault.kind for fault in there), "Add the fault under `interventions`.")
            raise Invalid("unknown_fault", f"there is no fault {name[:100]!r}{where}", fix)
        return found

    def evaluate(self, case: Case) -> Outcome:
        signal = names.observed(case.plant, self.signal)
        case.values(signal)
        good, bad = list[str](), list[str]()
        for label in visibility(case.run, faults=self._faults(case.plant, self.fault), signals=[signal]):
            fault = label.fault
            delay = None if label.at is None else label.at - fault.at
            shows = delay is not None and (self.within is None or delay <= self.within)
            seen = f"stays hidden on {signal}" if delay is None else f"shows on {signal} after {format_time(delay)}"
            (good if shows == self.visible else bad).append(
                f"{fault.kind} on {fault.part} at {format_time(fault.at)} {seen}"
            )
        limit = "" if self.within is None else f" {'within' if self.visible else 'for'} {format_time(self.within)}"
        return not bad, f"{format_list(bad or good)}; wanted it {'visible' if self.visible else 'hidden'}{limit}"
