"""How `bench run` and `eval attempt` tell what they are about to do."""

from collections import Counter
from typing import TYPE_CHECKING

from homeostat_cli.commands.bench_options import dollars
from homeostat_cli.console import Exit, fail, warn
from homeostat_cli.text import counted

if TYPE_CHECKING:
    from homeostat_bench import Plan


def announce(plan: "Plan", budget: float | None, *, dry_run: bool) -> None:
    if budget is None and plan.needs_budget and not dry_run:
        fail("Say what this may spend with --budget USD. --dry-run gives an estimate.", Exit.USAGE)
    for warning in plan.warnings:
        warn(f"warning: {warning}")


def start_line(plan: "Plan", budget: float | None, noun: str = "run") -> str:
    money = (
        f", estimated at {dollars(plan.estimate_usd)}. Budget: {dollars(budget)}"
        if budget and plan.estimate_usd
        else ""
    )
    return f"{_left(plan, noun)}{money}.{_unpriced(plan)}"


def print_plan(plan: "Plan", budget: float | None, noun: str = "run") -> None:
    print(f"{_left(plan, noun)} in {plan.out}{':' if plan.remaining else '.'}")
    left = Counter((one.task.id, one.condition) for one in plan.remaining)
    width = max((len(name) for name, _ in left), default=0)
    arms = [arm.name for arm in plan.arms] if plan.study.named_arms else plan.study.arm_names
    for name in dict.fromkeys(name for name, _ in left):
        print(f"  {name:<{width}}  {', '.join(f'{left[name, arm]} {arm}' for arm in arms)}")
    if plan.remaining and plan.estimate_usd:
        basis = "1.5 times the dearest calls so far" if plan.earlier else "first guesses, until a run has been made"
        print(f"\nEstimate: {dollars(plan.estimate_usd)} ({basis}).{_unpriced(plan)}")
        if any(task.further_calls for task in plan.tasks):
            print(f"Worst case, with every correction: {dollars(plan.worst_case_usd)}.")
        if budget is not None and budget < plan.estimate_usd:
            print(f"A budget of {dollars(budget)} may stop early. The next invocation carries on from there.")
    elif plan.remaining:
        print(f"\n{_unpriced(plan).strip()}")
    _print_outlooks(plan)
    if effects := plan.detectable_effects():
        print("\nThe change that a report on these tasks would detect four times in five:")
    for name, effect in effects.items():
        label = f"{name} (primary)" if name == plan.primary else name
        size = "too few tasks, however large the change" if effect is None else f"{effect * 100:.0f} percentage points"
        print(f"  {label:<34}{size}")
    print("\nNothing was called.")


def _print_outlooks(plan: "Plan") -> None:
    if not (outlooks := plan.outlooks()):
        return
    unset = "" if plan.primary else f", once the task file says `primary: {outlooks[0].measure}`"
    print(f"\nAt worst, the chance of showing a true gain of 20 points in {outlooks[0].measure}{unset}:")
    for one in outlooks:
        design = f"--repeats {one.repeats}" if one.repeats else "--until-clear"
        size = f"{'' if one.repeats else 'typically '}{counted(one.runs, 'run')}"
        money = f", estimated at {dollars(one.estimate_usd)}" if one.estimate_usd else ""
        print(f"  {design:<15}on {one.claim:<18}{one.chance * 100:3.0f} %   {size}{money}")


def _left(plan: "Plan", noun: str) -> str:
    first = " of the first round" if plan.selection.until_clear else ""
    return f"{len(plan.remaining)} of {counted(len(plan.selected), noun)}{first} left"


def _unpriced(plan: "Plan") -> str:
    arms = ", ".join(f"`{arm}`" for arm in plan.unpriced_arms)
    return f" The cost of {arms} is unknown. A budget limits only the costs that are reported." if arms else ""
