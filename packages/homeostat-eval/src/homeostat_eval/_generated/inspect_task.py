"""Offers a generated set to Inspect AI, as the task `homeostat_eval/generated`. Inspect finds it by its entry point."""

import asyncio
import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, grouped, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, generate, solver, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import OutputLimitExceededError, sandbox

from homeostat_eval._generated.sets import GeneratedTask, read_set
from homeostat_eval._tasks import prompts
from homeostat_eval._tasks.answers import score_folder
from homeostat_eval._tasks.task import TaskError

_LIBRARIES = "import homeostat_sim, pandas, scipy"


@task
def generated(tasks: str, minutes: float = 15, python: str = "python", families: str | list[str] = "") -> Task:
    """`tasks` is the set's folder, and `python` the interpreter in the sandbox that has the libraries."""
    folder, seconds = str(Path(str(tasks)).absolute()), round(60 * minutes)
    wanted = families.replace(",", " ").split() if isinstance(families, str) else families
    whole = read_set(Path(folder)).values()
    if lacking := set(wanted) - {each.family for each in whole}:
        raise TaskError(f"the set has no task of {', '.join(sorted(lacking))}. Name families that it has.")
    chosen = [each for each in whole if not wanted or each.family in wanted]
    if live := [each for each in chosen if each.is_live]:
        others = ",".join(dict.fromkeys(each.family for each in chosen if not each.is_live))
        fix = f", and give -T families={others} here" if others else ""
        why = f"{live[0].id} is a running plant, which Inspect's sandboxes cannot reach"
        raise TaskError(f"{why}. Use `homeostat eval attempt` for `{live[0].family}`{fix}.")
    return Task(
        dataset=[_sample(each, minutes, python) for each in chosen],
        setup=check_python(python),
        solver=[use_tools(bash(timeout=seconds)), generate()],
        scorer=hidden_plant(folder),
        sandbox="docker",
        time_limit=seconds,
    )


def _sample(each: GeneratedTask, minutes: float, python: str) -> Sample:
    files = (path for path in each.path.rglob("*") if path.is_file())
    return Sample(
        id=each.id,
        input=prompts.work_in_shell(
            each.prompt, each.answer_file, minutes, python=python, has_command=False, timed=False
        ),
        files={path.relative_to(each.path).as_posix(): str(path) for path in files},
        metadata={
            "family": each.family,
            "level": each.level,
            "group": f"{each.family}-{each.level}",
            "hash": each.hash,
        },
    )


@solver
def check_python(python: str) -> Solver:
    """A sandbox without the libraries is an error of the set-up, which must not pass for a low score."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        done = await sandbox().exec(["bash", "--login", "-c", shlex.join([python, "-c", _LIBRARIES])])
        if not done.success:
            fix = "Install homeostat-sim[pandas] and scipy in its image, or name another with -T python=PATH."
            raise TaskError(f"in the sandbox, `{python}` cannot {_LIBRARIES}. {fix}")
        return state

    return solve


@scorer(metrics=[mean(), stderr(), grouped(mean(), "group", all=False)])
def hidden_plant(folder: str) -> Scorer:
    """Grades the saved answer outside the sandbox, where the truth is."""
    tasks: Mapping[str, GeneratedTask] = read_set(Path(folder))

    async def grade(state: TaskState, target: Target) -> Score:
        name, content = f"{state.sample_id}.yaml", None
        # A pipe would block, and a link could lead anywhere.
        if (await sandbox().exec(["test", "-f", name, "-a", "-r", name, "-a", "!", "-L", name])).success:
            try:
                content = await sandbox().read_file(name, text=False)
            except OutputLimitExceededError:
                return Score(value=0.0, explanation=f"{name} is too large to read")
        return await asyncio.to_thread(_score, tasks[str(state.sample_id)], content)

    return grade


def _score(each: GeneratedTask, content: bytes | None) -> Score:
    with tempfile.TemporaryDirectory() as folder:
        if content is not None:
            Path(folder, f"{each.id}.yaml").write_bytes(content)
        result = score_folder(folder, [each])[0].final
    answer = None if content is None else content.decode(errors="replace")
    explanation = "\n".join([result.reason, *(f"{v.status} {v.id}: {v.evidence}" for v in result.checks)])
    if result.score is None:
        return Score.unscored(answer=answer, explanation=explanation)
    return Score(value=result.score, answer=answer, explanation=explanation, metadata={"success": result.success})
