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
    assert len(BLOCKS) == 12  # each of which is run below
    assert not list(Path().iterdir())


def test_every_command_runs_on_its_scenario():
    Path("scenario.yaml").write_text(SCENARIO)
    for line in "".join(COMMANDS).splitlines():
        program, *args = shlex.split(line, comments=True)
        done = homeostat(*args)
        assert (program, done.exit_code) == ("homeostat", 0), done.output
        assert "warning:" not in done.output
    assert Path("data/observed.csv").exists()


@pytest.mark.slow
def test_its_six_steps_learn_a_plant_and_control_it():
    """The plant is not the skill's model: it has a true dead time, other numbers, and a valve of another law."""
    heater = {"time": "h", "ports": {"u": 50, "F": 10, "w": 0}, "states": {"T": 40}}
    heater["rates"] = {"T": "(F * (16 + w - T) + 240 * sqrt(u / 50)) / 3"}
    wanders = {"H.w": {"std": 0.4}, "H.F": {"mean": 10, "std": 0.3}}
    plant = Simulation(
        {
            "duration": "12h",
            "dt": "1min",
            "init": "none",
            "models": {"heater": heater},
            "units": [{"id": "H", "template": "heater"}],
            "custom": [
                {"id": "valve", "op": "constant", "value": 50},
                {"id": "late", "op": "delay", "delay": "7min", "inputs": {"u": "valve"}},
                {"id": "TT-1", "op": "white_noise", "std": 0.05, "inputs": {"u": "H.T"}},
            ],
            "exogenous": [
                {"target": "H.u", "from": "late"},
                *({"target": port, "source": {"kind": "ou", "tau": "3h", **keys}} for port, keys in wanders.items()),
            ],
        },
        inputs=["valve.value"],
    )

    def send(valves):
        plant.step(60, {"valve.value": float(valves["TV-1"])})
        return {"TT-1": plant["TT-1"], "FT-1": plant["H.F"], "target": 42, **valves}

    names = {"send": send, "rows": [send({"TV-1": 50 + 6 * (-1) ** (minute // 25)}) for minute in range(150)]}
    exec("".join(text for kind, text in BLOCKS if kind == "python"), names)
    values = names["fit"].values  # lags in series can stand in for each other, so only their sum is known
    assert 2 * values["P.lag"] + values["P.V"] / 10 == pytest.approx(7 / 60 + 3 / 10, rel=0.3)
    assert names["found"].innovations["TT-1"].rms == pytest.approx(1, abs=0.3)
    assert names["trial"].signals["P.u"][-60:].std() < 3
    assert np.mean([abs(row["TT-1"] - 42) for row in names["rows"][-240:]]) < 0.3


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
