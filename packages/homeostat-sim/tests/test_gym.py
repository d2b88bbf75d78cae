"""The Gymnasium environments keep Gymnasium's rules, and give the numbers of `simulate`."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

from homeostat_sim import ScenarioError, load, simulate
from homeostat_sim.gym import PlantEnv, PlantVectorEnv
from support.plants import loop

NAMES = [name for name in gymnasium.registry if name.startswith("homeostat/")]
FAMILY = {
    "duration": "40min",
    "family": {"plants": 3},
    "units": [{"id": "TIC-1", "template": "heat_exchanger", "tuning": "simc", "theta": {"uniform": [5, 70]}}],
    "exogenous": [{"target": "TIC-1.inlet_temp", "source": {"kind": "ou", "mean": 25, "std": 2, "tau": "5min"}}],
    "alarms": [{"id": "warm", "signal": "TT-1", "above": 81, "then": [{"target": "TIC-1.flow", "value": 11}]}],
    "faults": [{"target": "TIC-1", "every": "6min", "kinds": {"sensor_bias": 1}}],
}
TASK = {
    "actions": {"TIC-1.sp": (70, 90)},
    "observations": ["TT-1", "TIC-1.out"],
    "reward": "-abs(TIC-1.cv-80) - (TIC-1.sp > 85) - (TT-1 > 81)",
    "every": "20s",
}
TANK = {
    "duration": 100,
    "init": "none",
    "custom": [
        {"id": "u", "op": "schedule", "value": 0},
        {"id": "h", "op": "integrator", "initial": 10, "inputs": {"u": "u"}},
        {"id": "root", "op": "formula", "formula": "sqrt(h)", "inputs": {"h": "h"}},
    ],
}
TANK_TASK = {"actions": {"u": (-2, 2)}, "observations": ["h", "root"], "reward": "h - 1000 * shutdown", "every": 5}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("name", NAMES)
def test_registered_environments_pass_the_checker(name):
    check_env(gymnasium.make(name).unwrapped)
    envs = gymnasium.make_vec(name, num_envs=2)
    assert isinstance(envs, PlantVectorEnv)
    envs.reset(seed=0)
    assert envs.step(envs.action_space.sample())[0] in envs.observation_space


def test_the_eastman_reward_is_the_published_operating_cost():
    env = gymnasium.make("homeostat/TennesseeEastman-v0")
    observation, _ = env.reset(seed=0)
    assert observation[[6, 8]] == pytest.approx([2705, 120.4], 1e-3)
    steps = [env.step(np.array([120.4, 75, 32.188, 13.823], np.float32)) for _ in range(20)]
    shortfall = np.mean([max(22.949 - info["truth"]["FIC-17.cv"], 0) for *_, info in steps])
    assert -sum(step[1] for step in steps) - 100 * shortfall == pytest.approx(170.6, 0.01)


def test_a_shutdown_ends_the_episode():
    trip = {"id": "high", "signal": "h", "above": 22.5, "shutdown": True}
    env = PlantEnv(TANK | {"alarms": [trip]}, **TANK_TASK)
    env.reset()
    (*_, ended, _, _), (observation, reward, terminated, truncated, info) = env.step([2]), env.step([2])
    assert (ended, terminated, truncated, observation[0], reward, info["time"]) == (False, True, False, 24, -976, 7)
    assert "high shut the plant down at 7s" in info["ended"]


@pytest.mark.parametrize("more", [[], [{"at": "7min", "target": "TIC-1.sp", "value": 1, "action": "shift"}]])
def test_an_episode_is_a_run_of_the_member_with_the_actions_as_events(more):
    env = PlantEnv(FAMILY | {"interventions": more}, **TASK)
    actions = np.random.default_rng(0).uniform(65, 95, 120)
    env.reset(seed=1)
    steps = [env.step([action]) for action in actions]
    assert [step[2:4] for step in steps] == [(False, False)] * 119 + [(False, True)]
    with pytest.raises(ResetNeeded):
        env.step([80])

    # An observation is made before the next action, so each is compared where that action has not yet had an effect.
    events = [{"at": 20 * i, "target": "TIC-1.sp", "value": a} for i, a in enumerate(actions.clip(70, 90).tolist())]
    member = {key: steps[0][4][key] for key in ("plant", "history")}
    run = simulate(load(FAMILY | {"interventions": more + events}, **member))
    assert {event.kind for event in run.events} >= {"alarm", "fault"}
    for i, (observation, reward, _, _, info) in enumerate(steps[:-1]):
        row = 20 * (i + 1)
        assert (info["time"], info["truth"]["TIC-1.cv"]) == (row, run["TIC-1.cv"][row])
        assert observation[0] == np.float32(run["TT-1"][row])
        penalties = int(info["truth"]["TIC-1.sp"] > 85) + int(run["TT-1"][row] > 81)
        assert reward == pytest.approx(-abs(run["TIC-1.cv"][row] - 80) - penalties, abs=1e-12)
        assert list(info["faults"].values()) == [any(fault.at <= row for fault in run.plant.faults)]


def test_each_reset_draws_a_member_and_a_seed_repeats_it():
    env = PlantEnv(FAMILY, **TASK)
    members = [(info["plant"], info["history"]) for _, info in (env.reset(seed=seed) for seed in (5, *[None] * 11, 5))]
    assert members[0] == members[-1]
    assert (len(set(members)), {plant for plant, _ in members}) == (12, {0, 1, 2})
    noisy = PlantEnv(
        loop(unit={"sensor": "thermocouple"}), actions={"FIC-101.sp": (0, 99)}, observations=["FT-101"], reward="0"
    )
    assert len({noisy.reset()[0].item() for _ in range(20)}) > 2


@pytest.mark.slow
@pytest.mark.parametrize(("scenario", "task"), [(FAMILY | {"duration": "20min"}, TASK), (TANK, TANK_TASK)])
def test_the_vector_environment_is_many_single_ones(scenario, task):
    envs = DictInfoToList(RecordEpisodeStatistics(PlantVectorEnv(scenario, num_envs=5, **task)))
    singles, over = [PlantEnv(scenario, **task) for _ in range(5)], [False] * 5
    for env, info in zip(singles, envs.reset(seed=0)[1], strict=True):
        env.reset(options={key: info[key] for key in ("plant", "history")})
    envs.action_space.seed(0)
    episodes = 0
    for _ in range(70):
        actions = envs.action_space.sample()
        for i, (observation, *outcome, info) in enumerate(zip(*envs.step(actions), strict=True)):
            if over[i]:
                first, own_info = singles[i].reset(options={key: info[key] for key in ("plant", "history")})
                expected = first, 0, False, False, own_info
            else:
                expected = singles[i].step(actions[i])
            over[i], episodes = any(outcome[1:]), episodes + bool(info.pop("episode", None))
            np.testing.assert_equal((observation, *outcome, info), expected)
    assert episodes >= 5


@pytest.mark.parametrize(("rate", "steps", "time"), [(-1.3, 2, 8), (-1.05, 2, 10)])
def test_a_plant_that_fails_ends_the_episode_with_its_last_values(rate, steps, time):
    env = PlantEnv(TANK, **TANK_TASK)
    env.reset()
    observation, reward, terminated, truncated, info = [env.step([rate]) for _ in range(steps)][-1]
    assert (terminated, truncated, info["time"], info["ended"]) == (True, False, time, f"root became NaN at {time}s")
    assert np.isfinite(observation).all()
    assert -1001 < reward < -990
    assert "ended" not in env.reset()[1]


def test_a_missing_reading_holds_its_last_value():
    gap = {"id": "seen", "op": "gate", "inputs": {"u": "h", "open": "u"}}
    env = PlantEnv(TANK | {"custom": [*TANK["custom"], gap]}, **TANK_TASK | {"observations": ["seen"]})
    env.reset()
    assert [env.step([u])[0].item() for u in (1, -1, 2)] == [15, 15, 20]


def test_a_reward_function_gets_signals_and_actions():
    task = {"actions": {"h.k": (1, 3), "u": (0, 1)}, "observations": ["h"], "reward": lambda s: s["h"] * s["h.k"]}
    env, envs = PlantEnv(TANK, **task), PlantVectorEnv(TANK, num_envs=2, **task)
    env.reset(), envs.reset()
    assert env.step([2, 1])[1] == 24
    assert envs.step([[2, 1], [3, 1]])[1].tolist() == [24, 39]


@pytest.mark.parametrize(
    ("action", "words"), [([np.nan], "for u is nan"), ([np.inf], "for u is inf"), ([1, 2], "shape"), ("x", "numbers")]
)
def test_a_bad_action_changes_nothing(action, words):
    env = PlantEnv(TANK, **TANK_TASK)
    env.reset()
    with pytest.raises((ValueError, TypeError), match=words):
        env.step(action)
    assert env.step([1])[0][0] == 15


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"actions": {"uu": (0, 1)}}, "there is no `uu`"),
        ({"actions": {"u": (1, 0)}}, "lowest value first"),
        ({"actions": {"u": (0, np.inf)}}, "finite"),
        ({"actions": {"u": 1}}, "not a range"),
        ({"observations": ["roots"]}, "Did you mean `root`"),
        ({"reward": "-roots"}, "Did you mean `root`"),
        ({"reward": "h +"}, "`h \\+` is not an expression"),
        ({"reward": "h^2"}, "not a power"),
    ],
)
def test_bad_arguments_are_named(change, words):
    with pytest.raises(ScenarioError, match=words):
        PlantEnv(TANK, **TANK_TASK | change)


@pytest.mark.filterwarnings("ignore:.*WARN")
def test_gymnasiums_checker_accepts_a_loop_whose_manual_output_is_unset():
    plant = {"duration": "1h", "units": [{"id": "FIC-1", "template": "flow_loop"}]}
    env = PlantEnv(plant, actions={"FIC-1.sp": (20, 60)}, observations=["FT-1"], reward="0", every="10s")
    check_env(env, skip_render_check=True)
    assert "FIC-1.man_out" not in env.reset(seed=0)[1]["truth"]


@pytest.mark.parametrize("kind", [PlantEnv, PlantVectorEnv])
def test_a_copy_goes_on_alike_and_apart(kind):
    plant = {"duration": 3000, "dt": 1, "units": [{"id": "TIC-1", "template": "heat_exchanger"}]}
    env = kind(plant, actions={"TIC-1.sp": (60, 90)}, observations=["TT-1"], reward="-TT-1", every=100)
    action = np.full(env.action_space.shape, 82)
    env.reset(seed=0)
    for _ in range(3):
        env.step(action)
    twin = copy.deepcopy(env)
    first, second = ([each.step(action - i % 3)[0].tolist() for i in range(27)] for each in (env, twin))
    assert first == second
    assert np.array_equal(env.reset()[0], twin.reset()[0])


def test_a_render_mode_of_none_is_taken_and_observations_can_be_rescaled():
    env = gymnasium.make("homeostat/QuadrupleTank-v0", render_mode=None)
    levels = env.reset(seed=0)[0]
    scaled = gymnasium.wrappers.RescaleObservation(env, np.float32(-1), np.float32(1)).reset(seed=0)[0]
    assert scaled == pytest.approx(2 * levels / env.observation_space.high - 1, 1e-5)
    unbounded = gymnasium.make("homeostat/QuadrupleTank-v0", observations=["T1.h"])
    assert np.isinf(unbounded.observation_space.high).all()
