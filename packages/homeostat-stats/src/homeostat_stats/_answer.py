"""What was found, how sure it is and what to do next, in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass

from homeostat_stats import _words as words
from homeostat_stats._decision import about_arm, largest_loss, unexcluded_loss
from homeostat_stats._model import Comparison, Result
from homeostat_stats._roles import cost_in, names_in, quality_in, success_in

_CLAIMS = ("better", "worse")


@dataclass(frozen=True)
class Answer:
    """For one arm."""

    headline: str
    reasons: Sequence[str]


def answer(comparison: Comparison) -> Answer:
    baseline, arm = (f"`{name}`" for name in names_in(comparison))
    if not any(result.paired_tasks for result in comparison.measures):
        other = "There is no second arm" if arm == baseline else f"No task has run in both {baseline} and {arm}"
        return Answer(f"{other}, so nothing is compared.", [])
    primary = comparison[comparison.primary] if comparison.primary is not None else None
    reasons = _about_primary(comparison, primary) if primary else []
    shown = dict.fromkeys(one.name for one in (quality_in(comparison), cost_in(comparison)) if one)
    for result in (comparison[name] for name in shown if name != comparison.primary):
        if result.paired_tasks:
            reasons.append(f"{_amounts(comparison, result)} {_certainty(result)}")
    return Answer(_headline(comparison, primary), reasons)


def _headline(comparison: Comparison, primary: Result | None) -> str:
    """A saving beside a loss is told as both."""
    baseline, arm = (f"`{name}`" for name in names_in(comparison))
    cost = cost_in(comparison)
    twin = primary and (primary.mirrors or primary.name)
    found: dict[str, list[str]] = {"better": [], "worse": []}
    if primary and (verdict := primary.claim) and primary is not cost:
        found[verdict].append(primary.name + ("" if primary.verdict == verdict else " (on these very tasks)"))
    mirrored = {result.mirrors for result in comparison.measures}
    for result in comparison.measures:
        told = result is cost or result.name in mirrored or (result.mirrors or result.name) == twin
        if result.verdict in found and not told:
            found[result.verdict].append(result.name)
    clauses = {side: [f"is {side} on {words.listed(names)}"] if names else [] for side, names in found.items()}
    if cost and (verdict := cost.claim):
        size = f"{abs(cost.percent):,.0f}% " if cost.percent else ""
        where = "" if cost.verdict == verdict else " (on these very tasks)"
        clauses[verdict].append(f"costs {size}{'less' if verdict == 'better' else 'more'}{where}")
    if primary and primary.no_worse and comparison.margin and not primary.claim:
        clauses["better"].append(f"is at most {_distance(comparison.margin, primary)} worse on {primary.name}")
    order = ("worse", "better") if primary and primary.claim == "worse" else ("better", "worse")
    if said := ", but ".join(" and ".join(clauses[side]) for side in order if clauses[side]):
        still_open = f" On {primary.name} there is no clear difference." if primary and not _settled(primary) else ""
        if clauses["better"] and (risk := unexcluded_loss(comparison)) and not risk.claim:
            still_open = f" A loss on {risk.name} is not ruled out."
        return f"Against {baseline}, {arm} {said}.{still_open}"
    if primary or any(result.verdict == "no evidence" for result in comparison.measures):
        return f"No clear difference was found between {baseline} and {arm}."
    return f"There are too few tasks to tell {baseline} and {arm} apart."


def _settled(primary: Result) -> bool:
    return bool(primary.claim or primary.no_worse)


def _distance(value: float, result: Result) -> str:
    return words.spelled_out(words.distance(value, result.unit))


def _amounts(comparison: Comparison, result: Result) -> str:
    baseline, arm = names_in(comparison)
    before, after = words.both_means(result)
    if result.percent is not None:
        plausibly = f", plausibly {words.percent_interval(result)}" if result.plausible_percent else ""
        change = words.percent(result.percent) + plausibly
    else:
        plausibly = f", plausibly {words.interval(result)}" if result.plausible else ""
        change = words.spelled_out(words.signed(result.delta, result.unit) + plausibly)
    return f"{result.description or result.name}: {after} in `{arm}` against {before} in `{baseline}` ({change})."


def _certainty(result: Result) -> str:
    if result.verdict in _CLAIMS:
        return "That is more than chance."
    if result.in_doubt:
        return "Crashes or estimates could explain that."
    if result.withheld:
        return "Unfinished runs could explain that."
    if result.verdict != "no evidence":
        return "There are too few tasks to judge that."
    looks_clear = result.plausible and not result.plausible[0] <= 0 <= result.plausible[1]
    return (
        "Among so many comparisons, chance could still explain that." if looks_clear else "Chance could explain that."
    )


def _about_primary(comparison: Comparison, result: Result) -> list[str]:
    if not result.paired_tasks or not result.on_these_tasks:
        return [f"No task has the primary measure, {result.name}, on both sides."]
    pairs, (_, arm) = result.on_these_tasks, names_in(comparison)
    wider = {"no evidence": "not clear", "too few tasks": "too few tasks to tell"}.get(
        str(result.verdict), result.verdict
    )
    narrower = "not clear" if pairs.verdict == "no evidence" else pairs.verdict
    tally = "Running until clear leaves only the first round to judge that by."
    if not comparison.until_clear or comparison.after_fixed or result.verdict in _CLAIMS:
        tally = _tally(result)
    reasons = [
        _amounts(comparison, result),
        f"On tasks like these: {wider}. {tally}",
        f"On these very tasks: {narrower}. `{arm}` won {words.counted(pairs.won, 'pair')} of runs and lost "
        f"{pairs.lost} (p {words.p_value(pairs.p)}).",
    ]
    if result.in_doubt:
        reasons.append("No verdict rests on runs that crashed or have only an estimate, and the rest are too few.")
    elif result.withheld:
        reasons.append("A verdict is withheld, because unfinished or unscored runs could explain it.")
    if comparison.margin is not None:
        shown = "ruled out" if result.no_worse else "not ruled out"
        reasons.append(f"A loss of more than your margin, {_distance(comparison.margin, result)}, is {shown}.")
        if not result.no_worse and not result.withheld and _looks_within(comparison.margin, result):
            why = "leaves out the added pairs" if comparison.until_clear else "allows for the number of arms"
            reasons[-1] += f" That test {why}, and the interval above does not."
    return reasons


def _looks_within(margin: float, result: Result) -> bool:
    loss = largest_loss(result)
    return loss is not None and loss < margin


def _tally(result: Result) -> str:
    tasks = words.counted(result.paired_tasks, "task")
    return f"Of {tasks}, {result.better} did better, {result.worse} worse and {result.tied} the same."


def explain(result: Result) -> str:
    """Why the measure got its verdict."""
    if not result.paired_tasks:
        return "No task has this measure on both sides."
    if result.verdict is None:
        return "A ratio of two measures. It is described, and not tested."
    if result.verdict == "too few tasks":
        return f"{_tally(result)} With so few, no outcome could be told from chance."
    p = f"adjusted p {words.p_value(result.p_adjusted)}, against a level of {result.alpha:.2g}"
    return f"{_tally(result)} {_certainty(result).removesuffix('.')} ({p})."


def next_step(comparisons: Sequence[Comparison], more_runs: str) -> str:
    compared = [one for one in comparisons if any(result.paired_tasks for result in one.measures)]
    if not compared:
        return "Run the same tasks in another arm." if comparisons[0].names else "Run the same tasks on both sides."
    in_doubt = any(result.in_doubt for one in compared for result in one.measures if result.name == one.primary)
    if in_doubt or any(one.warnings for one in compared):
        return "Find out why so many runs did not finish or were not scored. Mend that, and start a new study."
    if compared[0].primary is None:
        return "Choose a primary measure for the next study. It needs fewer tasks, and more repeats then help too."
    primaries = [one[str(one.primary)] for one in compared]
    if not all(result.paired_tasks for result in primaries):
        return f"Run tasks that have the primary measure, {primaries[0].name}, on both sides."
    steps = []
    standings = [about_arm(one).standing for one in compared]
    if "better" in standings or all(map(_settled, primaries)):
        steps.append("Read a few transcripts to see that the grades are fair.")
    if any(result.claim and result.verdict not in _CLAIMS for result in primaries):
        steps.append("What holds on these very tasks may not hold on others. A new study with more tasks can tell.")
    if "may be worse" in standings:
        has_margin = compared[0].margin and primaries[0] in success_in(compared[0])
        needs = "more tasks" if has_margin else "a primary measure of success and a `margin`"
        steps.append(
            f"To rule out a loss, start a new study with {needs}. A margin of 10 points takes at least 27 tasks."
        )
    elif not all(map(_settled, primaries)):
        steps.append(f"More pairs of runs can settle what is still open. {more_runs}".strip())
    return " ".join(steps)


def method(comparisons: Sequence[Comparison]) -> list[str]:
    """What a reader must know before quoting a number."""
    first, results = comparisons[0], [result for one in comparisons for result in one.measures]
    notes = [
        f"A task counts once, as the mean of its repeats. A change is measured from `{names_in(first)[0]}`, on the "
        "tasks that ran on both sides.",
        '"Plausibly" gives a 95% interval. It is not corrected for the number of measures, so go by the verdict.',
        "A verdict in the table is about tasks like these. It comes from a paired sign-flip test, with Holm's "
        f"correction for the number of measures{' and arms' if len(comparisons) > 1 else ''}.",
    ]
    if first.until_clear:
        basis = "the fixed design that came first" if first.after_fixed else "the first round"
        notes.append(
            "Pairs were added until the answer was clear. The verdict on these very tasks uses a test that allows "
            f"for that, and all other verdicts use only {basis}. The means use every run, and are less sure."
        )
    elif first.primary is not None:
        notes.append('"On these very tasks" is a sign test on pairs of runs: the same task and repeat on both sides.')
    verdicts = {result.verdict for result in results}
    if "no evidence" in verdicts:
        notes.append('"No evidence" does not mean no effect: the interval shows what is still plausible.')
    if "too few tasks" in verdicts:
        notes.append(
            '"Too few tasks" means that no outcome could have been significant. More repeats do not help there.'
        )
    return notes
