"""Runs a scenario at many settings, on the same noise, and keeps a few numbers from each."""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.crowd import final_values, suits_a_crowd
from homeostat_sim._engine.engine import Options, available_cores
from homeostat_sim._engine.group import Lane
from homeostat_sim._engine.stack import Tick, width_for, width_for_many
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.load import Scenario
from homeostat_sim._plant.plant import Plant
from homeostat_sim._problems import Invalid, Problem, RunError, ScenarioError, quote, suggest, wrong_argument
from homeostat_sim._run.run import Run, run_lanes
from homeostat_sim._run.tables import require
from homeostat_sim._scenario.scalars import parse_signed_duration
from homeostat_sim._studies.measures import check_measures, take_measures
from homeostat_sim._studies.points import Point, Variant, Variants, batches, started

if TYPE_CHECKING:
    import pandas as pd

_MOST_POINTS = 1_000_000
_MANY = 200  # points, for which a wider kernel is worth compiling
_CROWD, _CROWD_VALUES = 16, 2**16  # the fewest points that are run as a crowd, and the numbers in one
_TICK_EVERY = 0.1  # seconds
_WORTH_A_THREAD = 2e7  # instructions in a run; below this, threads mostly wait for one another


@dataclass(frozen=True, eq=False)
class Sweep:
    """A table with a row for each point: `table[address]` and `table[measure]` are arrays. Times are in seconds.

    A grid's last address varies fastest, so a column can be reshaped to `shape`. The measures of a point that
    `failed` are NaN, and `problems` says why, by row. One that shut down has a problem too, and its measures so far.
    """

    addresses: tuple[str, ...]
    measures: tuple[str, ...]
    shape: tuple[int, ...]
    failed: NDArray[np.bool_]
    problems: Mapping[int, Problem]
    warnings: tuple[Problem, ...]
    _columns: Mapping[str, NDArray[Any]] = field(repr=False)

    def __repr__(self) -> str:
        return f"<Sweep: {len(self)} points, {self.failed.sum()} failed; {', '.join(self._columns)}>"

    def __len__(self) -> int:
        return len(self.failed)

    def __getitem__(self, column: str) -> NDArray[Any]:
        if column not in self._columns:
            raise KeyError(f"there is no column {quote(column)}. {suggest(str(column), self._columns)}")
        return self._columns[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def keys(self) -> tuple[str, ...]:
        return tuple(self._columns)

    def best(self, measure: str) -> dict[str, Any]:
        """The point where a measure is lowest, among those that ran to the end, as overrides for `load`."""
        values = self[measure].astype(float)
        values[list(self.problems)] = np.nan
        if not (values < np.inf).any():
            raise ValueError(f"no point ran to the end with a finite {measure}")
        row = int(np.nanargmin(values))
        return {address: self[address][row : row + 1].tolist()[0] for address in self.addresses}

    def to_pandas(self) -> "pd.DataFrame":
        """With two more columns: `failed`, and the `problem` in words."""
        reasons = [self.problems[row].reason if row in self.problems else "" for row in range(len(self))]
        frame: pd.DataFrame = require("pandas", "pandas").DataFrame(dict(self._columns))
        return frame.assign(failed=self.failed, problem=reasons)


def sweep(
    scenario: "Scenario | Plant",
    points: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]],
    *,
    measures: Mapping[str, str | Callable[[Run], float]] | Sequence[str],
    options: Options | None = None,
) -> Sweep:
    """Run every combination of {address: values}, or each of a list of {address: value}.

    A measure is LOOP.iae or another of the loop measures; SIGNAL.mean, .std, .min or .max, over every step;
    SIGNAL.final, at `duration`; or a function of a point's `Run`.
    Raises ScenarioError if an address or a measure is wrong, or no point is valid.
    """
    options = options or Options()
    columns, shape = _columns(points)
    named, functions = _measures(measures, columns)
    count, variants = math.prod(shape), Variants(scenario, options)
    values = np.full((count, len(named) + len(functions)), np.nan)
    failed, problems, warnings = np.zeros(count, bool), dict[int, Problem](), list[Problem]()
    done, is_done = 0, np.zeros(count, bool)

    def point(row: int) -> Point:
        return {address: column[row] for address, column in columns.items()}

    def finish(row: int, problem: Problem | None, is_failure: bool) -> None:
        nonlocal done
        done, failed[row] = done + 1, is_failure
        if problem:
            problems[row] = problem
        tick()

    def tick() -> None:
        if options.progress:
            options.progress(done, count)

    def take_crowds(first: int) -> None:
        nonlocal done
        for rows, numbers in _in_crowds(variants, columns, first, [*named.values()]):
            values[rows], is_done[rows], done = numbers, True, done + len(rows)
            tick()

    def built() -> Iterator[Variant]:
        checked = False
        for row in range(count):
            if is_done[row]:
                continue
            variant = variants.build(row, point(row))
            if isinstance(variant, Problem):
                finish(row, variant, True)
                continue
            if not checked:
                check_measures(variant.plant, named)
                warnings.extend(_warnings(variant.plant))
                checked = True
                if not functions and count >= _CROWD:
                    take_crowds(row)
            if not is_done[row]:
                yield variant
        if not checked:
            variants.load(point(0))  # raises, with all that is wrong
            raise RunError(problems[0])

    width = width_for(count)
    width_of = width_for_many if count >= _MANY else lambda machine: width
    work, threads = partial(_run, width, [*named.values()]), options.threads or available_cores()
    with closing(_in_threads(work, batches(built(), width_of), threads, tick)) as outcomes:
        for row, numbers, problem in itertools.chain.from_iterable(outcomes):
            if numbers is not None and functions:
                numbers, problem = _with_functions(numbers, problem, variants.load(point(row)), functions, options)
            if numbers is not None:
                values[row] = numbers
            finish(row, problem, numbers is None)

    by_name = dict(zip([*named, *functions], values.T.copy(), strict=True))
    names = tuple(measures)
    table = {address: _as_array(column) for address, column in columns.items()} | {n: by_name[n] for n in names}
    return Sweep(tuple(columns), names, shape, failed, dict(sorted(problems.items())), tuple(warnings), table)


Outcome = tuple[int, list[float] | None, Problem | None]


def _in_crowds(
    variants: Variants, columns: Mapping[str, list[Any]], first: int, measures: Sequence[str]
) -> Iterator[tuple[NDArray[np.int64], Floats]]:
    """Rows from `first` on with their measures, if only a model's numbers vary and only final values count."""
    signals = [text.removesuffix(".final") for text in measures if text.endswith(".final")]
    renumber = variants.renumbering(columns)
    if not renumber or len(signals) < len(measures) or not suits_a_crowd(renumber.machine):
        return
    if not all({*map(type, column)} <= {int, float} for column in columns.values()):
        return
    arrays = {address: np.array(column, float) for address, column in columns.items()}
    count, size = len(next(iter(arrays.values()))), max(_CROWD_VALUES // renumber.machine.program.slots // 4 * 4, 4)
    for start in range(first, count, size):
        memories, in_range = renumber.memories({a: array[start : start + size] for a, array in arrays.items()})
        if len(rows := np.flatnonzero(in_range)):
            numbers, is_sound = final_values(renumber.machine, memories[rows], signals)
            yield start + rows[is_sound], numbers[is_sound]


def _run(width: int, measures: Sequence[str], batch: list[Variant], tick: Tick) -> list[Outcome]:
    ready, stack, cannot_start = started(batch, width_for_many(batch[0].machine) if len(batch) > width else width, tick)
    outcomes: list[Outcome] = [(row, None, problem) for row, problem in cannot_start.items()]
    if stack:
        measured = take_measures(stack, ready, measures)
        for variant, numbers, progress in zip(ready, measured, stack.progress, strict=True):
            ending = progress.ending
            outcomes.append(
                (variant.index, None if ending and ending.failed else numbers, ending.problem if ending else None)
            )
    return outcomes


def _with_functions(
    numbers: list[float],
    problem: Problem | None,
    plant: Plant,
    functions: Mapping[str, Callable[[Run], float]],
    options: Options,
) -> tuple[list[float] | None, Problem | None]:
    try:
        run = run_lanes(plant, [Lane(0)], plant.recorded, replace(options, progress=None))
    except RunError as error:
        return None, error.problem
    return [*numbers, *(float(function(run)) for function in functions.values())], problem


def _in_threads(
    work: Callable[[list[Variant], Tick], list[Outcome]], queue: Iterable[list[Variant]], threads: int, tick: Tick
) -> Generator[list[Outcome], None, None]:
    """In order, with few batches in memory at a time. `tick` is called on this thread alone."""
    running: deque[Future[list[Outcome]]] = deque()
    abandoned = threading.Event()

    def stop_if_abandoned() -> None:
        if abandoned.is_set():
            raise CancelledError

    def oldest() -> list[Outcome]:
        while not wait([running[0]], _TICK_EVERY).done:
            tick()
        return running.popleft().result()

    with ThreadPoolExecutor(threads) as pool:
        try:
            for batch in queue:
                machine = batch[0].machine
                if threads == 1 or machine.clock.steps * len(machine.program.step) < _WORTH_A_THREAD:
                    yield work(batch, tick)
                    continue
                running.append(pool.submit(work, batch, stop_if_abandoned))
                if len(running) >= threads:
                    yield oldest()
            while running:
                yield oldest()
        finally:
            abandoned.set()


def _columns(points: Any) -> tuple[dict[str, list[Any]], tuple[int, ...]]:
    """Each address's value at each point, and the shape of the grid."""
    if isinstance(points, Mapping):
        axes = {}
        for address, values in points.items():
            if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
                raise wrong_argument(f"the values of {address}", "a list or an array", values)
            axes[str(address)] = [_plain(value) for value in values]
        shape = tuple(map(len, axes.values()))
        if math.prod(shape) > _MOST_POINTS:
            raise ValueError(f"the grid has {math.prod(shape):,} points, past the limit of {_MOST_POINTS:,}")
        columns = dict(zip(axes, map(list, zip(*itertools.product(*axes.values()), strict=True)), strict=False))
    else:
        listed = list(points) if isinstance(points, Iterable) else [points]
        if not all(isinstance(point, Mapping) for point in listed):
            raise wrong_argument("points", "{address: values}, or a list of {address: value}", points)
        for row, point in enumerate(listed):
            if point.keys() != listed[0].keys():
                raise ValueError(f"point {row} sets {list(point)}, and point 0 sets {list(listed[0])}: make them alike")
        columns = {str(a): [_plain(point[a]) for point in listed] for a in (listed[0] if listed else ())}
        shape = (len(listed),)
    if not columns or not all(shape):
        raise ValueError("there is no point to run: give at least one address, and at least one value for each")
    return columns, shape


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _as_array(values: list[Any]) -> NDArray[Any]:
    if {*map(type, values)} <= {int, float}:
        return np.array(values)
    with suppress(Invalid):
        return np.array([parse_signed_duration(value) for value in values])
    return np.fromiter(values, object, len(values))


def _measures(measures: Any, addresses: Iterable[str]) -> tuple[dict[str, str], dict[str, Callable[[Run], float]]]:
    if isinstance(measures, str) or not isinstance(measures, Mapping | Sequence):
        raise wrong_argument("measures", "a mapping from name to measure, or a list of measures", measures)
    by_name = dict(measures) if isinstance(measures, Mapping) else {text: text for text in measures}
    if not by_name:
        raise ValueError("there is nothing to measure: give at least one measure, such as {'iae': 'TIC-1.iae'}")
    for name, measure in by_name.items():
        if not isinstance(name, str) or not (isinstance(measure, str) or callable(measure)):
            raise wrong_argument(f"the measure {quote(name)}", "text, or a function with a name as its key", measure)
        if name in (*addresses, "failed", "problem"):
            reason, fix = f"the table already has a column {quote(name)}", "Give the measure another name."
            raise ScenarioError([Problem("duplicate_name", "measures", None, reason, fix)])
    named = {name: measure.strip() for name, measure in by_name.items() if isinstance(measure, str)}
    return named, {name: measure for name, measure in by_name.items() if name not in named}


def _warnings(plant: Plant) -> Iterator[Problem]:
    yield from plant.warnings
    if plant.lanes > 1:
        reason = f"only lane 0 of the {plant.lanes} lanes is measured"
        yield Problem("one_lane", "lanes", plant.document.line("lanes"), reason, "To vary the noise, sweep `seed`.")
