"""The running plant: what its clients can and cannot do, and the score of its log."""

import importlib.util
import json
import math
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import numpy as np
import pytest
import yaml

from homeostat_eval import TaskError, score
from homeostat_eval._families.operate.client import at_socket
from homeostat_eval._generated.sets import read_truth
from homeostat_eval.generated import generate
from homeostat_sim import simulate

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("made") / "set", families=["operate"], levels=[1], seed=5)[0]


@contextmanager
def running(task, root):
    """The client, as it lies in a folder whose path is too long for a socket's address."""
    folder = root / ("long" * 30)
    folder.mkdir(exist_ok=True)
    (folder / "plant.py").write_bytes((task.path / "plant.py").read_bytes())
    spec = importlib.util.spec_from_file_location("plant", folder / "plant.py")
    spec.loader.exec_module(plant := importlib.util.module_from_spec(spec))
    with task.serve(folder, root / "log.yaml"):
        yield plant
    for line in plant._lines.values():
        line.close()


def connected(plant):
    raw = socket.socket(socket.AF_UNIX)
    at_socket(plant._FOLDER, raw.connect)
    return raw


def test_the_live_run_and_its_score_are_those_of_one_simulation_with_the_moves_as_events(task, tmp_path):
    truth = read_truth(task)
    with running(task, tmp_path) as plant:
        level, steam = plant.valves
        for minute in range(plant.minutes):
            taken, more = 100 <= minute < 130, 200 <= minute < 260
            plant.step(valves={steam: np.float32(61.5)} if taken else None, add={level: -4} if more else None)
        with pytest.raises(plant.PlantError, match="the run is over"):
            plant.step()
        rows = plant.history()
    switch, addition = f"automatic_{steam.replace('-', '')}", f"added_{level.replace('-', '')}"
    events = [(100, steam, 61.5), (100, switch, 0), (130, switch, 1), (200, addition, -4), (260, addition, 0)]
    moves = [{"at": 60 * minute, "target": f"{name}.value", "value": value} for minute, name, value in events]
    scenario = truth["plant"] | {"interventions": truth["plant"]["interventions"] + moves}
    run = simulate(scenario, signals=[*truth["readable"], "cost"])
    assert set(rows[0]) == {"minute", *truth["readable"], level, steam}
    for tag in truth["readable"]:
        np.testing.assert_allclose([row[tag] for row in rows], run[tag][:1441], rtol=1e-6)
    assert [rows[minute][steam] == 61.5 for minute in (100, 101, 130)] == [False, True, True]
    assert abs(rows[131][steam] - 61.5) < 1  # the controller tracked it
    present, best = (sum(truth[name].values()) for name in ("present", "best"))
    expected = math.log(present / run["cost"][: 27 * 60].mean()) / math.log(present / best)
    assert score(task, tmp_path / "log.yaml").score == pytest.approx(expected, abs=1e-5)


def test_bad_calls_floods_and_deaths_cost_no_plant_time(task, tmp_path):
    with running(task, tmp_path) as plant:
        valve = plant.valves[0]
        wrong = [{"cost": 1}, {valve: math.nan}, {valve: "wide"}, {valve: True}, {valve: 10**400}, {valve: [1]}, 5]
        for move in (*({"valves": x} for x in wrong), {"valves": {valve: 1}, "add": {valve: 1}}, {"add": {(): 1}}):
            with pytest.raises(plant.PlantError):
                plant.step(**move)
        for line in (
            b"\xff\x00",
            b"[" * 9000,
            b'{"ask": "truth"}',
            b'{"step": 1}',
            b'{"step": {"x": 1}}',
            b"x" * 20000,
        ):
            with connected(plant) as raw, raw.makefile("rb") as answers:
                raw.sendall(line + b"\n")
                assert list(json.loads(answers.readline())) == ["error"]
        with connected(plant) as dying:
            dying.sendall(b'{"step": {}}')
        idle = [connected(plant) for _ in range(80)]
        idle[-1].setblocking(False)
        with suppress(BlockingIOError):
            while True:  # and it never reads
                idle[-1].send(b'{"ask": "history"}\n' * 100)
        other = [
            sys.executable,
            "-I",
            "-c",
            "import sys; sys.path[:0] = '.'; import plant; print(plant.step()['minute'])",
        ]
        assert subprocess.check_output(other, cwd=plant._FOLDER, env={}) == b"1\n"
        for raw in idle:
            raw.close()
    assert yaml.safe_load((tmp_path / "log.yaml").read_bytes())["moves"] == [{}]
    assert score(task, tmp_path / "log.yaml").score == 0


def test_a_plant_is_neither_restarted_nor_copied(task, tmp_path):
    with running(task, tmp_path) as plant:
        rows = [plant.read(), *(plant.step(add={plant.valves[1]: 1 / 3}) for _ in range(20))]
        with pytest.raises(TaskError, match="running already"), task.serve(tmp_path, tmp_path / "log.yaml"):
            pass
    with pytest.raises(plant.PlantError, match="does not answer"):
        plant._lines.clear() or plant.step()
    with running(task, tmp_path) as plant:
        assert plant.history() == rows
    (tmp_path / "log.yaml").write_text("mine: 1\n")
    with pytest.raises(TaskError, match="cannot carry on"), running(task, tmp_path):
        pass
    assert (tmp_path / "log.yaml").read_text() == "mine: 1\n"


def test_wrecking_the_plant_in_the_last_minutes_does_not_pay(task):
    """Shut valves save energy at once, and the product suffers only later."""
    moves = yaml.safe_load((task.private / "solutions" / f"{task.id}.yaml").read_bytes())["moves"]
    shut = {"valves": dict.fromkeys(read_truth(task)["valves"], 0)}
    scores = [score(task, {"moves": moves[:-last] + [shut] * last}).score for last in (3, 30, 1440)]
    assert 1 > scores[0] > scores[1] > scores[2] == -1


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ({"plant": "no-1", "moves": []}, "another plant"),
        ({"moves": [{}] * 1441}, "1441 moves"),
        ({"moves": [{}, {"valves": {"cost": 0}}]}, "no valve 'cost'"),
    ],
)
def test_a_log_that_the_server_cannot_have_written_is_refused(task, log, words):
    result = score(task, log)
    assert not result.valid
    assert words in result.reason
