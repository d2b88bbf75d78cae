"""The first lines of a report: which arm to use, and why, in plain words and with the sizes.

An arm is recommended when it is shown to gain something and a loss of success is ruled out. "No evidence of a loss"
is not enough, since a small study has no evidence of anything.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from homeostat_stats import _words as words
from homeostat_stats._model import Comparison, Result
from homeostat_stats._roles import cost_in, names_in, primary_in, quality_in, success_in, worth_showing

Standing = Literal["better", "may be worse", "worse", "mixed", "no worse", "unclear", "in doubt", "not compared"]


@dataclass(frozen=True)
class ArmDecision:
    arm: str
    standing: Standing
    reason: str


@dataclass(frozen=True)
class Decision:
    summary: str
    arms: tuple[ArmDecision, ...]

    @property
    def recommended(self) -> list[str]:
        return [one.arm for one in self.arms if one.standing == "better"]


def decide(comparisons: Sequence[Comparison]) -> Decision:
    arms = tuple(about_arm(comparison) for comparison in comparisons)
    baseline, standings = f"`{names_in(comparisons[0])[0]}`", {one.standing for one in arms}
    better = [one for one, decided in zip(comparisons, arms, strict=True) if decided.standing == "better"]
    if len(better) > 1:
        *names, last = (f"`{names_in(one)[1]}`" for one in sorted(better, key=_gain_in_quality, reverse=True))
        summary = f"Use {', '.join(names)} or {last}. Each beats {baseline}; they were not tested against each other."
    elif better:
        cost = cost_in(better[0])
        price = f", if its gain is worth its price: it {_cost(cost)}" if cost and cost.claim == "worse" else ""
        summary = f"Use `{names_in(better[0])[1]}`{price}."
    elif standings <= {"not compared", "in doubt"}:
        summary = "Nothing can be decided yet."
    elif standings <= {"worse", "no worse"}:
        summary = f"Keep {baseline}."
    else:
        summary = f"Keep {baseline} for now."
    return Decision(summary, arms)


def _gain_in_quality(comparison: Comparison) -> float:
    quality = quality_in(comparison)
    return _signed_gain(quality) if quality else 0


def _signed_gain(result: Result) -> float:
    """Above zero for a change to the better, whichever way the measure runs."""
    return (result.delta or 0) * (1 if result.higher_is_better else -1)


def about_arm(comparison: Comparison) -> ArmDecision:
    arm = names_in(comparison)[1]
    tested = [result for result in worth_showing(comparison) if result.paired_tasks and result.verdict]
    if not tested:
        return ArmDecision(arm, "not compared", f"`{arm}` has nothing to be compared with.")
    primary, cost = primary_in(comparison), cost_in(comparison)
    # Beside a primary measure, only success and money can decide.
    deciding = [one for one in tested if primary is None or one in (primary, cost, *success_in(comparison))]
    gains = [one for one in deciding if one.claim == "better"]
    # A higher cost is a price to weigh, and no loss, unless cost is what the study is about.
    losses = [one for one in deciding if one.claim == "worse" and (one is primary or one is not cost)]
    risk = unexcluded_loss(comparison) if gains else None
    standing, opening = _standing(comparison, gains, losses, risk)
    telling = [*losses[:1], risk, primary, quality_in(comparison), *gains[:1], cost]
    named = {one.name: one for one in telling if one and one.paired_tasks}
    sizes = (_size(one, comparison, at_risk=one is risk) for one in named.values() or tested[:1])
    return ArmDecision(arm, standing, f"`{arm}` {opening}. {' '.join(sizes)}")


def _standing(
    comparison: Comparison, gains: Sequence[Result], losses: Sequence[Result], risk: Result | None
) -> tuple[Standing, str]:
    primary, cost = primary_in(comparison), cost_in(comparison)
    if losses and gains:
        return "mixed", f"{_gain(gains, cost)}, but it is worse on {losses[0].name}"
    if losses:
        return "worse", "is worse"
    if primary and primary.in_doubt and not primary.claim:
        return "in doubt", "cannot be judged"
    if risk:
        return "may be worse", f"{_gain(gains, cost)}, but it may fail more often"
    if gains:
        return "better", "is cheaper" if gains == [cost] else "is better"
    if cost and cost.claim == "worse":
        return "unclear", f"{_cost(cost)}, and is not shown to gain anything"
    if primary and primary.no_worse:
        return "no worse", "is within your margin, but is not shown to gain anything"
    return "unclear", "is not shown to be better or worse"


def unexcluded_loss(comparison: Comparison) -> Result | None:
    """The measure of success on which the arm may yet be worse, if there is one.

    The leading measure must have a loss ruled out. Any other must too, or else must not have fallen.
    """
    measures = success_in(comparison)
    for result in measures:
        if not _is_safe(result, comparison) and (_signed_gain(result) < 0 or not _is_safe(measures[0], comparison)):
            return result
    return None


def _is_safe(result: Result, comparison: Comparison) -> bool:
    if result.claim == "better" or result.no_worse is not None:
        return result.claim == "better" or bool(result.no_worse)
    # Without a margin of its own, it has that of a primary measure of success, or none.
    primary, loss = primary_in(comparison), largest_loss(result)
    shares_margin = primary in success_in(comparison) and primary is not None and primary.unit == result.unit
    margin = comparison.margin if shares_margin and comparison.margin else 0
    return loss is not None and loss < margin and not result.withheld and not result.in_doubt


def largest_loss(result: Result) -> float | None:
    """The worse end of what is plausible. Below zero, even that is a gain."""
    if result.plausible is None:
        return None
    return -result.plausible[0] if result.higher_is_better else result.plausible[1]


def _gain(gains: Sequence[Result], cost: Result | None) -> str:
    return _cost(cost) if cost and cost in gains else f"is better on {gains[0].name}"


def _cost(cost: Result) -> str:
    size = f"{abs(cost.percent):,.0f}% " if cost.percent else ""
    return f"costs {size}{'less' if cost.claim == 'better' else 'more'}"


def _size(result: Result, comparison: Comparison, *, at_risk: bool) -> str:
    before, after = words.both_means(result)
    change = words.signed(result.delta, result.unit) if result.percent is None else words.percent(result.percent)
    said = f"{result.description or result.name} went from {before} to {after} ({change})"
    if result.claim and result.claim != result.verdict:
        said += " on these very tasks"
    if result.corrected:
        low, high = (words.signed(end, result.unit) for end in result.corrected.plausible)
        about = words.signed(result.corrected.delta, result.unit)
        said += f"; allowing for the early stop, count on {about} (plausibly {low.removesuffix(' pts')} to {high})"
    if result.in_doubt:
        said += ", but that rests on crashes or estimates"
    elif result.no_worse and comparison.margin and not result.claim:
        said += f", and a loss of more than {words.distance(comparison.margin, result.unit)} is ruled out"
    elif at_risk and not result.claim:
        loss = largest_loss(result)
        # The margin's own test is stricter than the interval, which may then look harmless.
        harmless = comparison.margin if comparison.margin and result.no_worse is not None else 0
        size = f" of up to {words.distance(loss, result.unit)}" if loss is not None and loss > harmless else ""
        said += f", and a loss{size} is not ruled out"
    elif result.delta and not result.claim:
        said += ", but unfinished runs could explain that" if result.withheld else ", which chance could explain"
    return words.spelled_out(said) + "."
