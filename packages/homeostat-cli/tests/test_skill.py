"""`homeostat skill`, and every snippet in the skill."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import yaml

import homeostat_eval
from homeostat_cli.plugin import install
from homeostat_sim import Simulation
from support.drafts import homeostat

SKILL = install.skill_text()
FILE = Path(".claude/skills/homeostat/SKILL.md")
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", SKILL, re.M | re.S)
(SCENARIO, *TRAPS), COMMANDS = ([text for kind, text in BLOCKS if kind == wanted] for wanted in ("yaml", "sh"))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def diagnose(snippet, saved_by_another_tool=False):
    """The skill's scenario, with the snippet's sections in place of its own."""
    text = SCENARIO
    for section in re.findall(r"^(\w+):", snippet, re.M):
        text = re.sub(rf"^{section}:.*\n( .*\n)*", "", text, flags=re.M)
    text += snippet
    Path("s.yaml").write_text(yaml.safe_dump(yaml.safe_load(text)) if saved_by_another_tool else text)
    return homeostat("diagnose", "s.yaml")


def halves(trap):
    return re.fullmatch(r"# wrong\n(.*)# right\n(.*)", trap, re.S).groups()


def test_it_prints_a_short_skill_that_says_when_to_use_it():
    done = homeostat("skill")
    head = yaml.safe_load(done.stdout.split("---\n")[1])
    assert (done.stdout, head["name"]) == (SKILL, "homeostat")
    assert all(words in head["description"] for words in ("simulate a plant", "generate process", "repair a scenario"))
    assert len(SKILL.splitlines()) < 260
    assert len(BLOCKS) == 11  # each of which is run below
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_every_command_runs_on_its_scenario():
    Path("scenario.yaml").write_text(SCENARIO)
    for line in "".join(COMMANDS).splitlines():
        program, *args = shlex.split(line, comments=True)
        done = homeostat(*args)
        assert (program, done.exit_code) == ("homeostat", 0), done.output
        assert "warning:" not in done.output
    assert Path("data/observed.csv").exists()


@pytest.mark.slow
def test_its_five_steps_learn_a_plant_and_control_it():
    """The plant is not the skill's model: it has a true dead time, other numbers, and valves of another law."""
    model = {"time": "h", "ports": {"ul": 50, "uc": 50, "F": 10, "T0": 70, "C0": 2.1, "T_in": 70, "C_in": 2.1}}
    model["states"] = {"h": 1.5, "T1": 70, "C1": 2.1, "T2": 60, "C2": 1.15, "jacket": 50}
    model["signals"] = {"out": "10 * sqrt(ul / 50 * h / 1.5)", "r": "2.7 * exp(0.04 * (T2 - 60)) * C2"}
    model["rates"] = {
        "h": "(F - out) / 1.4",
        "T1": "F * (T0 - T1) / (1.4 * h)",
        "C1": "F * (C0 - C1) / (1.4 * h)",
        "jacket": "(uc - jacket) / 0.07",
        "T2": "out * (T_in - T2) / 3 + 7 * r - 1.3 * jacket / 50 * (T2 - 17)",
        "C2": "out * (C_in - C2) / 3 - r",
    }
    wanders = {"F": (10, 0.2), "T0": (70, 1), "C0": (2.1, 0.02)}
    sensors = {"LT-1": ("h", 0.005), "TT-1": ("T1", 0.05), "TT-2": ("T2", 0.05), "AT-2": ("C2", 0.004)}
    sensors |= {"FT-0": ("F", 0.02), "TT-0": ("T0", 0.05)}
    scenario = {"duration": "25h", "dt": "1min", "init": "none", "models": {"m": model}}
    scenario["units"] = [{"id": "U", "template": "m"}]
    scenario["custom"] = [{"id": f"late_{c}", "op": "delay", "delay": "7min", "inputs": {"u": f"U.{c}1"}} for c in "TC"]
    scenario["exogenous"] = [{"target": f"U.{c}_in", "from": f"late_{c}"} for c in "TC"] + [
        {"target": f"U.{port}", "source": {"kind": "ou", "tau": "2h", "mean": mean, "std": std}}
        for port, (mean, std) in wanders.items()
    ]
    scenario["instruments"] = [
        {"tag": tag, "measures": f"U.{name}", "sensor": "ideal", "span": [0, 100], "noise": noise}
        | ({"period": "5min", "delay": "5min"} if tag == "AT-2" else {})
        for tag, (name, noise) in sensors.items()
    ]
    plant, errors = Simulation(scenario, inputs=["U.ul", "U.uc"]), []

    def send(valves):
        plant.step(60, {"U.ul": valves["LV-1"], "U.uc": valves["TV-2"]})
        order, target = (1.15 + 0.04 * (-1) ** (max(plant.time - late, 0) // 10_800) for late in (0, 1800))
        errors.append(plant["U.C2"] - target)
        return {tag: plant[tag] for tag in sensors} | valves | {"order": order, "target": target}

    rows = [send({"LV-1": 50 + 8 * (-1) ** (i // 11), "TV-2": 50 + 8 * (-1) ** (i // 19)}) for i in range(80)]
    names = {"send": send, "rows": rows}
    exec("".join(text for kind, text in BLOCKS if kind == "python"), names)
    truth = {"area": 1.4, "V2": 3, "pipe1": 10 * 7 / 60, "uc_lag": 0.07}
    assert {name: names["model"].values[name] for name in truth} == pytest.approx(truth, rel=0.25)
    assert len(rows) == 1441
    assert np.median(np.abs(errors[360:])) < 0.005


def test_its_scenario_answers_no_task():
    Path("s.yaml").write_text(SCENARIO)
    assert not any(homeostat_eval.score(task, "s.yaml").success for task in homeostat_eval.load_tasks("all"))


@pytest.mark.parametrize(("trap", "code", "said"), [(0, 1, "params"), (1, 1, "LIC-7.sp"), (2, 3, "FAIL")])
def test_the_wrong_way_fails_and_the_right_way_holds(trap, code, said):
    wrong, right = map(diagnose, halves(TRAPS[trap]))
    assert (wrong.exit_code, right.exit_code) == (code, 0), wrong.output + right.output
    assert said in wrong.output


def test_a_bare_on_is_lost_once_another_tool_has_saved_it():
    for snippet, name in zip(halves(TRAPS[3]), ("true", "on"), strict=True):
        assert diagnose(snippet).exit_code == 0
        diagnose(snippet, saved_by_another_tool=True)
        assert list(yaml.load(Path("s.yaml").read_text(), yaml.BaseLoader)["regimes"]) == [name]


def test_install_keeps_edits_unless_forced():
    assert [homeostat("skill", "--install").exit_code for _ in range(2)] == [0, 0]
    assert FILE.read_text() == SKILL
    FILE.write_text(SKILL + "Mine.\n")
    refused = homeostat("skill", "--install")
    assert (refused.exit_code, FILE.read_text()) == (1, SKILL + "Mine.\n")
    assert "--force" in refused.stderr
    assert homeostat("skill", "--install", "--force").exit_code == 0
    assert FILE.read_text() == SKILL


def test_install_replaces_an_unedited_copy_from_an_older_release(monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(install, "skill_text", lambda: "An older skill.\n")
        homeostat("skill", "--install")
    FILE.write_bytes(b"An older skill.\r\n")  # as git checks it out on Windows
    assert homeostat("skill", "--install").exit_code == 0
    assert FILE.read_text() == SKILL


def test_install_says_when_it_cannot_write():
    Path(".claude").write_text("a file")
    done = homeostat("skill", "--install")
    assert (done.exit_code, Path(".claude").read_text()) == (1, "a file")
    assert "Cannot write" in done.stderr
