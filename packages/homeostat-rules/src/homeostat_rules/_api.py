"""The names that the package exports."""

from homeostat_rules._cache import search_rules
from homeostat_rules._check import Outcome, check_change
from homeostat_rules._export import TARGETS, FileChange, apply_export, plan_export
from homeostat_rules._folder import Project, find_project
from homeostat_rules._import import Imported, import_rules
from homeostat_rules._patterns import Line
from homeostat_rules._read import RuleSet, load_rules, read_rule
from homeostat_rules._render import render_rules, served_ids
from homeostat_rules._rule import Check, Problem, Rule, RulesError, Seen
from homeostat_rules._score import MEASURES, Case, SelectionScore, load_cases, score_selection
from homeostat_rules._select import Index, Match
from homeostat_rules._worktree import check_working_tree
from homeostat_rules._write import add_seen, make_id, write_rule
from homeostat_rules.hook import hook_settings

__all__ = [
    "MEASURES",
    "TARGETS",
    "Case",
    "Check",
    "FileChange",
    "Imported",
    "Index",
    "Line",
    "Match",
    "Outcome",
    "Problem",
    "Project",
    "Rule",
    "RuleSet",
    "RulesError",
    "Seen",
    "SelectionScore",
    "add_seen",
    "apply_export",
    "check_change",
    "check_working_tree",
    "find_project",
    "hook_settings",
    "import_rules",
    "load_cases",
    "load_rules",
    "make_id",
    "plan_export",
    "read_rule",
    "render_rules",
    "score_selection",
    "search_rules",
    "served_ids",
    "write_rule",
]
