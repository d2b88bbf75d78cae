"""The physical laws that a piece of equipment may follow, each in words and as an expression."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Law:
    """`formula` names its `parameters`, and what it depends on, in braces. The numbers are typical values."""

    words: str
    formula: str = ""
    parameters: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Topic:
    """Laws of which exactly one holds. The first is the plainest."""

    subject: str
    laws: Mapping[str, Law]


# Each factor is near 1 at the design point, so that the choice of law does not move that point far.
TOPICS = {
    "trim": Topic(
        "A valve's opening",
        {
            "linear": Law("is proportional to its position", "{v} / 50"),
            "equal_percentage": Law(
                "grows by an equal percentage for each step of position",
                "exp({slope} * ({v} - 50) / 100)",
                {"slope": 3},
            ),
            "quick_opening": Law("goes with the square root of its position", "sqrt({v} / 50)"),
        },
    ),
    "actuator": Topic(
        "A valve's position",
        {
            "prompt": Law("equals its signal"),
            "slow": Law("follows its signal with a first-order lag of some minutes"),
            "play": Law("follows its signal with backlash of a few percent"),
        },
    ),
    "shape": Topic(
        "A tank's cross-section",
        {
            "upright": Law("is the same at every level", "1"),
            "trough": Law("grows linearly with the level", "(0.25 + {flare} * {h})", {"flare": 0.5}),
            "cone": Law(
                "is a circle whose radius grows linearly with the level", "(0.4 + {flare} * {h}) ** 2", {"flare": 0.4}
            ),
        },
    ),
    "drain": Topic(
        "A tank's outflow is its valve's opening times",
        {
            "orifice": Law("the square root of the level", "sqrt({h} / 1.5)"),
            "drop_leg": Law(
                "the square root of the level plus a fixed drop below the tank",
                "sqrt(({h} + {drop}) / 2)",
                {"drop": 0.5},
            ),
            "filter": Law("the level itself, as through a filter bed", "{h} / 1.5"),
        },
    ),
    "steam": Topic(
        "A heater's duty",
        {
            "choked": Law("is proportional to its steam valve's opening", "1"),
            "condensing": Law(
                "is proportional to its steam valve's opening times the gap between a fixed steam temperature and "
                "the liquid's",
                "({steam} - {T}) / 70",
                {"steam": 135},
            ),
        },
    ),
    "wall": Topic(
        "A heater's duty reaches the liquid",
        {"thin": Law("at once"), "thick": Law("through the heat stored in its metal, as a first-order lag")},
    ),
    "loss": Topic(
        "A tank, heater or reactor",
        {
            "lagged": Law("loses no heat"),
            "bare": Law("loses heat in proportion to its temperature above the air's 20 degC"),
        },
    ),
    "film": Topic(
        "A jacket's heat transfer coefficient",
        {
            "constant": Law("is constant", "1"),
            "coolant": Law("goes with a power of the coolant's flow", "{coolant} ** {power}", {"power": 0.6}),
            "process": Law("goes with a power of the flow through the vessel", "{process} ** {power}", {"power": 0.7}),
        },
    ),
    "kinetics": Topic(
        "A reactor turns A into B at a rate with an Arrhenius factor, which",
        {
            "first_order": Law("is first order in A", "{A}"),
            "second_order": Law("is second order in A", "{A} * {A}"),
            "saturating": Law(
                "saturates in A, as Michaelis-Menten kinetics do", "2 * {A} / ({half} + {A})", {"half": 0.8}
            ),
            "inhibited": Law(
                "is first order in A, divided by one plus a multiple of B",
                "2 * {A} / (1 + {inhibition} * {B})",
                {"inhibition": 1.2},
            ),
            "reversible": Law(
                "is proportional to A less a fixed multiple of B", "1.3 * ({A} - {back} * {B})", {"back": 0.35}
            ),
        },
    ),
    "side": Topic(
        "In a reactor, a side reaction",
        {
            "none": Law("is absent"),
            "series": Law("destroys B at a first-order Arrhenius rate, with no heat"),
            "parallel": Law("wastes A at a second-order Arrhenius rate, with no heat"),
        },
    ),
    "mixing": Topic(
        "A reactor",
        {
            "ideal": Law("is well mixed throughout"),
            "stagnant": Law(
                "has also a stagnant pocket, which swaps A and B with the rest at a fixed flow and has no reaction "
                "(its volume is in addition to the reactor's, and plays no part in the heat balance)"
            ),
        },
    ),
}
