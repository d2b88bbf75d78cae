"""Writes docs/reference/library.md from the simulator's definitions."""

from pathlib import Path

from homeostat_sim.reference import Reference

INTRODUCTION = """\
# The process library

Every template, source, sensor, fault, kind of ageing, task and operator. `homeostat describe NAME` prints any entry.
`uv run python scripts/library_docs.py` generates this page from the definitions."""

PARTS = {
    "template": (
        "Templates",
        "Used as `units: [{id: ID, template: NAME, ...keys}]`. Ports and signals are named `ID.name`. "
        "A loop lists only the keys that it adds, or whose defaults it changes.",
    ),
    "source": ("Sources", "Used as `exogenous: [{target: UNIT.PORT, source: {kind: NAME, ...keys}}]`."),
    "sensor": ("Sensors", "An instrument lags, adds noise, clips to its span, quantises, then samples and delays."),
    "fault": ("Faults", "Used as `interventions: [{at: TIME, target: UNIT, fault: NAME}]`."),
    "degradation": ("Ageing", "Used as `degradation: [{target: UNIT, kind: NAME, ...keys}]`."),
    "task": ("Maintenance tasks", "Used as `plan: {maintenance: [{at: TIME, task: NAME, target: UNIT}]}`."),
    "operator": ("Operators", "Used as `custom: [{id: ID, op: NAME, inputs: {PORT: SIGNAL}, ...keys}]`."),
}


def page() -> str:
    reference = Reference()
    parts = (f"## {title}\n\n{lead}\n\n{reference.markdown(category)}" for category, (title, lead) in PARTS.items())
    return "\n\n".join([INTRODUCTION, *parts]) + "\n"


if __name__ == "__main__":
    (Path(__file__).parent.parent / "docs/reference/library.md").write_text(page(), encoding="utf-8")
