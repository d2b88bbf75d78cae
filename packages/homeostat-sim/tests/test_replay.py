"""The `file` source on exports as plants write them: CSV files of each kind, Parquet files and DataFrames."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from homeostat_sim import ScenarioError, export, load, simulate, write_dataset
from homeostat_sim._historian import record

EXPORTS = Path(__file__).parent / "fixtures" / "replay"


def plant(path, duration=3, dt=1, **keys):
    source = {"kind": "file", "path": path, "column": "T"} | keys
    return {"duration": duration, "dt": dt, "exogenous": [{"target": "x", "source": source}]}


@pytest.mark.parametrize(
    ("name", "values", "warning"),
    [
        ("hmi-log-marker", [61.5, 62.5, 63, 63.5, 64.5], None),
        ("hold", [50] * 20 + [60] * 20, None),
        ("long-annotated", [1.5, 2.5], None),
        ("long-entity", [51.5, 52.5, 53.5], "1 'unavailable'"),
        ("no-header", [291.2, 291.4, 291.9], "read as seconds"),
        ("no-time-column", [2.1, 2.3, 2.6], None),
        ("repeated-hour", [70, 71, 72, 73, 74, 75], None),
        ("row-names", [18.2, 18.4, 18.7], "read as the row's name"),
        ("step-at-one-time", [35, 35, 35], "the later is used"),
    ],
)
def test_each_kind_of_export(name, values, warning):
    run = simulate(EXPORTS / f"{name}.yaml")
    assert run[run.signals[0]].tolist() == values
    reasons = [each.reason for each in run.warnings if each.code == "history"]
    assert any(warning in reason for reason in reasons) if warning else not reasons


@pytest.mark.parametrize(
    ("name", "column", "fix"),
    [
        ("hmi-log-marker", "VarValue", "one of 'Tank_Temp', '$RT_OFF$'"),
        ("long-annotated", "flw", "Did you mean 'flow'"),
        ("long-entity", "state", "one of 'sensor.boiler_flow', 'sensor.boiler_return'"),
        ("no-header", 3, "`time` to one of '1', '2', or set `sample_period`"),
        ("no-time-column", "Pressure", "`sample_period`"),
        ("repeated-hour", "value", "`time_zone`"),
    ],
)
def test_without_its_key_an_export_is_refused_with_the_key_as_the_fix(name, column, fix):
    with pytest.raises(ScenarioError) as error:
        load(plant(EXPORTS / f"{name}.csv", column=column))
    assert fix in error.value.errors[0].fix


def test_a_held_value_changes_on_its_own_row_despite_rounding(tmp_path):
    (tmp_path / "a.csv").write_text("time_s,T\n" + "".join(f"{100 + row / 10},{row}\n" for row in range(50)))
    assert simulate(plant(tmp_path / "a.csv", 5, 0.1, interpolation="hold"))["x"].tolist() == list(range(50))


def test_where_takes_one_value_or_several(tmp_path):
    (tmp_path / "a.csv").write_text("time_s,Tag,Skid,Value\n0,old,1,5\n0,old,2,9\n1,new,1,6\n2,new,1,7\n2,other,1,0\n")
    keys = {"column": "Value", "where": {"tag": ["old", "new"], "Skid": 1}}
    assert simulate(plant(tmp_path / "a.csv", **keys))["x"].tolist() == [5, 6, 7]


@pytest.mark.parametrize(("zone", "fix"), [("Berlin", "`Europe/Berlin`"), ("+01:00", "such as"), ("../x", "such as")])
def test_an_unknown_time_zone_is_refused(zone, fix):
    with pytest.raises(ScenarioError, match=fix):
        load(plant(EXPORTS / "repeated-hour.csv", column="value", time_zone=zone))


def test_a_file_is_read_once_for_all_its_tags_and_never_served_stale(tmp_path, monkeypatch):
    path, parsed, parse = tmp_path / "a.csv", [], record.CsvTable
    monkeypatch.setattr(record, "CsvTable", lambda *given: parsed.append(given) or parse(*given))
    sources = [{"target": name, "source": {"kind": "file", "path": path, "column": name}} for name in "abc"]
    for value in (71, 72):
        path.write_text(f"time_s,a,b,c\n0,1,2,{value}\n")
        os.utime(path, (0, 0))  # as `cp -p` or an archive would leave it
        assert [simulate({"duration": 1, "exogenous": sources})["c"][0] for _ in range(2)] == [value] * 2
    assert len(parsed) == 2


START = datetime(2024, 10, 27, 0, 59, 59, tzinfo=UTC)
INSTANTS = pd.DatetimeIndex([START + timedelta(seconds=second) for second in range(3)])
VALUES = [1.234, np.nan, 3.234]
FRAMES = {
    "an index of times": (pd.DataFrame({"T": VALUES}, INSTANTS.tz_convert(None)), {}),
    "zoned times across a clock change": (pd.DataFrame({"T": VALUES}, INSTANTS.tz_convert("Europe/Berlin")), {}),
    "local times across a clock change": (
        pd.DataFrame({"When": INSTANTS.tz_convert(ZoneInfo("Europe/Berlin")).tz_localize(None), "T": VALUES}),
        {"time_zone": "europe/berlin"},
    ),
    "durations": (pd.DataFrame({"T": VALUES}, pd.to_timedelta([0, 1, 2], "s").rename("Time (min)")), {}),
    "seconds in a named index": (pd.DataFrame({"T": VALUES}, pd.Index([5, 6, 7], name="time_s")), {}),
    "times as text": (pd.DataFrame({"Time": [f"31.01.2024 08:00:0{i}" for i in range(3)], "T": VALUES}), {}),
    "no times": (pd.DataFrame({"T": pd.array([1.234, None, 3.234], "Float64")}), {"sample_period": 1}),
    "a row for each tag": (
        pd.DataFrame({"time_s": [0, 0, 2, 2], "Tag": pd.Categorical([*"TUTU"]), "Value": [1.234, 9, 3.234, 9]}),
        {},
    ),
    "numbered tags": (
        pd.DataFrame({"time_s": [0, 0, 2, 2], "id": [7, 8, 7, 8], "T": [1.234, 9, 3.234, 9]}),
        {"where": {"id": 7}},
    ),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_data_frame_and_its_parquet_file(tmp_path, name):
    frame, keys = FRAMES[name]
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet"):
        np.testing.assert_allclose(simulate(plant(source, **keys))["x"], [1.234, 2.234, 3.234], rtol=1e-15)


def test_numbers_among_words_and_booleans_in_a_data_frame():
    frame = pd.DataFrame({"time_s": [0, 1, 2], "T": [1.234, "Bad", 3.234], "on": [True, False, True]})
    np.testing.assert_allclose(simulate(plant(frame))["x"], [1.234, 2.234, 3.234], rtol=1e-15)
    assert simulate(plant(frame, column="on"))["x"].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"T": [1, 2]}), "set `sample_period`"),
        (pd.DataFrame({"time_s": [], "T": []}), "no rows"),
        (pd.DataFrame(index=[1, 2]), "no column 'T'"),
        (pd.DataFrame({"T": [1, 2, 3]}, pd.to_datetime(["2024-01-01", None, "2024-01-03"])), "line 2: .* no time"),
    ],
)
def test_a_data_frame_that_cannot_be_replayed(frame, message):
    with pytest.raises(ScenarioError, match=f"(?i){message}"):
        load(plant(frame))


def test_a_damaged_parquet_file_is_refused(tmp_path):
    (tmp_path / "a.parquet").write_bytes(FRAMES["durations"][0].to_parquet()[:-20])
    with pytest.raises(ScenarioError, match="not a valid Parquet file"):
        load(plant(tmp_path / "a.parquet"))


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_run_replays_exactly(tmp_path, format):
    wander = {"duration": 500, "exogenous": [{"target": "T", "source": {"kind": "ou", "std": 1, "tau": 20}}]}
    export(wander, tmp_path, format=format)
    assert simulate(plant(tmp_path / f"truth.{format}", 500))["x"].tolist() == simulate(wander)["T"].tolist()


@pytest.mark.slow
def test_a_data_frame_is_copied_and_known_by_its_content(tmp_path):
    frame = pd.DataFrame({"time_s": [0, 2], "T": [1.0, 3.0]})
    before = load(plant(frame))
    write_dataset(plant(frame), tmp_path / "data", plants=2, workers=2)
    assert pd.read_parquet(tmp_path / "data" / "truth").x.tolist() == [1, 2, 3] * 2
    frame.loc[1, "T"] = 5.0
    assert (simulate(before)["x"][1], simulate(plant(frame))["x"][1]) == (2, 3)
    export(plant(frame), tmp_path / "run")
    assert "<DataFrame " in json.dumps(json.loads((tmp_path / "run" / "meta.json").read_text())["reproduce"])
    with pytest.raises(RuntimeError, match="differs in `exogenous`"):
        write_dataset(plant(frame), tmp_path / "data", plants=3)


def test_a_series_replays_as_a_frame_does_and_periods_are_times():
    pd = pytest.importorskip("pandas")
    flow = pd.Series([1, 2, 4], pd.period_range("2024-01-31", periods=3, freq="min"), name="FT-101")
    source = {"kind": "file", "path": flow, "column": "FT-101"}
    run = simulate({"duration": "150s", "dt": "30s", "exogenous": [{"target": "u", "source": source}]})
    assert run["u"].tolist() == [1, 1.5, 2, 3, 4]


@pytest.mark.parametrize("interpolation", ["linear", "hold"])
def test_a_record_that_is_faster_than_the_steps_gives_its_mean(interpolation):
    pump = pd.DataFrame({"time_s": np.arange(601), "T": 60.0 * (np.arange(601) % 60 < 10)})
    assert simulate(plant(pump, 600, 60, interpolation=interpolation))["x"] == pytest.approx([10] * 10)


def test_a_short_pulse_across_two_steps_keeps_its_area_and_slow_rows_are_sampled():
    pulse = pd.DataFrame({"time_s": [0, 55, 65, 150, 300], "T": [0, 12, 0, 7, 7]})
    assert simulate(plant(pulse, 300, 60, interpolation="hold"))["x"] == pytest.approx([1, 1, 0, 7, 7])
