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
    shown = [result for result in worth_showing(comparison) if result.paired_tasks and result.verdict]
    if not shown:
        return ArmDecision(arm, "not compared", f"`{arm}` has nothing to be compared with.")
    primary, cost, risk = primary_in(comparison), cost_in(comparison), unexcluded_loss(comparison)
    # What was not chosen in advance decides only where it is money, or where nothing was chosen.
    gains = [one for one in shown if one.claim == "better" and (primary is None or one in (primary, cost))]
    gains += [one for one in success_in(comparison) if one.claim == "better" and one not in gains]
    vital = [
        *success_in(comparison),
        *([primary] if primary else [one for one in shown if one is not cost or not gains]),
    ]
    losses = [one for one in shown if one.claim == "worse" and one in vital]
    standing: Standing
    if losses and gains:
        standing, opening = "mixed", f"{_gain(gains, cost)}, but it is worse on {losses[0].name}"
    elif losses:
        standing, opening = "worse", "is worse"
    elif primary and primary.in_doubt and not primary.claim:
        standing, opening = "in doubt", "cannot be judged"
    elif gains and risk:
        standing, opening = "may be worse", f"{_gain(gains, cost)}, but it may fail more often"
    elif gains:
        standing, opening = "better", "is better" if gains != [cost] else "is cheaper"
    elif primary and primary.no_worse:
        standing, opening = "no worse", "is within your margin, but is not shown to gain anything"
    else:
        standing, opening = "unclear", "is not shown to be better or worse"
    first = [*losses[:1], *([risk] if risk and gains else []), primary, quality_in(comparison), *gains[:1], cost]
    named = {one.name: one for one in first if one and one.paired_tasks} or {shown[0].name: shown[0]}
    sizes = " ".join(_size(one, comparison, at_risk=bool(gains) and one is risk) for one in named.values())
    return ArmDecision(arm, standing, f"`{arm}` {opening}. {sizes}")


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
    before, after = (words.amount(side.mean, result.unit) for side in (result.before, result.after))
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
