"""The verdict on these very tasks, from the pairs of runs that each side won."""

from typing import Literal

import numpy as np

from homeostat_stats._inference import SEED, sign_test_p, smallest_p
from homeostat_stats._model import OnTheseTasks, StopRule, Verdict
from homeostat_stats._runs import Runs
from homeostat_stats._until_clear import anytime_p

_STUDIES = 4_000
_FLIPS = 1_024
# A p this far under the level adds too little risk to be measured, let alone to matter.
_NEGLIGIBLE = 1 / 40


def score(runs: Runs, higher_is_better: bool) -> tuple[int, int]:
    """The pairs that `after` won, and those that it lost."""
    changes = [change for task in runs.pair_changes() for change in task]
    rose, fell = sum(change > 0 for change in changes), sum(change < 0 for change in changes)
    return (rose, fell) if higher_is_better else (fell, rose)


def of_a_fixed_design(runs: Runs, higher_is_better: bool, wider: Verdict | None, alpha: float) -> OnTheseTasks:
    won, lost = score(runs, higher_is_better)
    p, leader = sign_test_p(won, lost), _leader(won, lost)
    clear = p <= alpha
    # The verdict on tasks like these is tested at the same level. Two tries at one level would give more false
    # claims than it allows, so a narrow lead counts only if the two together stay within it.
    if clear and p > _NEGLIGIBLE * alpha and wider != leader:
        clear = _chance_of_either_claim(runs, abs(won - lost), p, alpha) <= alpha
    return OnTheseTasks(won, lost, p, leader if clear else "no evidence")


def of_running_until_clear(runs: Runs, higher_is_better: bool, level: float, rule: StopRule) -> OnTheseTasks:
    won, lost = score(runs, higher_is_better)
    p = anytime_p(won, lost, rule)
    return OnTheseTasks(won, lost, p, _leader(won, lost) if p <= level else "no evidence")


def _leader(won: int, lost: int) -> Literal["better", "worse"]:
    return "better" if won > lost else "worse"


def _chance_of_either_claim(runs: Runs, lead: int, p: float, alpha: float) -> float:
    """How often swapping the sides of pairs at random gives either such a lead, or a verdict on tasks like these."""
    moved = (np.sort(np.abs([change / len(task) for change in task if change])) for task in runs.pair_changes())
    tasks = sorted((sizes for sizes in moved if len(sizes)), key=tuple)
    if smallest_p(len(tasks)) > alpha:
        return p
    rng = np.random.default_rng(SEED)
    leads, means = np.zeros(_STUDIES), np.empty((_STUDIES, len(tasks)))
    for column, sizes in enumerate(tasks):
        signs = rng.choice([-1.0, 1.0], (_STUDIES, len(sizes)))
        leads += signs.sum(axis=1)
        means[:, column] = signs @ sizes
    if 2 ** len(tasks) <= _FLIPS:
        flips = 2.0 * (np.arange(2 ** len(tasks)) >> np.arange(len(tasks))[:, None] & 1) - 1
    else:
        flips = rng.choice([-1.0, 1.0], (len(tasks), _FLIPS))
    reach = np.abs(means.sum(axis=1, keepdims=True)) - 1e-9 * np.abs(means).max()
    wider_claims = (np.abs(means @ flips) >= reach).mean(axis=1) <= alpha
    return p + float(np.mean(wider_claims & (np.abs(leads) < lead)))
