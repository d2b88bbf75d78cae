"""How soon, and for how much, each arm's attempts got where they did: two measures, and their picture."""

import io
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from homeostat_bench.runner import Definition
from homeostat_eval.attempt.facts import Run, Runs

TIME, COST = "time_to_success", "cost_to_success"
MEASURES = (
    Definition(
        TIME,
        "seconds",
        False,
        "Time to a successful answer; a failure counts at the limit",
        lambda row: row.value(TIME),
    ),
    Definition(
        COST, "usd", False, "Cost up to a successful answer; a failure counts at the limit", lambda row: row.value(COST)
    ),
)
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#777777", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ("-", "--", ":", "-.")
_LABELS = {"minutes": "minutes", "usd": "US dollars, at API prices"}

Steps = list[tuple[float, float]]
"""Where the mean score changes, and to what."""


@dataclass(frozen=True)
class Limits:
    """What a failure counts as. It is the same in all arms, and no success is beyond it, so giving up never pays."""

    seconds: float
    usd: float

    @classmethod
    def of(cls, runs: Runs) -> "Limits | None":
        """None if no attempt has its versions."""
        kept = [(run.history, run.record) for side in runs.values() for run in side if run.history and run.record]
        if not kept:
            return None
        usd = max(max(history.cap_usd or 0, row.agent_cost_usd or 0) for history, row in kept)
        return cls(max(history.limit_s for history, _ in kept), usd)

    def values(self, run: Run) -> dict[str, float | None]:
        if not (run.history and run.record) or run.final.unscored:
            return {}
        first = run.history.first_success
        cost = first.cost_usd if first else self.usd
        return {
            TIME: first.seconds if first else self.seconds,
            COST: None if run.record.agent_cost_usd is None else cost,
        }


def curves_of(runs: Runs) -> dict[str, dict[str, Steps]]:
    """By axis and arm. Arms are drawn on the tasks that they share, and each task counts once."""
    curves = {}
    for axis in _LABELS:
        usable = {arm: own for arm, side in runs.items() if (own := [run for run in side if _can_draw(run, axis)])}
        if usable and (shared := set.intersection(*({run.task.id for run in own} for own in usable.values()))):
            curves[axis] = {arm: _steps([r for r in own if r.task.id in shared], axis) for arm, own in usable.items()}
    return curves


def _can_draw(run: Run, axis: str) -> bool:
    if not (run.history and run.record) or run.final.unscored:
        return False
    return axis == "minutes" or run.record.agent_cost_usd is not None


def _steps(runs: Sequence[Run], axis: str) -> Steps:
    """An attempt scores 0 until its first version, and keeps its last score after its end."""
    repeats, changes = Counter(run.task.id for run in runs), defaultdict[float, float](float)
    for run in runs:
        last = 0.0
        for version in run.history.versions if run.history else ():
            if version.score is not None:
                at = version.seconds / 60 if axis == "minutes" else version.cost_usd or 0
                changes[round(at, 4)] += (version.score - last) / repeats[run.task.id] / len(repeats)
                last = version.score
    steps, mean = [(0.0, 0.0)], 0.0
    for at in sorted(at for at, change in changes.items() if change):
        mean += changes[at]
        steps.append((at, round(mean, 6)))
    return steps


def picture(curves: dict[str, dict[str, Steps]], format: str) -> bytes:
    """Needs Matplotlib."""
    import matplotlib
    from matplotlib.figure import Figure

    arms, file = list(dict.fromkeys(arm for own in curves.values() for arm in own)), io.BytesIO()
    settings: Any = {"font.size": 10, "axes.spines.top": False, "axes.spines.right": False, "text.parse_math": False}
    with matplotlib.rc_context(settings):
        figure = Figure(figsize=(3.5 + 3 * len(curves), 3.6), layout="constrained")
        lines = {}
        (panels,) = figure.subplots(1, len(curves), sharey=True, squeeze=False, gridspec_kw={"wspace": 0.06})
        for axes, (axis, own) in zip(panels, curves.items(), strict=True):
            end = 1.08 * max(steps[-1][0] for steps in own.values()) or 1
            for arm, steps in own.items():
                colour, dashes = divmod(arms.index(arm), len(_COLOURS))[::-1]
                at, means = zip(*steps, (end, steps[-1][1]), strict=True)
                style = {"color": _COLOURS[colour], "linestyle": _DASHES[dashes % len(_DASHES)]}
                (lines[arm],) = axes.plot(at, means, drawstyle="steps-post", linewidth=2, **style)
            axes.set(xlabel=_LABELS[axis], xlim=(0, end))
            axes.grid(color="#E4E4E4")
        figure.axes[0].set_ylabel("mean score so far")
        figure.legend(lines.values(), lines, loc="outside upper center", ncols=min(len(lines), 5), frameon=False)
        figure.savefig(file, format=format, dpi=130, metadata={"Creator": "Drawn by Homeostat"})
    return file.getvalue()
