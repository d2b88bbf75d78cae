"""Run folders."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from homeostat_sim import Options, RunError, export, load, simulate
from support.plants import driven, loop

STORED = Path(__file__).parent / "fixtures" / "run-1"
NOISY = {"sensor": "magnetic_flowmeter"}


def read(path):
    if path.suffix == ".parquet":
        table = pd.read_parquet(path)
        return table.set_index(table.columns[0])
    return pd.read_csv(path, index_col=0)


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize(("lanes", "duration"), [(1, "20h"), (34, 20)])
def test_tables_hold_exactly_what_simulate_gives(tmp_path, format, lanes, duration):
    plan = {"maintenance": [{"at": 5, "task": "remove_sensor", "target": "FIC-101", "duration": 5}]}
    scenario = loop(duration=duration, unit=NOISY, lanes=lanes, plan=plan)
    export(scenario, tmp_path, format=format)
    run = simulate(scenario).lane(lanes - 1)
    for table in ("observed", "measured", "truth"):
        name = f"{table}.lane{lanes - 1}.{format}" if lanes > 1 else f"{table}.{format}"
        pd.testing.assert_frame_equal(read(tmp_path / name), getattr(run, table), check_exact=True)


@pytest.mark.parametrize(
    ("start", "every", "second"),
    [
        ("2026-03-01", 60, "2026-03-01T00:01:00"),
        ("2026-03-01 06:00+02:00", 60, "2026-03-01T04:01:00Z"),
        ("2026-03-01T06:00", 0.5, "2026-03-01T06:00:00.500000"),
    ],
)
def test_calendar_time(tmp_path, start, every, second):
    scenario = loop(duration=120, dt=0.5, output={"start": start, "every": every})
    export(scenario, tmp_path)
    assert read(tmp_path / "observed.csv").index[1] == second
    export(scenario, tmp_path, format="parquet")
    assert read(tmp_path / "observed.parquet").index[1] == simulate(scenario).observed.index[1] == pd.Timestamp(second)


def test_output_signals_choose_the_columns_and_the_graph(tmp_path):
    export(loop(output={"signals": ["FT-*1", "FIC-101.cv"]}), tmp_path)
    graph = json.loads((tmp_path / "meta.json").read_text())["graph"]
    assert graph["nodes"] == ["FT-101", "FIC-101.cv"]
    assert [(edge["cause"], edge["lag"]) for edge in graph["edges"]] == [("FIC-101.cv", 0), ("FT-101", 2)]
    assert list(read(tmp_path / "truth.csv")) == ["FIC-101.cv"]


def test_a_new_run_replaces_the_old_one_and_spares_other_files(tmp_path):
    (tmp_path / "notes.csv").write_text("mine")
    export(loop(duration=5, lanes=2), tmp_path)
    export(loop(duration=5), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        "notes.csv",
        "meta.json",
        "observed.csv",
        "measured.csv",
        "truth.csv",
    }


def test_a_run_that_fails_or_is_interrupted_leaves_things_as_they_were(tmp_path):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    export(loop(duration=5), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(RunError):
        export(driven("formula", formula="log(1 - u)", step_at=30), tmp_path)
    with pytest.raises(KeyboardInterrupt):
        export(loop(duration="2d"), tmp_path / "new" / "folder", format="parquet", options=Options(progress=interrupt))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_stored_run_is_reproduced_from_its_meta_json(tmp_path):
    stored = json.loads((STORED / "meta.json").read_text())
    recipe = stored["reproduce"]
    export(load(recipe["scenario"], plant=recipe["plant"], history=recipe["history"]), tmp_path)
    meta = json.loads((tmp_path / "meta.json").read_text())
    assert meta.keys() >= stored.keys()
    assert (meta["format"], meta["signals"], meta["events"]) == (stored["format"], stored["signals"], stored["events"])
    for name in stored["files"]:
        np.testing.assert_allclose(read(tmp_path / name), read(STORED / name), rtol=1e-9)
