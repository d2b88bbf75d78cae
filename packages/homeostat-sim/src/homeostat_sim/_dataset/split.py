"""Chooses the plants to hold out of training."""

import os
from pathlib import Path

import numpy as np

from homeostat_sim._dataset.model import DatasetError
from homeostat_sim._plant.faults import fault_address
from homeostat_sim._run.tables import require

_MORE = "Write more plants or histories, or make faults more frequent."


def held_out_plants(folder: str | os.PathLike[str], share: float = 0.2, *, seed: int = 0) -> list[int]:
    """A random `share` of a data set's plants, such that every kind of fault on every part is both in it and not.

    Raises DatasetError if there is no such choice.
    """
    if not 0 < share < 1:
        raise ValueError(f"share must lie between 0 and 1, not {share!r}")
    from scipy import optimize, sparse

    plants, classes = _read(Path(folder))
    count = min(max(round(share * len(plants)), 1), len(plants) - 1)
    if count < 1:
        raise DatasetError("no_split", f"{folder} has fewer than two plants", "Write more plants.")
    if alone := sorted(name for name, having in classes.items() if len(having) < 2):
        raise DatasetError("no_split", f"only one plant has {', '.join(alone)}", _MORE)
    constraints = [optimize.LinearConstraint(np.ones(len(plants)), count, count)]
    for having in classes.values():
        row = sparse.csr_array(np.isin(plants, list(having)).astype(float)[None])
        constraints.append(optimize.LinearConstraint(row, 1, len(having) - 1))
    # With a random price for each plant, the cheapest choice is a plain random one unless a rare fault forbids that.
    prices = np.random.default_rng(seed).random(len(plants))
    whole, in_or_out = np.ones(len(plants), int), optimize.Bounds(0, 1)
    found = optimize.milp(prices, integrality=whole, bounds=in_or_out, constraints=constraints)
    if not found.success:
        reason = f"no {count} of the {len(plants)} plants leave every fault on both sides"
        raise DatasetError("no_split", reason, f"Try a share nearer a half. {_MORE}")
    return [plant for plant, chosen in zip(plants, found.x, strict=True) if chosen > 0.5]


def _read(folder: Path) -> tuple[list[int], dict[str, set[int]]]:
    """The plants that were written, and those that have each class of fault."""
    parquet = require("pyarrow.parquet", "parquet")
    from homeostat_sim._dataset.store import read_manifest

    manifest = read_manifest(folder) if folder.is_dir() else None
    if manifest is None:
        raise DatasetError("not_a_dataset", f"{folder} holds no data set", "Name the folder that `dataset` wrote.")
    if not manifest.get("complete"):
        raise DatasetError("incomplete", f"{folder} is not complete", "Run the command that began it again.")
    members = parquet.read_table(folder / "members.parquet", columns=["plant", "ok"]).to_pylist()
    classes: dict[str, set[int]] = {}
    for fault in parquet.read_table(folder / "faults.parquet", columns=["plant", "part", "kind"]).to_pylist():
        classes.setdefault(fault_address(fault["part"], fault["kind"]), set()).add(fault["plant"])
    return sorted({member["plant"] for member in members if member["ok"]}), classes
