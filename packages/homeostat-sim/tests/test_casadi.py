"""CasADi's integrator, on the equations that `to_casadi` gives, follows the simulator."""

import casadi
import numpy as np
import pytest

from homeostat_sim import ScenarioError, simulate
from homeostat_sim.casadi import to_casadi

TANK = {
    "time": "min",
    "parameters": {"area": 2, "k": 0.8},
    "ports": {"feed": 0},
    "states": {"h": {"initial": 1, "min": 0, "max": "5 * area"}},
    "solves": {"out": {"zero": "out + out ** 3 - k * sqrt(h)", "between": [0, 9]}},
    "signals": {"spill": "0.5 * abs(h - 1.2) if h > 1.2 else 0"},
    "rates": {"h": "(feed - out - spill) / area"},
}
TANKS = {
    "duration": 600,
    "init": "none",
    "models": {"tank": TANK},
    "units": [{"id": "A", "template": "tank"}, {"id": "B", "template": "tank", "area": 3}],
    "exogenous": [
        {"target": "A.feed", "source": {"kind": "constant", "value": 1.5}},
        {"target": "B.feed", "from": "A.out"},
    ],
}


def test_two_wired_units_with_roots_and_a_condition():
    dae, run = to_casadi(TANKS, inputs=["A.feed"], parameters=["B.k"]), simulate(TANKS)
    assert (dae.states, dae.unknowns, dae.limits["B.h"]) == (("A.h", "B.h"), ("A.out", "B.out"), (0, 15))
    assert (dae.u0.tolist(), dae.p0.tolist()) == ([1.5], [0.8])
    integrator = casadi.integrator("f", "idas", dae, 0, [100, 599], {"reltol": 1e-10, "abstol": 1e-12})
    found = integrator(x0=dae.x0, z0=dae.z0, u=dae.u0, p=dae.p0)
    assert np.array(found["xf"]) == pytest.approx(np.array([run[name][[100, 599]] for name in dae.states]), 1e-6)
    spill = casadi.Function("spill", [dae["x"]], [dae.signal("A.spill")])
    assert float(spill(found["xf"][:, 1])) == pytest.approx(run["A.spill"][599], 1e-6)


def test_a_wave_brings_the_time_in():
    wave = {"target": "A.feed", "source": {"kind": "sine", "mean": 1, "amplitude": 1, "period": 400}}
    dae = to_casadi(TANKS | {"exogenous": [wave]})
    feed = casadi.Function("feed", [dae["t"]], [dae.signal("A.feed")])
    assert float(feed(100)) == pytest.approx(2, 1e-3)


def test_what_has_no_equation_is_refused_with_a_fix_that_works():
    noisy = TANKS | {"exogenous": [{"target": "A.feed", "source": {"kind": "ou", "mean": 1, "std": 0.1, "tau": 60}}]}
    with pytest.raises(ScenarioError, match=r"Add A\.feed to `inputs`"):
        to_casadi(noisy)
    assert to_casadi(noisy, inputs=["A.feed"])["u"].name() == "A.feed"
    with pytest.raises(ScenarioError, match=r"Did you mean `A\.feed`"):
        to_casadi(TANKS, inputs=["A.fed"])
    with pytest.raises(ScenarioError, match="is a jump"):
        to_casadi(TANKS | {"models": {"tank": TANK | {"jumps": {"dump": {"when": "h > 2", "set": {"h": 1}}}}}})
