"""Scores plant scenarios by what their plants do."""

from homeostat_eval._audit import audit
from homeostat_eval._checks import CHECKS
from homeostat_eval._checks.check import Check
from homeostat_eval._diagnose import Diagnosis, diagnose
from homeostat_eval._diagnose_symptoms import Symptom
from homeostat_eval._expect import Validation, validate
from homeostat_eval._judge import Verdict, judge
from homeostat_eval._score import Result, Score, score, score_folder
from homeostat_eval._task import Task, TaskError
from homeostat_eval._tasks import load_tasks
from homeostat_eval._trial import Trial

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
