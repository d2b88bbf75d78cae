"""Scores plant scenarios by what their plants do."""

from homeostat_eval._audit import audit
from homeostat_eval._audit.trial import Trial
from homeostat_eval._checks import CHECKS
from homeostat_eval._checks.check import Check
from homeostat_eval._checks.expect import Validation, validate
from homeostat_eval._checks.judge import Verdict, judge
from homeostat_eval._scoring.score import Score
from homeostat_eval._symptoms.diagnose import Diagnosis, diagnose
from homeostat_eval._symptoms.find import Symptom
from homeostat_eval._tasks.answers import Result, score, score_folder
from homeostat_eval._tasks.load import load_tasks
from homeostat_eval._tasks.task import Task, TaskError

__all__ = [
    "CHECKS",
    "Check",
    "Diagnosis",
    "Result",
    "Score",
    "Symptom",
    "Task",
    "TaskError",
    "Trial",
    "Validation",
    "Verdict",
    "audit",
    "diagnose",
    "judge",
    "load_tasks",
    "score",
    "score_folder",
    "validate",
]
