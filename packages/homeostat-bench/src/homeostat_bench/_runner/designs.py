"""Which runs to make, and in which order. A run is a task's id, a repeat and an arm's name."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from homeostat_bench._core.measures import Definition
from homeostat_bench._core.rows import CONDITIONS, Design, Row, StopPlan

Slot = tuple[str, int, str]


def in_order(arms: Sequence[str], task: str, position: int, repeat: int) -> list[str]:
    """Going second may help (a warm prompt cache), so no arm keeps a place. Before and after take turns."""
    if set(arms) <= set(CONDITIONS):
        ordered = [arm for arm in CONDITIONS if arm in arms]
        return ordered if (position + repeat) % 2 else ordered[::-1]
    return random.Random(f"{task} {repeat}").sample(sorted(arms), len(arms))


def fixed_repeats(tasks: Sequence[str], arms: Sequence[str], repeats: int) -> list[Slot]:
    """Repeat 1 of every task comes first, and a task's arms run next to each other."""
    return [
        (task, repeat, arm)
        for repeat in range(1, repeats + 1)
        for position, task in enumerate(tasks)
        for arm in in_order(arms, task, position, repeat)
    ]


def stop_plan(recorded: Design, rows: Iterable[Row], max_pairs: int) -> StopPlan:
    """For a folder that is about to run until clear. The runs that it has by then are its fixed design."""
    if recorded.until_clear:
        return recorded.stop.model_copy(update={"max_pairs": max(max_pairs, recorded.stop.max_pairs)})
    fixed: dict[str, dict[str, int]] = {}
    for row in sorted(rows, key=lambda row: row.repeat):
        fixed.setdefault(row.condition, {})[row.id] = row.repeat
    return StopPlan(rule=2, max_pairs=max_pairs, fixed=fixed)


@dataclass
class UntilClear:
    """Pairs each arm with the baseline, the first of `arms`, until its verdict on these very tasks is clear."""

    tasks: Sequence[str]
    arms: Sequence[str]
    measure: Definition
    max_pairs: int
    alpha: float
    stop: StopPlan
    _values: dict[Slot, float | None] = field(default_factory=dict)
    _started: dict[str, set[tuple[str, int]]] = field(default_factory=lambda: defaultdict(set))
    """By arm: the task and repeat of each run that is finished or under way."""
    _fixed: dict[str, tuple[bool, int]] = field(default_factory=dict)

    def record(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self._values[row.id, row.repeat, row.condition] = self.measure.value(row)
            self._started[row.condition].add((row.id, row.repeat))
            if self.stop.was_fixed(row.id, row.repeat, row.condition):
                self._fixed.clear()

    def begin(self, slots: Iterable[Slot]) -> None:
        """Count runs as under way that it did not choose itself."""
        for task, repeat, arm in slots:
            self._started[arm].add((task, repeat))

    def slots(self) -> Iterator[Slot | None]:
        """None stands for waiting on the runs under way, which may yet leave an arm unclear."""
        while True:
            upcoming = self._next_pairs()
            self.begin(upcoming)
            yield from upcoming
            if not upcoming:
                if self._all_finished():
                    return
                yield None

    def score(self, arm: str) -> tuple[int, int]:
        """The pairs that the arm has won and lost, on every task in the folder, as the report counts them."""
        gains = self._gains(arm)
        return sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)

    def is_clear(self, arm: str) -> bool:
        from homeostat_stats import is_clear

        if arm not in self._fixed:
            self._fixed[arm] = self._of_the_fixed_design(arm)
        has_verdict, pairs = self._fixed[arm]
        return has_verdict or is_clear(*self.score(arm), alpha=self.alpha, fixed_pairs=pairs, rule=self.stop.rule)

    def _of_the_fixed_design(self, arm: str) -> tuple[bool, int]:
        """Whether the runs that came first gave the arm a verdict, which stands, and their pairs that did not tie."""
        from homeostat_stats import Measure, compare

        sides: dict[str, dict[str, dict[int, float]]] = {self.arms[0]: {}, arm: {}}
        for (task, repeat, name), value in self._values.items():
            if name in sides and value is not None and self.stop.was_fixed(task, repeat, name):
                sides[name].setdefault(task, {})[repeat] = value
        (result,) = compare([Measure("primary", *sides.values())], primary="primary", alpha=self.alpha).measures
        pairs = result.on_these_tasks
        return result.claim is not None, pairs.won + pairs.lost if pairs else 0

    def pairs(self, arm: str) -> int:
        return len(self._started[arm] & self._started[self.arms[0]])

    def _all_finished(self) -> bool:
        return sum(map(len, self._started.values())) == len(self._values)

    def standing(self) -> dict[str, str]:
        return {arm: self._standing_of(arm) for arm in self.arms[1:]}

    def _standing_of(self, arm: str) -> str:
        (won, lost), pairs = self.score(arm), len(self._gains(arm))
        score = f"won {won} and lost {lost} of {pairs} pair{'' if pairs == 1 else 's'}"
        if self.is_clear(arm):
            return f"{score}, which is clear"
        at_limit = self.pairs(arm) >= self.max_pairs and self._all_finished()
        return f"{score}, not clear yet" + (". A higher --max-pairs carries on" if at_limit else "")

    def _gains(self, arm: str) -> list[float]:
        """One for each finished pair that has the measure on both sides."""
        sign = 1 if self.measure.higher_is_better else -1
        pairs = (
            (self._values.get((t, n, self.arms[0])), value) for (t, n, a), value in self._values.items() if a == arm
        )
        return [sign * (new - old) for old, new in pairs if old is not None and new is not None]

    def _next_pairs(self) -> list[Slot]:
        baseline, *others = self.arms
        within_limit = [arm for arm in others if self.pairs(arm) < self.max_pairs]
        # The first round is always finished: it covers every task, and the report's other verdicts rest on it.
        for task in self.tasks:
            if within_limit and any((task, 1) not in self._started[arm] for arm in (baseline, *within_limit)):
                return self._missing(task, 1, within_limit)
        still_open = [arm for arm in within_limit if not self.is_clear(arm)]
        # Then the pairs that an earlier invocation left half made.
        if not still_open:
            return []
        made = [self._started[arm] for arm in (baseline, *still_open)]
        for task, repeat in sorted(set().union(*self._started.values()) - set.intersection(*made)):
            if task in self.tasks:
                return self._missing(task, repeat, still_open)
        from homeostat_stats import next_task

        outcomes: dict[str, list[float]] = {task: [] for task in self.tasks}
        for (task, _, arm), value in self._values.items():
            if value is not None and task in outcomes and arm in self.arms:
                outcomes[task].append(value)
        given = Counter(task for task, _ in self._started[baseline])
        # A task that does not have the measure, such as a question in a study of code, can never settle it.
        finished = {task for task, _, _ in self._values}
        useful = {task: given[task] for task in self.tasks if outcomes[task] or task not in finished}
        if not useful:
            return []
        task = next_task(outcomes, useful)
        last = max(repeat for own in self._started.values() for other, repeat in own if other == task)
        return self._missing(task, last + 1, still_open)

    def _missing(self, task: str, repeat: int, arms: Sequence[str]) -> list[Slot]:
        ordered = in_order([self.arms[0], *arms], task, self.tasks.index(task), repeat)
        return [(task, repeat, arm) for arm in ordered if (task, repeat) not in self._started[arm]]
