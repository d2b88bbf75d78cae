"""Makes one member of a family: its files in a folder of its own, and a receipt."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from homeostat_sim._dataset.facts import Row, lane_facts, plant_facts
from homeostat_sim._dataset.inputs import check_inputs
from homeostat_sim._dataset.model import Job, Member, Receipt
from homeostat_sim._dataset.onsets import find_onsets
from homeostat_sim._dataset.parquet import Sink
from homeostat_sim._dataset.series import KEYS, Series
from homeostat_sim._engine.engine import Engine, Options, check_limits
from homeostat_sim._engine.group import Lane
from homeostat_sim._plant.load import load
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Invalid, Problem, RunError, ScenarioError
from homeostat_sim._run.meta import jsonable

_OPTIONS = Options(threads=1)  # the cores go to other members
_ROWS_WITH_FAULTS = 10_000_000  # finding when a fault shows takes one whole signal at a time
_SMALLER = "Use a shorter `duration` and more `histories`"


def make_member(job: Job, member: Member, stage: Path, max_values: int | None = None) -> Receipt:
    """Writes `stage/<series>.parquet`. Raises only what would stop any member: OSError or DatasetError."""
    check_inputs(job)
    receipt = Receipt(*member)
    try:
        plant = load(job.document, plant=member.plant, history=member.history)
        receipt.draws, receipt.warnings = jsonable(plant.draws), jsonable(plant.warnings)
        check_member(plant, job.twins, max_values)
        _write(job, plant, stage, receipt)
    except OSError:
        raise
    except Exception as error:
        receipt = Receipt(*member, jsonable(_problem(error)), receipt.warnings, draws=receipt.draws)
    check_inputs(job)
    return receipt


def check_member(plant: Plant, twins: bool, max_values: int | None) -> None:
    """Raises RunError for a plant that cannot go into a data set."""
    rows = machine_of(plant).clock.rows
    for name in set(KEYS) & set(plant.recorded):
        bad = Invalid("bad_name", f"`{name}` is the name of a key column in a data set", "Rename this signal.")
        raise machine_of(plant).error(bad, machine_of(plant).places.get(name, ()))
    try:
        check_limits(machine_of(plant), _OPTIONS, plant.lanes, 1 + twins, 0)
    except RunError as error:  # its advice names flags that belong to single runs
        raise RunError(replace(error.problem, fix=f"{_SMALLER}, a larger `dt`, or shorter delays.")) from None
    values = rows * plant.lanes * (len(plant.recorded) + 1) * (1 + twins)
    if machine_of(plant).possible_faults and rows > _ROWS_WITH_FAULTS:
        reason = f"a member has {rows:,} rows, past the limit of {_ROWS_WITH_FAULTS:,} for one with faults"
    elif max_values and values > max_values:
        reason = f"a member has {values:,} values, past the limit of {max_values:,} for one sent from a cluster"
    else:
        return
    raise machine_of(plant).error(Invalid("limit", reason, f"{_SMALLER}, or a larger `output.every`."), ("duration",))


def _write(job: Job, plant: Plant, stage: Path, receipt: Receipt) -> None:
    stage.mkdir(exist_ok=True)
    facts: list[tuple[str, Row]] = []
    warnings = dict.fromkeys(plant.warnings)
    with ExitStack() as stack:
        sinks = {name: stack.enter_context(closing(Sink(stage / f"{name}.parquet"))) for name in job.series}
        for lane in range(plant.lanes):
            onsets = find_onsets(plant, lane, _OPTIONS)
            series = Series(plant, lane, onsets)
            twin = Lane(lane, frozenset(range(len(plant.faults))))
            engine = Engine(
                machine_of(plant), [Lane(lane), twin] if job.twins else [Lane(lane)], series.signals, _OPTIONS
            )
            for first_row, piece in engine.stream():
                for name, table in series.pieces(first_row, piece, engine.progress()[0].ending):
                    sinks[name].write(table)
                    receipt.columns[name] = table.column_names
            facts += lane_facts(lane, onsets, engine.events()[0])
            warnings |= dict.fromkeys(engine.warnings(slice(1)))
    for name, row in [*facts, *plant_facts(plant, engine.start)]:
        receipt.facts.setdefault(name, []).append(jsonable(row))
    receipt.warnings = jsonable(list(warnings))
    receipt.rows = machine_of(plant).clock.rows * plant.lanes
    receipt.sizes = {name: sink.path.stat().st_size for name, sink in sinks.items()}


def _problem(error: Exception) -> Problem:
    if isinstance(error, ScenarioError):
        return error.errors[0]
    if isinstance(error, RunError):
        return error.problem
    if isinstance(error, MemoryError):
        return Problem("out_of_memory", "", None, "memory ran out", "Use fewer workers, or record less.")
    reason = f"the simulator failed with {type(error).__name__}: {error}"
    return Problem("internal_error", "", None, reason, "Please report this, with the scenario.")
