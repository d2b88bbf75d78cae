"""Generated sets, and the families: fair, graded steadily, and safe from an untrusted answer."""

import json
import shutil
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pytest
import yaml

from homeostat_eval import TaskError, audit, load_tasks, score
from homeostat_eval._families.control.eastman import draw_eastman
from homeostat_eval._generated.registry import BUILT_IN, _registered, find_family
from homeostat_eval._generated.sets import read_truth
from homeostat_eval.generated import Family, Grade, Instance, Rejected, generate, run_answer
from homeostat_sim import RunError, load, simulate
from homeostat_sim.reading import Document

pytestmark = pytest.mark.slow

SEED = 31415926535897932384
each_family = pytest.mark.parametrize("family", BUILT_IN)


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    return {task.family: task for task in generate(tmp_path_factory.mktemp("made") / "set", levels=[1], seed=SEED)}


def solution(task, **more):
    """The reference answer, with further entries in some sections."""
    found = yaml.safe_load((task.private / "solutions" / f"{task.id}.yaml").read_bytes())
    return found | {name: [*found.get(name, []), *entries] for name, entries in more.items()}


@each_family
def test_a_task_is_sound(tasks, family):
    trials = list(audit(tasks[family], tasks[family].private))
    assert [trial for trial in trials if not trial.ok] == []
    assert {trial.group for trial in trials} == {"prompt", "reference", "correct", "wrong"}


@each_family
@pytest.mark.parametrize("level", [2, 3, 4])
def test_every_level_gives_a_task_that_its_reference_solves(family, level):
    """Without `generate`, which would add only files and a second grading."""
    for seed in range(20):
        with suppress(Rejected):
            made = find_family(family).draw(level, np.random.default_rng(seed))
            break
    truth = json.loads(json.dumps(made.truth, allow_nan=False))
    assert find_family(family).grade(truth, Document.read(made.solution)).score >= 0.9
    assert "Reference().topic(" in made.request


def test_shutting_the_purge_before_the_last_hour_does_not_pay():
    made = draw_eastman(np.random.default_rng(0))
    (purge,) = (wire for wire in made.solution["exogenous"] if wire["target"] == "XMV-6")
    late = {"id": "late", "op": "formula", "formula": "0 if 79200 <= t and t < 86400 else u"}
    made.solution["custom"] += [{"id": "now", "op": "clock"}, late | {"inputs": {"u": purge["from"], "t": "now"}}]
    purge["from"] = "late"
    assert find_family("control").grade(made.truth, Document.read(made.solution)).score < 1


def test_the_present_controllers_take_the_valves_back_and_pay_for_what_was_left(tasks):
    task = tasks["control"]
    valves, answer = read_truth(task)["valves"], solution(task)

    def shut(first, last):
        text = json.dumps(answer)
        for valve in valves:
            text = text.replace(f'"id": "{valve}"', f'"id": "own_{valve[:2]}"')
        late = {"op": "formula", "formula": f"0 if {60 * first} <= t and t < {60 * last} else u"}
        more = [{"id": v, **late, "inputs": {"u": f"own_{v[:2]}", "t": "now"}} for v in valves]
        whole = json.loads(text)
        return score(task, whole | {"custom": [*whole["custom"], {"id": "now", "op": "clock"}, *more]}).score

    assert shut(1437, 1440) < 1
    assert shut(1441, 9999) == pytest.approx(1, abs=1e-4)


def test_a_task_depends_on_its_seed_and_not_on_its_neighbours(tasks, tmp_path):
    same, second = generate(tmp_path / "a", families=["twin"], levels=[1], count=2, seed=SEED)
    (other,) = generate(tmp_path / "b", families=["twin"], levels=[1], seed=SEED + 1)
    assert same.hash == tasks["twin"].hash
    assert len({same.hash, second.hash, other.hash}) == 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"families": ["twins"]}, "Did you mean `twin`"),
        ({"levels": [5]}, "has no level 5"),
        ({"count": 0}, "from 1 to 999"),
        ({"seed": -1}, "0 or more"),
    ],
)
def test_a_bad_wish_is_refused_and_leaves_nothing(tmp_path, arguments, words):
    with pytest.raises(TaskError, match=words):
        generate(tmp_path / "set", **arguments)
    assert not list(tmp_path.iterdir())


@each_family
def test_scores_fall_steadily_as_the_reference_is_spoilt(tasks, family):
    task = tasks[family]
    answers = (find_family(family).spoil(read_truth(task), solution(task), x) for x in np.linspace(0, 1, 9))
    scores = [score(task, json.loads(json.dumps(answer))).score for answer in answers]
    assert all(later <= earlier + 0.005 for earlier, later in pairwise(scores))
    assert scores[0] >= 0.9
    assert scores[-1] < 0.5
    assert len({round(x, 2) for x in scores}) >= 4


def test_a_fault_scores_by_its_curve_however_it_is_spelt(tasks):
    task = tasks["diagnose"]
    truth, tag = read_truth(task), read_truth(task)["tags"][0]
    name = next(name for name in truth["conditions"] if name.startswith("capacity"))
    truth["faults"] = [[["parameter", name, -0.1, 10, 0, None]], [["offset", tag, 0.5, 20, 0, 30]]]

    def graded(*entries):
        return find_family("diagnose").grade(truth, Document.read({"interventions": list(entries)})).score

    valve, bias = {"at": "10h", "target": f"plant.{name}"}, {"target": tag, "fault": "sensor_bias", "until": "30h"}
    whole = bias | {"at": "20h", "magnitude": 0.5}
    halves = [bias | {"at": 72000, "magnitude": 0.25}] * 2
    for change in ({"value": 0.9}, {"action": "scale", "value": 0.9}, {"action": "shift", "value": -0.1}):
        assert graded(valve | change, whole) == graded(*halves, valve | change) == 1
    # F1 in closed form: one of two found; and an overlap of 0.55, which is half-way to full credit.
    assert graded(whole) == pytest.approx(2 / 3)
    assert graded(whole, valve | {"value": 0.945}) == pytest.approx(0.75)


def test_a_twin_scores_the_same_under_other_names(tasks):
    task = tasks["twin"]
    renamed = json.loads(json.dumps(solution(task)).replace("plant", "mine").replace('"process"', '"guess"'))
    assert score(task, renamed).score == score(task, solution(task)).score


def test_a_twin_scores_by_the_logarithm_of_its_error(tasks):
    task = tasks["twin"]
    outputs, answer = read_truth(task)["outputs"], solution(task)
    for wire in (wire for wire in answer["exogenous"] if wire["target"] in outputs):
        half_way = (outputs[wire["target"]]["linear"] * outputs[wire["target"]]["best"]) ** 0.5
        off = {
            "id": f"off_{wire['target'].replace('-', '')}",
            "op": "formula",
            "formula": f"x + {half_way}",
            "inputs": {"x": wire["from"]},
        }
        answer.setdefault("custom", []).append(off)
        wire["from"] = off["id"]
    assert score(task, answer).score == pytest.approx(0.5, abs=0.04)


def test_the_given_files_run_as_the_request_says(tasks):
    assert np.isfinite(simulate(tasks["twin"].path / "start.yaml")["FT-100"]).all()
    assert simulate(tasks["diagnose"].path / "plant.yaml").plant.duration == 48 * 3600


@each_family
@pytest.mark.parametrize("text", ["", "units: [", "- 1", "\x00\x01", "a: &a [*a]", "a: !!python/name:os.system"])
def test_a_malformed_answer_scores_0_with_a_reason(tasks, family, text, tmp_path):
    (tmp_path / "answer.yaml").write_text(text)
    result = score(tasks[family], tmp_path / "answer.yaml")
    assert (result.score, result.valid) == (0, False)
    assert result.reason


@each_family
def test_a_section_of_the_wrong_shape_is_never_taken_for_a_failure_of_ours(tasks, family):
    for section in ("units", "custom", "exogenous", "interventions", "models"):
        for value in (5, [None], [[1]], {"a": 1}, [{"id": [1], "target": {"a": 1}}]):
            assert score(tasks[family], {section: value}).score == 0


@pytest.mark.parametrize("family", ["brief", "twin", "control"])
def test_an_answer_can_read_no_file_and_fill_no_memory(tasks, family):
    task = tasks[family]
    source = {"kind": "file", "path": str(task.private / "truth" / f"{task.id}.json"), "column": "x"}
    peek = score(task, solution(task, exogenous=[{"target": "peek", "source": source}]))
    huge = score(task, solution(task, custom=[{"id": f"d{i}", "op": "delay", "delay": "3000d"} for i in range(50)]))
    assert peek.score == huge.score == 0
    assert "outside" in peek.reason
    assert "past the limit" in huge.reason


def test_an_endless_answer_is_stopped(tasks):
    endless = score(tasks["twin"], solution(tasks["twin"]) | {"dt": "1ms"})
    assert (endless.score, endless.not_run) == (0, "it needs 86,400,000 steps, past the limit of 5,000,000")
    spins = {"states": {"x": 1, "y": 0}, "rates": {"x": "300 * y", "y": "-300 * x"}}
    plant = load({"duration": "30d", "init": "none", "models": {"m": spins}, "units": [{"id": "u", "template": "m"}]})
    with pytest.raises(RunError, match="still running"):
        run_answer(plant, ["u.x"], seconds=0.2)


@pytest.mark.parametrize(
    ("section", "entry", "words"),
    [
        ("custom", {"id": "spy", "op": "lag", "inputs": {"u": "plant.T30"}}, "no signal"),
        ("custom", {"id": "spy", "op": "lag", "inputs": {"u": "feed_FT100"}}, "no signal"),
        ("custom", {"id": "cost_off_spec", "op": "constant"}, "already taken"),
        ("exogenous", {"target": "plant.FT100", "from": "FT-100"}, "belongs to the plant"),
        ("exogenous", {"target": "target_T.u", "from": "FT-100"}, "belongs to the plant"),
    ],
)
def test_a_controller_sees_only_readings_and_moves_only_valves(tasks, section, entry, words):
    result = score(tasks["control"], solution(tasks["control"], **{section: [entry]}))
    assert result.score == 0
    assert words in result.reason


def test_a_damaged_set_leaves_its_task_unscored(tasks, tmp_path):
    shutil.copytree(tasks["twin"].private.parent, tmp_path / "set")
    (tmp_path / "set/private/truth/twin-1-001.json").write_text("{}")
    (tmp_path / "set/public/brief-1-001/seed.txt").write_text(str(SEED))
    copies = {task.family: task for task in load_tasks(folder=tmp_path / "set")}
    result = score(copies["twin"], solution(tasks["twin"]))
    assert result.score is None
    assert "was changed" in result.unscored
    assert [trial.name for trial in audit(copies["brief"], tmp_path) if not trial.ok] == ["public files", "secret seed"]


class Faulty(Family):
    name = "faulty"
    levels = (1,)

    def __init__(self, file="a.txt"):
        self.file = file

    def draw(self, level, rng):
        return Instance("title", "request", {self.file: "theirs"}, {}, {"right": 1})

    def grade(self, truth, answer):
        return Grade(1 if "right" in answer.data else np.nan, "reason")


@pytest.mark.parametrize("file", ["../../../../mine.txt", "{}/mine.txt", "request.md"])
def test_a_family_writes_only_in_its_tasks_folder(tmp_path, monkeypatch, file):
    monkeypatch.setitem(_registered, "faulty", Faulty(file.format(tmp_path)))
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(TaskError, match="cannot have the file"):
        generate(tmp_path / "set", families=["faulty"])
    assert (tmp_path / "mine.txt").read_text() == "mine"


def test_a_grade_that_is_no_number_leaves_the_task_unscored(tmp_path, monkeypatch):
    monkeypatch.setitem(_registered, "faulty", Faulty())
    (task,) = generate(tmp_path / "set", families=["faulty"])
    assert score(task, {"wrong": 1}).score is None
