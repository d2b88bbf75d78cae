"""The sizes beyond which input is refused before any work is done."""

FILE_BYTES = 2_000_000
NESTING = 32
VALUES = 200_000  # after aliases are expanded
UNITS = 2_000
BLOCKS = 20_000
LANES = 4_096
EVENTS = 20_000
LANE_EVENTS = 1_000_000  # events times lanes
EXPRESSION_CHARACTERS = 2_000
EXPRESSION_DEPTH = 100
PLANT_TERMS = 200_000  # with ranges written out
UNKNOWNS = 100  # signals under `solves` that need each other
SUB_STEPS = 100_000
FAULTS_AT_ONCE = 1_000  # of one kind on one part
ERRORS = 200
REDRAWS = 20
LOGGED_ALARMS = 10_000  # per lane

# A caller may raise these two.
STEPS = 1_000_000_000
MEMORY = 4_000_000_000
