"""Failing sooner is not better: a run that times out makes few corrections, and an unscored one leaves the mean."""

from dataclasses import dataclass
from typing import Literal

from homeostat_stats._inference import sign_test_p
from homeostat_stats._pairs import score
from homeostat_stats._runs import Runs

# Lenient, since the cost of a false alarm is only a second, stricter test. Four pairs to none reach it.
_CLEARLY_P = 0.2


@dataclass(frozen=True)
class Excess:
    """One side has clearly more runs that did not finish or were not scored."""

    side: Literal["before", "after"]
    flags: Runs

    @classmethod
    def find(cls, flags: Runs) -> "Excess | None":
        more, fewer = score(flags, higher_is_better=True)
        if sign_test_p(more, fewer) > _CLEARLY_P:
            return None
        return cls("after" if more > fewer else "before", flags)

    @property
    def flatters(self) -> Literal["better", "worse"]:
        """The verdict that the excess could bring about."""
        return "better" if self.side == "after" else "worse"

    def discounted(self, runs: Runs, higher_is_better: bool) -> Runs:
        """The same runs, with each of those given the worst value that its task has on either side."""
        side = {task: dict(repeats) for task, repeats in getattr(runs, self.side).items()}
        for task, flags in getattr(self.flags, self.side).items():
            if seen := [*runs.before.get(task, {}).values(), *runs.after.get(task, {}).values()]:
                worst = min(seen) if higher_is_better else max(seen)
                if cut := [repeat for repeat, flag in flags.items() if flag]:
                    side.setdefault(task, {}).update(dict.fromkeys(cut, worst))
        return Runs(runs.before, side) if self.side == "after" else Runs(side, runs.after)

    def warning(self, names: tuple[str, str]) -> str:
        sides = self.flags.before, self.flags.after
        counts = [sum(flag > 0 for flags in side.values() for flag in flags.values()) for side in sides]
        this = int(self.side == "after")
        return (
            f"`{names[this]}` has clearly more runs that did not finish or were not scored than `{names[1 - this]}`: "
            f"{counts[this]} against {counts[1 - this]}. They can make it look better or cheaper, so no verdict "
            "in its favour rests on them."
        )
