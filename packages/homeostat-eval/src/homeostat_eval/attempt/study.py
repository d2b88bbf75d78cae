"""Makes a study of attempts at some tasks."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path

from homeostat_bench import BenchError, Plan, Tokens
from homeostat_bench.runner import Advice, Arm, Confinement, Sandbox, Selection, Study, Workspace, plan
from homeostat_eval._tasks.task import Task, TaskError
from homeostat_eval.attempt.folders import RECORDS, AttemptFolders
from homeostat_eval.attempt.measures import measures_for
from homeostat_eval.attempt.task import Attempt, Setting

_PACKAGE = Path(__file__).parents[1]
# Guesses, until an attempt has been made. A generated task takes many minutes of analysis, and a fixed one a few turns.
_TYPICAL_USE = Tokens(input=60_000, output=4_000)
_TYPICAL_USD = 0.5
_LONGER_WORK = 6


def plan_attempts(
    tasks: Sequence[Task],
    arms: Sequence[Arm],
    setting: Setting,
    out: Path,
    *,
    repeats: int = 1,
    max_pairs: int | None = None,
    sandbox: bool = True,
    named: bool = False,
    advice: Sequence[str] = (),
) -> Plan:
    """With `max_pairs`, it runs until clear.

    Raises `BenchError` if the folder holds anything that new attempts would overwrite or be mixed up with.
    """
    for arm in (arm for arm in arms if re.fullmatch(rf"\..*|{RECORDS}|repeat-\d+", arm.name)):
        raise BenchError(f"An arm cannot be called `{arm.name}`, since it names a folder. Give it another name.")
    for task in tasks:
        try:
            task.check_gradable()
        except TaskError as error:
            raise BenchError(f"{task.id} could not be scored: {error}") from None
    measures, names = measures_for(tasks).measures, [arm.name for arm in arms]
    attempts = [Attempt(task, setting, [measure.name for measure in measures]) for task in tasks]

    @contextmanager
    def place_to_try(walls: Sandbox, arm: Arm) -> Iterator[Workspace]:
        with (trial := copy(attempts[0])).workspace(walls, arm) as workspace:
            yield workspace
            trial.desk.require_watched(after_a_call=False)

    # The attempts, the tasks with their solutions, and the code that makes and solves the generated ones.
    hidden = (out.absolute(), *{task.home.absolute() for task in tasks}, _PACKAGE / "tasks", _PACKAGE / "_families")
    guess = max(
        arm.agent.options.prices.cost(_TYPICAL_USE) if arm.agent.options.prices else _TYPICAL_USD for arm in arms
    )
    study = Study(
        tasks=attempts,
        arms=arms,
        store=AttemptFolders(out, names, [task.id for task in tasks], max_pairs or repeats, named),
        confinement=Confinement(hidden=hidden) if sandbox else None,
        primary=measures[0].name,
        own_measures=measures,
        named_arms=named,
        cwd=Path("/"),  # so that no project's settings have a say
        place_to_try=place_to_try,
        first_guess_usd={"coding": guess * _LONGER_WORK if any(task.needs_shell for task in tasks) else guess},
        advice=[Advice(text) for text in advice],
    )
    selection = Selection([task.id for task in tasks], names, repeats)
    return plan(study, replace(selection, until_clear=True, max_pairs=max_pairs) if max_pairs else selection)
