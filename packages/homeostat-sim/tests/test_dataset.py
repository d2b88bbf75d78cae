"""What a data set's tables hold."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest

from homeostat_sim import DatasetError, ScenarioError, held_out_plants, load, simulate, visibility, write_dataset
from homeostat_sim._dataset import onsets, parquet
from homeostat_sim._engine import engine
from support.plants import example, loop

INDEX = ["plant", "history", "lane", "time_s"]
FIXTURE = Path(__file__).parent / "fixtures" / "dataset-1"


@pytest.fixture
def make(tmp_path):
    def written(scenario, name="data", **options):
        result = write_dataset(scenario, tmp_path / name, workers=1, **options)
        assert not result.failures
        return {table: pd.read_parquet(path) for table, path in result.tables.items()}

    return written


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    scenario = example("family") | {"duration": "6d", "output": {"every": "5min"}}
    result = write_dataset(scenario, tmp_path_factory.mktemp("family"), plants=2, twins=True, workers=1)
    return scenario, {table: pd.read_parquet(path) for table, path in result.tables.items()}


def of(table, plant, history=0):
    return table[(table.plant == plant) & (table.history == history)]


def heated(duration="24h", every="3min", **top):
    return loop("temperature_loop", "TIC-101", duration, {"sensor": "thermocouple"}, dt=10, **top) | {
        "output": {"every": every}
    }


def rows_where(column):
    return np.flatnonzero(column).tolist()


@pytest.mark.slow
def test_each_member_is_the_run_that_the_simulator_gives(family):
    scenario, data = family
    assert len(data["faults"]) > 0
    for plant, history in [(0, 1), (1, 0)]:
        run = simulate(load(scenario, plant=plant, history=history))
        for prefix, expected in (("", run), ("twin_", run.twin())):
            for name in ("observed", "truth"):
                table = of(data[prefix + name], plant, history).set_index("time_s")
                pd.testing.assert_frame_equal(
                    table.filter(regex=r"^[A-Z][^:]*$"), getattr(expected, name), check_exact=True
                )
        shows = of(data["visibility"], plant, history)
        np.testing.assert_equal(shows.visible_s.to_numpy(), np.array([v.at for v in visibility(run)], float))
        assert of(data["draws"], plant, history).iloc[0, 2:].to_dict() == run.plant.draws
        assert of(data["events"], plant, history).time_s.tolist() == [event.time for event in run.events]


def test_tables_with_a_row_per_time_line_up(family):
    _, data = family
    assert data["observed"][INDEX].equals(data["observed"][INDEX].sort_values(INDEX))
    assert len(data["observed"]) == data["members"].rows.sum() == 4 * 6 * 288
    for name in ("truth", "labels", "severity", "twin_observed", "twin_truth"):
        assert data[name][INDEX].equals(data["observed"][INDEX])


def test_histories_share_a_kernel_and_columns_whatever_faults_they_draw(family):
    scenario, data = family
    plants = [load(scenario | {"duration": "10d"}, history=history) for history in range(6)]
    assert len({frozenset((fault.part, fault.kind) for fault in plant.faults) for plant in plants}) > 2
    assert len({plant._machine.program for plant in plants}) == 1
    faults = data["labels"].filter(regex="sensor_|valve_|fouling")
    assert list(faults.dtypes) == [bool] * 8
    assert faults.any(axis=1).equals(data["labels"].faulty)


def test_the_example_has_no_warnings(family):
    assert not load(example("family")).warnings
    # Cut to 6d, it never reaches the tasks that are due every 7d and 8d.
    for warnings in family[1]["members"].warnings:
        assert [text.partition(":")[0] for text in warnings] == [f"plan.maintenance[{i}].every" for i in (1, 2)]


def test_a_fault_at_8_h_is_labelled_from_row_160(make):
    fault = {"at": "8h", "until": "12h", "target": "TIC-101", "fault": "sensor_bias", "magnitude": 5, "id": "F1"}
    data = make(heated(interventions=[fault]), twins=True)
    labels = data["labels"]
    assert rows_where(labels["TT-101:sensor_bias"]) == rows_where(labels.faulty) == list(range(160, 240))
    assert rows_where(data["observed"]["TT-101"] != data["twin_observed"]["TT-101"])[0] == 160
    (row,) = data["faults"].itertuples()
    assert (row.id, row.part, row.magnitude, row.start_s, row.end_s) == ("F1", "TT-101", 5, 28800, 43200)
    assert row.visible_s == data["visibility"].visible_s.min() < 28800 + 1800
    assert rows_where(labels.visible) == list(range(round(row.visible_s / 180), 240))


def test_overlapping_faults_are_all_labelled(make):
    faults = [
        {"at": "1h", "until": "3h", "fault": "sensor_bias"},
        {"at": "2h", "until": "4h", "fault": "sensor_bias"},
        {"at": "121min", "fault": "valve_stuck"},  # between two rows
    ]
    repair = {"maintenance": [{"at": "5h", "task": "replace_valve", "target": "TIC-101"}]}
    data = make(heated("6h", interventions=[fault | {"target": "TIC-101"} for fault in faults], plan=repair))
    assert rows_where(data["labels"]["TT-101:sensor_bias"]) == list(range(20, 80))
    assert rows_where(data["labels"]["TV-101:valve_stuck"]) == list(range(41, 100))
    assert rows_where(data["labels"].faulty) == list(range(20, 100))
    assert data["faults"].end_s.tolist() == [3 * 3600, 4 * 3600, 5 * 3600]


def test_a_fault_that_shows_nowhere_is_labelled_but_never_visible(make):
    fault = {"at": "1h", "target": "TIC-101", "fault": "valve_leak", "magnitude": 1}
    data = make(heated("4h", interventions=[fault]))
    assert data["labels"].faulty.sum() == 60
    assert not data["labels"].visible.any()
    assert data["faults"][["visible_s", "visible_on", "end_s"]].isna().all(axis=None)


def test_regimes_are_labelled_from_the_start_of_their_transition(make):
    moves = [{"at": "1h", "to": "B", "over": "30min"}, {"at": "2h", "to": "A"}]
    regimes = {"A": {"TIC-101.sp": 70}, "B": {"TIC-101.sp": 75}}
    labels = make(heated("3h", regimes=regimes, plan={"production": moves}))["labels"]
    assert labels.regime[:20].isna().all()
    assert labels.regime[20:].tolist() == ["B"] * 20 + ["A"] * 20
    assert rows_where(labels.in_transition) == list(range(20, 30))


def test_each_lane_has_its_own_rows_and_labels(make):
    fault = {"at": "1h", "target": "TIC-101", "fault": "sensor_bias", "lanes": [1]}
    scenario = heated("2h", lanes=3, interventions=[fault])
    data, run = make(scenario), simulate(scenario)
    for lane, rows in data["observed"].groupby("lane"):
        np.testing.assert_array_equal(rows["TT-101"], run.lane(lane)["TT-101"])
    assert data["labels"].groupby("lane").faulty.sum().tolist() == [0, 20, 0]
    assert data["faults"].lane.tolist() == data["events"].lane.tolist() == [1]


def test_a_trip_keeps_all_rows_and_is_logged(make):
    then = [{"target": "TIC-101.mode", "value": "MAN"}, {"target": "TIC-101.man_out", "value": 0}]
    alarm = {"id": "TAH-1", "signal": "TT-101", "above": 85, "then": then}
    data = make(heated(alarms=[alarm], interventions=[{"at": "2h", "target": "TIC-101.sp", "value": 88}]))
    assert len(data["observed"]) == len(data["truth"]) == len(data["labels"]) == 480
    assert data["observed"]["TIC-101.out"].iloc[-1] == 0
    events = data["events"]
    assert events[events.kind == "alarm"].target.tolist() == ["TAH-1"]
    assert events[events.detail == "interlock"].target.tolist() == ["TIC-101.mode", "TIC-101.man_out"]


def test_an_unmeasured_disturbance_is_in_no_observed_table(family):
    _, data = family
    loops = [f"TIC-{number}.{name}" for number in (101, 201) for name in ("sp", "mode", "out")]
    historian = {*INDEX, *loops, "TT-101", "TT-201", "FT-201", "AT-201", "AT-201:new_sample"}
    assert set(data["observed"]) == set(data["twin_observed"]) == historian
    assert data["truth"]["TIC-101.inlet_temp"].std() > 0.5
    assert {*data["observed_graph"].cause, *data["observed_graph"].effect} <= historian


@pytest.mark.parametrize("signals", [None, ["TT-101", "TIC-101.out", "TIC-101.feed_temp"]])
def test_the_graphs_nodes_are_the_columns(make, signals):
    noise = [{"target": "TIC-101.feed_temp", "source": {"kind": "ou", "mean": 25, "std": 1, "tau": "1h"}}]
    data = make(heated("1h", exogenous=noise) | ({"output": {"signals": signals}} if signals else {}))
    nodes, graph = data["signals"], data["graph"]
    assert set(nodes.signal) == {*data["observed"], *data["truth"]} - set(INDEX) >= {*graph.cause, *graph.effect}
    assert set(nodes[nodes.observed].signal) == set(data["observed"]) - set(INDEX)
    assert not signals or set(nodes.signal) == set(signals)
    lags = data["observed_graph"].set_index(["cause", "effect"]).lag_s
    assert (lags["TIC-101.out", "TT-101"], lags["TT-101", "TIC-101.out"]) == (60 + 10, 0)  # dead time, and one step


@pytest.mark.parametrize(
    ("period", "delay", "every", "unit_period"),
    [(600, 300, 10, None), (605, 295, 10, None), (600, 0, 70, None), (100, 250, 240, None), (610, 100, 10, 40)],
)
def test_a_lab_result_is_the_value_at_its_sampling_time(make, period, delay, every, unit_period):
    lab = {"lab_period": period, "lab_delay": delay, "lab_noise": 0, "lab_span": [1.9, 2.5], "volume": 1}
    lab |= {"tau_mix": 60} | ({"period": unit_period} if unit_period else {})
    wave = [{"target": "TIC-101.ratio", "source": {"kind": "sine", "mean": 1.1, "amplitude": 0.1, "period": 777}}]
    scenario = loop("reactor", "TIC-101", "2h", lab, dt=10, exogenous=wave)
    data, every_step = make(scenario | {"output": {"every": every}}), simulate(scenario)
    sampled, new = data["labels"]["AT-101:sampled_s"], data["observed"]["AT-101:new_sample"]
    true = every_step["TIC-101.q_product"][(sampled[sampled >= 0] / 10).astype(int)]
    np.testing.assert_allclose(data["observed"]["AT-101"][sampled >= 0], true, atol=0.0015001)  # half a step
    assert new[1:].tolist() == (sampled.diff()[1:] > 0).tolist()
    assert new[0] == (delay == 0)
    # 1 m3 at 10 m3/h, and then the mixing time
    np.testing.assert_allclose(sampled - data["labels"]["AT-101:made_s"], 360 + 60, atol=1e-6)


def test_a_repeated_result_is_new_and_a_missing_one_is_not(make):
    out = {"maintenance": [{"at": "4h", "task": "remove_sensor", "target": "AT-101", "duration": "2h"}]}
    scenario = loop("reactor", "TIC-101", "12h", {"lab_noise": 0}, dt=10, plan=out, output={"every": "1h"})
    data = make(scenario)
    assert data["observed"]["AT-101"].nunique() == 1
    assert rows_where(data["observed"]["AT-101:new_sample"]) == [1, 9]
    assert rows_where(data["labels"]["AT-101:made_s"].isna()) == [4, 5]


@pytest.mark.slow
def test_one_call_opens_plants_that_differ_in_signals_and_draws(tmp_path):
    unit = {"id": "XC-1", "template": {"choice": ["flow_loop", "level_loop", "reactor"]}}
    source = {"choice": [{"kind": "constant", "value": {"uniform": [1, 2]}}, {"kind": "ar", "coef": 0.5, "std": 1}]}
    scenario = {
        "duration": 60,
        "init": "none",
        "units": [unit | {"mode": {"choice": ["AUTO", 0]}}],
        "exogenous": [{"target": "extra", "source": source}],
    }
    result = write_dataset(scenario, tmp_path, plants=8, workers=1)
    truth, draws = pd.read_parquet(tmp_path / "truth"), pd.read_parquet(result.tables["draws"])
    assert draws["units[XC-1].template"].nunique() == 3
    assert set(draws["units[XC-1].mode"]) == {"AUTO", "0.0"}
    assert 0 < draws.select_dtypes(float).iloc[:, 0].count() < 8
    for plant in range(8):
        expected = simulate(load(scenario, plant=plant)).truth
        rows = of(truth, plant).set_index("time_s").drop(columns=INDEX[:3])
        pd.testing.assert_frame_equal(rows[list(expected)], expected, check_exact=True)
        assert rows.drop(columns=list(expected)).isna().all(axis=None)
    for name in ("observed", "labels"):
        table = pyarrow.dataset.dataset(result.tables[name]).to_table()
        assert table.num_rows == 8 * 60
        assert any(column.startswith("AT-1:") for column in table.column_names)


def test_a_calendar_start_adds_timestamps(make):
    observed = make(heated("1h") | {"output": {"every": "30min", "start": "2026-03-01T08:00:00+01:00"}})["observed"]
    assert observed.time_s.tolist() == [0, 1800]
    assert observed.timestamp.tolist() == [pd.Timestamp("2026-03-01T07:00Z"), pd.Timestamp("2026-03-01T07:30Z")]


@pytest.mark.slow
def test_the_size_of_the_pieces_changes_nothing(make, family, monkeypatch):
    monkeypatch.setattr(engine, "_STREAMED_VALUES", 10_000)
    monkeypatch.setattr(onsets, "_VALUES_AT_ONCE", 7000)
    monkeypatch.setattr(parquet, "_ROW_GROUP_BYTES", 50_000)
    scenario, whole = family
    for name, table in make(scenario, plants=1, twins=True).items():
        pd.testing.assert_frame_equal(table, whole[name][whole[name].plant == 0], check_exact=True)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (
            {"duration": "200d", "interventions": [{"at": 9, "target": "FIC-101", "fault": "valve_stuck"}]},
            "limit",
            "rows",
        ),
        ({"duration": "20000d"}, "limit", "steps"),
        ({"custom": [{"id": "lane", "op": "clock"}]}, "bad_name", "key column"),
        ({"units": [{"id": "FIC-101", "template": "flow"}]}, "unknown_template", "flow"),
    ],
)
def test_what_cannot_be_a_data_set_is_refused_before_anything_is_written(tmp_path, change, code, words):
    with pytest.raises(ScenarioError, match=words) as caught:
        write_dataset(loop() | change, tmp_path / "data")
    assert [problem.code for problem in caught.value.errors] == [code]
    assert "--max" not in str(caught.value)
    assert not (tmp_path / "data").exists()


def test_a_member_too_large_to_send_from_a_cluster_is_refused(tmp_path):
    with pytest.raises(ScenarioError, match="sent from a cluster"):
        write_dataset(loop(duration="100d"), tmp_path, scheduler="unused://")


def test_a_stored_data_set_of_format_1_still_opens_and_has_todays_columns(tmp_path, make):
    old = shutil.copytree(FIXTURE, tmp_path / "old")
    manifest = json.loads((old / "manifest.json").read_bytes())
    stored = {name: pd.read_parquet(old / path) for name, path in manifest["tables"].items()}
    assert rows_where(stored["labels"]["TT-101:sensor_bias"]) == list(range(6, 12))

    today = make(manifest["scenario"], twins=True)
    assert json.loads((tmp_path / "data" / "manifest.json").read_bytes()).keys() >= manifest.keys()
    for name, table in stored.items():
        assert today[name].dtypes[list(table)].equals(table.dtypes)

    again = write_dataset(manifest["scenario"], old, twins=True)
    assert (again.written, again.resumed) == (1, 1)
    for name, table in stored.items():
        pd.testing.assert_frame_equal(pd.read_parquet(again.tables[name])[list(table)], table)


def test_severity_is_the_size_that_the_reading_shows(make):
    def fault(kind, at, magnitude, **more):
        return {"at": at, "target": "FT-1", "fault": kind, "magnitude": magnitude, **more}

    faults = [
        fault("sensor_bias", "10min", 3, over="20min", until="50min"),
        fault("sensor_bias", "20min", -1),
        fault("sensor_gain", "70min", 1.2, over="20min"),
        fault("sensor_gain", "80min", 0.8, over="20min", until="110min"),
    ]
    unit = {"id": "FIC-1", "template": "flow_loop", "sensor": "ideal"}
    data = make({"duration": "2h", "units": [unit], "interventions": faults, "output": {"every": "1min"}})
    bias, gain = (data["severity"][f"FT-1:sensor_{kind}"] for kind in ("bias", "gain"))
    assert bias[[9, 10, 15, 20, 40, 50]].tolist() == pytest.approx([0, 0, 0.75, 0.5, 2, -1])
    assert gain[[69, 80, 90, 105, 110]].tolist() == pytest.approx([1, 1.1, 1.2 * 0.9, 1.2 * 0.8, 1.2])
    np.testing.assert_allclose(data["observed"]["FT-1"], gain * data["truth"]["FIC-1.cv"] + bias, rtol=1e-9)


def with_faults(tmp_path, plants, faults):
    """A stored data set, with these members and these plants for each kind of fault."""
    folder = shutil.copytree(FIXTURE, tmp_path / "set")
    pd.DataFrame({"plant": range(plants + 1), "ok": [True] * plants + [False]}).to_parquet(folder / "members.parquet")
    rows = [(plant, "TT-1", kind) for kind, having in faults.items() for plant in having]
    pd.DataFrame(rows, columns=["plant", "part", "kind"]).to_parquet(folder / "faults.parquet")
    return folder


def test_held_out_plants_leave_every_fault_on_both_sides(tmp_path):
    faults = {"common": range(30), "rare": [3, 4], "rarer": [4, 20], "other": [7, 7, 8]}
    folder = with_faults(tmp_path, 30, faults)
    splits = [held_out_plants(folder, seed=seed) for seed in range(20)]
    for held in splits:
        assert len(held) == 6
        assert all(0 < len(set(having) & set(held)) < len(set(having)) for having in faults.values())
    assert held_out_plants(folder) == splits[0]
    assert len({tuple(held) for held in splits}) == 20
    assert max(map(max, splits)) < 30


@pytest.mark.parametrize(
    ("plants", "faults", "said"),
    [
        (1, {}, "fewer than two plants"),
        (9, {"rare": [2, 2]}, "only one plant has TT-1:rare"),
        (9, {"a": [0, 1], "b": [1, 2], "c": [0, 2]}, "no 2 of the 9 plants"),
    ],
)
def test_a_split_that_cannot_be_is_refused(tmp_path, plants, faults, said):
    with pytest.raises(DatasetError, match=said):
        held_out_plants(with_faults(tmp_path, plants, faults))
    with pytest.raises(DatasetError, match="holds no data set"):
        held_out_plants(tmp_path / "missing")
