"""Run folders."""

import json
import shutil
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


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def replaying(path, column):
    return {"duration": 5, "exogenous": [{"target": "x", "source": {"kind": "file", "path": path, "column": column}}]}


def assert_refused(scenario, folder, why, **arguments):
    before = contents(folder)
    with pytest.raises(RunError, match=why) as refusal:
        export(scenario, folder, **arguments)
    assert (refusal.value.problem.code, contents(folder)) == ("would_overwrite", before)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("observed.csv", "mine"),
        ("truth.csv", ""),
        ("meta.json", "mine"),
        ("meta.json", "[]"),
        ("meta.json", '{"format": "mine", "files": ["observed.parquet"]}'),
    ],
)
def test_a_users_file_is_never_replaced(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert_refused(loop(duration=5), tmp_path, f"{name}, which is not from an earlier run")


def test_an_edited_table_is_neither_replaced_nor_removed(tmp_path):
    export(loop(duration=5), tmp_path)
    (tmp_path / "truth.csv").write_text("mine")
    assert_refused(loop(duration=5), tmp_path, "truth.csv, which has been changed")
    export(loop(duration=5), tmp_path, format="parquet")
    assert [path.read_text() for path in tmp_path.glob("*.csv")] == ["mine"]


def test_a_replayed_table_is_neither_replaced_nor_removed(tmp_path):
    export(loop(duration=5), tmp_path / "run")
    (tmp_path / "link.csv").symlink_to(tmp_path / "run" / "measured.csv")
    scenario = replaying(tmp_path / "link.csv", 2)
    assert_refused(scenario, tmp_path / "run", "measured.csv, which the scenario replays")
    export(scenario, tmp_path / "run", format="parquet")
    assert [path.name for path in tmp_path.glob("run/*.csv")] == ["measured.csv"]


def test_a_file_saved_during_the_run_is_kept(tmp_path):
    options = Options(progress=lambda done, total: (tmp_path / "truth.csv").write_text("mine"))
    with pytest.raises(RunError, match="would_overwrite"):
        export(loop(duration=5), tmp_path, options=options)
    assert contents(tmp_path) == {tmp_path / "truth.csv": b"mine"}


def test_a_released_run_is_replaced(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    files = export(loop(duration=5), tmp_path).files
    assert set(contents(tmp_path)) == set(files)


def test_only_the_stage_of_a_killed_run_is_cleared(tmp_path):
    for name in (".partial-killed_1/observed.csv", ".partial-my_notes/notes.txt"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("text")
    # A second run starts and ends while the first is under way, and must leave its stage alone.
    export(loop(duration=5), tmp_path, options=Options(progress=lambda *_: export(loop(duration=3), tmp_path)))
    assert [path.name for path in tmp_path.glob(".*")] == [".partial-my_notes"]
    assert json.loads((tmp_path / "meta.json").read_text())["duration_s"] == 5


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
