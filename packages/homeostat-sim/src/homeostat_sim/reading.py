"""The scenario reader, for formats that build on scenarios, such as checks and task files."""

from homeostat_sim._problems import Invalid, suggest
from homeostat_sim._program.rows import evaluate_formula
from homeostat_sim._scenario.document import Document, Findings
from homeostat_sim._scenario.entry import Entry, key
from homeostat_sim._scenario.scalars import Duration, Flag, Integer, Number, Text, format_duration

__all__ = [
    "Document",
    "Duration",
    "Entry",
    "Findings",
    "Flag",
    "Integer",
    "Invalid",
    "Number",
    "Text",
    "evaluate_formula",
    "format_duration",
    "key",
    "suggest",
]
