"""The integrators, the root finder and arrays."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from homeostat_sim import RunError, simulate
from homeostat_sim._solver.tableaus import DORMAND_PRINCE, ESDIRK5
from support.plants import both_back_ends, single


def random_system(rng):
    """A damped network with speeds up to 10,000 times apart. Each rate reads two other states, one through a kink."""
    n = int(rng.integers(3, 8))
    speeds, first = 10 ** rng.uniform(-1.5, rng.choice([0, 2.5]), n), rng.uniform(-2, 2, n)
    reads = [rng.choice([j for j in range(n) if j != i], 2, replace=False) for i in range(n)]
    forms = ["tanh({})", "sin({})", "abs({})", "max({}, 0.1)"]
    rates = [
        f"{speeds[i]:.4g} * ({rng.uniform(-1, 1):.3f} - x{i} + {rng.uniform(-0.5, 0.5):.3f} * x{a}"
        f" + {rng.uniform(-0.45, 0.45):.3f} * {rng.choice(forms).format(f'x{b}')})"
        for i, (a, b) in enumerate(reads)
    ]
    return first.round(3).tolist(), rates, reads


def cut_into_units(first, rates, reads, owner, rng):
    """Some wires run through an operator, and back through another."""
    models, wires, custom = {}, [], []
    for unit in sorted(set(owner)):
        own = [i for i, each in enumerate(owner) if each == unit]
        foreign = sorted({int(j) for i in own for j in reads[i]} - set(own))
        models[f"m{unit}"] = {
            "ports": {f"x{j}": 0 for j in foreign},
            "states": {f"x{i}": first[i] for i in own},
            "rates": {f"x{i}": rates[i] for i in own},
        }
        for j in foreign:
            origin = f"U{owner[j]}.x{j}"
            if rng.random() < 0.3:
                up, down = f"up{unit}_{j}", f"down{unit}_{j}"
                custom += [{"id": up, "op": "bias", "offset": 2, "inputs": {"u": origin}}]
                custom += [{"id": down, "op": "formula", "formula": "u - 2", "inputs": {"u": up}}]
                origin = down
            wires.append({"target": f"U{unit}.x{j}", "from": origin})
    units = [{"id": f"U{unit}", "template": f"m{unit}"} for unit in rng.permutation(sorted(set(owner)))]
    return {"duration": 60, "init": "none", "models": models, "units": units, "exogenous": wires, "custom": custom}


@pytest.mark.parametrize("seed", range(12))
def test_the_result_depends_neither_on_how_a_system_is_cut_nor_on_dt(seed):
    rng = np.random.default_rng(seed)
    first, rates, reads = random_system(rng)
    n = len(first)

    def states(owner, scenario, dt):
        run = simulate(scenario | {"dt": dt, "output": {"every": 10}})
        return np.array([run[f"U{owner[i]}.x{i}"] for i in range(n)])

    whole = states([0] * n, cut_into_units(first, rates, reads, [0] * n, rng), 1)
    functions = {"tanh": np.tanh, "sin": np.sin}
    slopes = eval(f"lambda t, x: (lambda {', '.join(f'x{i}' for i in range(n))}: [{', '.join(rates)}])(*x)", functions)
    exact = solve_ivp(slopes, (0, 50), first, "LSODA", np.arange(0, 60, 10), rtol=1e-11, atol=1e-12)
    assert whole == pytest.approx(exact.y, abs=1e-5)
    owner = [0, 1, *rng.integers(0, n, n - 2).tolist()]
    scenario = cut_into_units(first, rates, reads, owner, rng)
    for dt in (0.1, 1, 10):
        assert states(owner, scenario, dt) == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize(("method", "order", "of_estimate"), [(DORMAND_PRINCE, 5, 4), (ESDIRK5, 5, 4)])
def test_each_method_shows_its_order(method, order, of_estimate):
    """One step's error falls as h to the order plus one. The problem is a pendulum, so that it is not linear."""

    def rate(x):
        return np.array([x[1], -np.sin(x[0]) + 0.3 * x[0] * x[1]])

    def errors(h):
        x = np.array([1.0, 0.4])
        slopes = [rate(x)]
        for row in method.rows:
            point = base = x + h * sum(weight * slope for weight, slope in zip(row, slopes, strict=True))
            for _ in range(30):
                point = base + h * method.diagonal * rate(point)
            slopes.append(rate(point))
        exact = solve_ivp(lambda t, x: rate(x), (0, h), x, "DOP853", rtol=1e-13, atol=1e-15).y[:, -1]
        estimate = h * sum(weight * slope for weight, slope in zip(method.error, slopes, strict=True))
        return np.array([np.linalg.norm(point - exact), np.linalg.norm(estimate)])

    assert np.log2(errors(0.05) / errors(0.025)) == pytest.approx([order + 1, of_estimate + 1], abs=0.25)


def test_a_stiff_rod_of_200_states():
    rates = {"T[1]": "k * (1 - 2 * T[1] + T[2])", "T[i in 2..N-1]": "k * (T[i-1] - 2 * T[i] + T[i+1])"}
    rates["T[N]"] = "k * (T[N-1] - T[N])"
    run = simulate(single(parameters={"N": 200, "k": 5000}, states={"T[1..N]": 0}, rates=rates))
    matrix = 5000 * (np.eye(200, k=1) + np.eye(200, k=-1) - np.diag([2] * 199 + [1]))
    assert [run[f"M.T[{i}]"][3] for i in range(1, 201)] == pytest.approx(1 - expm(3 * matrix).sum(axis=1), abs=1e-6)


def test_a_root_inside_the_rates_is_followed_within_a_step():
    solves = {"r": {"zero": "r ** 3 - x", "between": [0, 5]}}
    run = simulate(single(dt=2, states={"x": 27}, solves=solves, rates={"x": "-r"}))
    assert run["M.r"] == pytest.approx(np.sqrt(9 - 2 * run.seconds / 3), rel=1e-6)


def test_roots_that_need_each_other():
    solves = {"a": {"zero": "a * b - 6", "between": [0, 2.4]}, "b": {"zero": "a + b - 5", "between": [2.6, 9]}}
    run = simulate(single(solves=solves))
    assert (run["M.a"][0], run["M.b"][0]) == pytest.approx((2, 3))


def test_no_root_is_an_error_with_its_time():
    scenario = single(states={"t": 0}, rates={"t": "1"}, solves={"r": {"zero": "r - t", "between": [-1, 4.5]}})
    with pytest.raises(RunError, match=r"M\.r has no root between -1 and 4\.5 at 5s"):
        simulate(scenario)


@pytest.mark.slow
def test_stiff_switching_and_implicit_equations_are_the_same_in_both_back_ends():
    scenario = single(
        duration=6,
        ports={"u": 1},
        states={"fast": 0, "T": {"initial": 0, "min": 0}},
        solves={"r": {"zero": "r + r ** 3 - fast", "between": [-9, 9]}},
        rates={"fast": "2e3 * (u - fast)", "T": "(r if T < 1.5 else 0) - T / 9"},
    )
    change = {"at": 4, "target": "M.u", "value": 3, "lanes": [1]}
    native, interpreted = both_back_ends(scenario | {"lanes": 2, "interventions": [change]})
    np.testing.assert_array_equal(native, interpreted)
    assert native[:, 1, -1] == pytest.approx(1.5, abs=1e-5)


@pytest.mark.parametrize("block", [{"op": "first_order", "tau": 200}, {"op": "delay", "delay": 5}])
def test_feedback_through_a_sampled_block_is_warned_of_until_the_step_is_fine(block):
    scenario = single(duration=100, ports={"other": 0}, states={"T": 100}, rates={"T": "(other - T) / 2"})
    scenario["custom"] = [{"id": "B", "inputs": {"u": "M.T"}, **block}]
    assert not simulate(scenario).warnings
    scenario["exogenous"] = [{"target": "M.other", "from": "B"}]
    (warning,) = simulate(scenario).warnings
    assert (warning.code, warning.fix[:13]) == ("step_too_coarse", "Use dt: 0.01s")
    fine = simulate(scenario | {"dt": 0.01})
    assert not fine.warnings
    if "tau" in block:
        assert fine["M.T"][-1] == pytest.approx(200 / 202, rel=0.01)
