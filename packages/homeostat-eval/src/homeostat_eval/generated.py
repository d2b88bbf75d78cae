"""Tasks that are made from a seed and graded against a hidden true plant, and what a family of your own needs."""

from homeostat_eval._generated.family import Family, Grade, Instance, Panel, Rejected
from homeostat_eval._generated.generate import generate
from homeostat_eval._generated.plot import save_plot
from homeostat_eval._generated.registry import register
from homeostat_eval._generated.sets import GeneratedTask
from homeostat_eval._scoring.untrusted import run_answer

__all__ = [
    "Family",
    "GeneratedTask",
    "Grade",
    "Instance",
    "Panel",
    "Rejected",
    "generate",
    "register",
    "run_answer",
    "save_plot",
]
