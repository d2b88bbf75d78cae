"""Reads a log of moves, and scores it by running the plant through them again."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from homeostat_eval._families.control.grading import grade_costs, signals_in
from homeostat_eval._families.operate.live import MINUTES, BadMove, LivePlant, Move, checked_move
from homeostat_eval._families.sections import entries, refusal
from homeostat_eval._generated.family import Grade
from homeostat_sim import Problem, RunError, ScenarioError
from homeostat_sim.reading import Document

LEAST_SCORE = -1.0
_FIX = "The answer is the log that `homeostat eval serve` or `eval attempt` wrote. Restore it."


def read_moves(truth: Mapping[str, Any], log: Document) -> list[Move]:
    """One for each minute from the start. Raises ScenarioError."""
    if not any(key.lower() == "moves" for key in log.data):
        raise refusal(log, "", "there is no `moves`", _FIX)
    if log.section("plant") not in (None, truth["serial"]):
        raise refusal(log, "plant", "this is the log of another plant", "Give the set that it was made on.")
    if len(listed := entries(log, "moves")) > MINUTES:
        raise refusal(log, "moves", f"there are {len(listed)} moves, for {MINUTES} minutes", _FIX)
    moves = []
    for minute, move in enumerate(listed):
        try:
            moves.append(checked_move(move, truth["valves"]))
        except BadMove as bad:
            problem = Problem("bad_answer", f"moves[{minute}]", log.line("moves", minute), str(bad).rstrip("."), _FIX)
            raise ScenarioError([problem]) from None
    return moves


def replay(truth: Mapping[str, Any], moves: Sequence[Move], watch: Sequence[str] = ()) -> LivePlant:
    plant = LivePlant(truth, watch)
    for move in moves:
        plant.step(move)
    return plant


def grade_log(truth: Mapping[str, Any], log: Document) -> Grade:
    moves = read_moves(truth, log)
    try:
        plant = replay(truth, moves, signals_in(truth["shown"]))
        own = plant.finish()
    except RunError:
        return Grade(LEAST_SCORE, "the moves drove the plant to where it cannot run on")
    hours = np.arange(len(plant.rows)) / 60
    return grade_costs(truth, own, hours, {name: np.array(x) for name, x in plant.hidden.items()}, LEAST_SCORE)
