"""Each record of a fit, with the scenario as it was while that record was taken."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homeostat_sim._fitting.parameters import Parameter, number_or_time
from homeostat_sim._plant.overrides import Overridden
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Invalid, Problem, ScenarioError
from homeostat_sim._scenario.document import Document

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Experiment:
    """One of several records, with what was particular to it.

    `overrides` are known, as for `load`. `parameters` are fitted for this record alone, such as its first values.
    """

    record: "str | os.PathLike[str] | pd.DataFrame"
    overrides: Mapping[str, Any] | None = None
    parameters: Mapping[str, tuple[float | str, float | str]] | None = None
    offset: float | str | None = None


def scenarios_for(scenario: Document | Plant, experiments: Sequence[Experiment]) -> list[Document | Plant]:
    """Whatever the scenario replays from one of the records, it replays from each in its turn."""
    document = _document(scenario)
    given = [Document.read({"path": each.record}) for each in experiments]
    paths = [each.data["path"] if each._frames else str(Path(each.data["path"]).resolve()) for each in given]
    replayed = {
        path: path if path in document._frames else str((document.folder / path).resolve())
        for path in _paths(document.data)
    }
    driving = {written for written, path in replayed.items() if path in paths}
    if len(experiments) > 1 and replayed and not driving and all(each.overrides is None for each in experiments):
        reason = (
            f"the scenario replays {', '.join(replayed)}, which is none of the records, so all would get its inputs"
        )
        fix = "Replay one of the records instead. If the inputs were the same each time, pass each record as "
        fix += "Experiment(record, overrides={})."
        raise ScenarioError([Problem("ambiguous", "record", None, reason, fix)])
    found = []
    for experiment, own, path in zip(experiments, given, paths, strict=True):
        data = _repointed(document.data, {written: path for written in driving if replayed[written] != path})
        changed = replace(document, data=data, _frames={**document._frames, **own._frames})
        found.append(with_overrides(_with_document(scenario, changed), experiment.overrides))
    return found


def with_overrides(scenario: Document | Plant, overrides: Mapping[str, Any] | None) -> Document | Plant:
    return _with_document(scenario, Overridden(_document(scenario), overrides).document) if overrides else scenario


def with_guesses(parameters: Sequence[Parameter], scenario: Document | Plant, plant: Plant) -> list[Parameter]:
    """Each starts at the scenario's own value. `plant` is built from it."""
    written, machine, found = Overridden(_document(scenario), {}), machine_of(plant), []
    first = {state.signal: machine.first_value(state.signal) for state in machine.trace.continuous}
    for parameter in parameters:
        value = plant.initial.get(parameter.address, first.get(parameter.address, math.nan))
        if math.isnan(value):
            with suppress(Invalid):
                value = number_or_time(written.written_value(parameter.address))
        found.append(parameter.starting_at(value))
    return found


def _document(scenario: Document | Plant) -> Document:
    return scenario.document if isinstance(scenario, Plant) else scenario


def _with_document(scenario: Document | Plant, document: Document) -> Document | Plant:
    """Of a plant, only what `reload` reads stays right."""
    return replace(scenario, document=document) if isinstance(scenario, Plant) else document


def _is_path(key: str, value: Any, entry: Mapping[str, Any]) -> bool:
    return key.lower() == "path" and isinstance(value, str) and "column" in map(str.lower, entry)


def _paths(data: Any) -> list[str]:
    if isinstance(data, dict):
        return [p for key, value in data.items() for p in ([value] if _is_path(key, value, data) else _paths(value))]
    return [path for item in data for path in _paths(item)] if isinstance(data, list) else []


def _repointed(data: Any, paths: Mapping[str, str]) -> Any:
    if isinstance(data, dict):
        return {k: paths.get(v, v) if _is_path(k, v, data) else _repointed(v, paths) for k, v in data.items()}
    return [_repointed(item, paths) for item in data] if isinstance(data, list) else data
