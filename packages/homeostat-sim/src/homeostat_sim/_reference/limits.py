"""The limits on input, in words."""

from homeostat_sim import _limits
from homeostat_sim._reference.layout import table


def limit_table() -> str:
    limits = {
        "Bytes in a file": _limits.FILE_BYTES,
        "Levels of nesting": _limits.NESTING,
        "Values, with aliases expanded": _limits.VALUES,
        "Units": _limits.UNITS,
        "Entries in `custom`, `exogenous`, `instruments`, `alarms` or `degradation`": _limits.BLOCKS,
        "Lanes": _limits.LANES,
        "Events": _limits.EVENTS,
        "Events times lanes": _limits.LANE_EVENTS,
        "Faults of one kind on one part at once": _limits.FAULTS_AT_ONCE,
        "Errors reported together": _limits.ERRORS,
        "Characters in an expression": _limits.EXPRESSION_CHARACTERS,
        "Signals under `solves` that need each other": _limits.UNKNOWNS,
        "Terms in all of a plant's own equations": _limits.PLANT_TERMS,
        "Steps times lanes (`--max-steps` raises it)": _limits.STEPS,
        "Bytes of memory (`--max-memory` raises it)": _limits.MEMORY,
    }
    return table(["What", "At most"], ([what, f"{most:,}"] for what, most in limits.items()))
