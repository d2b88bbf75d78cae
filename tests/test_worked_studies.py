"""The studies in the manual run, print what it says, and show what it claims."""

import re
from pathlib import Path

import numpy as np
import pytest

from support.pages import blocks

PAGE = "docs/sim/control.md"
pytestmark = pytest.mark.slow


@pytest.fixture
def study(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("tanks.yaml").write_text(blocks(PAGE, "yaml")[-1])

    def run(number):
        names = {}
        exec(blocks(PAGE, "python")[number], names)
        printed, shown = (
            re.split(r"(\d+\.?\d*)", text) for text in (capsys.readouterr().out, blocks(PAGE, "text")[number])
        )
        assert printed[::2] == shown[::2]
        assert [*map(float, printed[1::2])] == pytest.approx([*map(float, shown[1::2])], rel=0.05)
        return names

    return run


def test_the_predictive_controller_beats_the_best_pi_loops(study):
    names = study(0)
    assert names["mpc_error"] < 0.8 * np.nanmin(names["errors"])
    assert (names["plant"]["T.h1"], names["plant"]["T.h2"]) == pytest.approx((13, 13), abs=0.01)


def test_the_fit_finds_the_plant_and_the_sweep_a_tuning_near_the_textbooks(study):
    names = study(1)
    for address, truth in {"G.K": 0.8, "G.tau": 120, "G.theta": 47}.items():
        low, high = names["fit"].intervals[address]
        assert 0.85 * truth < low < truth < high < 1.15 * truth
    simc = (120 / (0.8 * 2 * 47), 120)
    assert (names["best"]["C.Kc"], names["best"]["C.Ti"]) == pytest.approx(simc, rel=0.25)


def test_the_policy_learns_to_hold_the_reactor(study):
    kelvins_off = study(2)["kelvins_off"]
    assert kelvins_off[-1] < 0.5 < 10 < kelvins_off[0]
