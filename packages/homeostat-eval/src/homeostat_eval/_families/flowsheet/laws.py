"""The physical laws that a piece of equipment may follow, each in words and as an expression."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Law:
    """`formula` names its `parameters`, and what it depends on, in braces. The numbers are typical values.

    A tank's shape that Simpson's rule does not integrate exactly has its `integral` up to the level.
    """

    words: str
    formula: str = ""
    parameters: Mapping[str, float] = field(default_factory=dict)
    integral: str = ""


@dataclass(frozen=True)
class Topic:
    """Laws of which exactly one holds. The first is the plainest.

    The `unlisted` ones are drawn only for a request that names no laws. It gives `scope` instead, which must cover all.
    """

    subject: str
    laws: Mapping[str, Law]
    scope: str
    unlisted: Mapping[str, Law] = field(default_factory=dict)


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
        "A valve's opening is a smooth, rising function of its position.",
        {
            "installed": Law(
                "is an equal-percentage valve's in series with a fixed resistance",
                "1 / sqrt({line} + (1 - {line}) * exp(-{slope} * ({v} - 50) / 50))",
                {"line": 0.4, "slope": 4},
            ),
            "butterfly": Law("goes with the square of a sine", "2 * sin({turn} * {v} / 64) ** 2", {"turn": 0.9}),
        },
    ),
    "actuator": Topic(
        "A valve's position",
        {
            "prompt": Law("equals its signal"),
            "slow": Law("follows its signal with a first-order lag of some minutes"),
            "play": Law("follows its signal with backlash of a few percent"),
        },
        "A valve's position follows its signal at once, or with backlash, or with a first-order lag of some minutes, "
        "which need not be the same for opening and closing.",
        {"uneven": Law("follows its signal with one lag as it opens, and another as it closes")},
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
        "A tank's cross-section is a smooth function of its level, which internals may narrow over part of its height.",
        {
            "dished": Law(
                "approaches a limit as the level rises",
                "1.3 * (1.05 - exp(-{h} / {dish}))",
                {"dish": 1},
                "1.3 * (1.05 * {h} - {dish} * (1 - exp(-{h} / {dish})))",
            ),
            "coil": Law(
                "is narrowed by a coil around one level",
                "(1.2 - {coil} * (1 - tanh(({h} - {middle}) / {depth}) ** 2))",
                {"coil": 0.55, "middle": 1.5, "depth": 0.4},
                "(1.2 * {h} - {coil} * {depth} * (tanh(({h} - {middle}) / {depth}) + tanh({middle} / {depth})))",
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
        "A tank's outflow is its valve's opening times a smooth function of its level and, through the viscosity, "
        "perhaps of its temperature.",
        {
            "viscous": Law(
                "a power of the level, and an exponential of the temperature",
                "({h} / 1.5) ** {power} * exp(({T} - 50) / {thinning})",
                {"power": 0.75, "thinning": 130},
            )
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
        "A heater's duty is its steam valve's opening times a smooth function of the liquid's temperature and flow.",
        {
            "forced": Law(
                "goes with the gap to the steam's temperature, and a power of the liquid's flow",
                "({steam} - {T}) / 70 * {process} ** {power}",
                {"steam": 135, "power": 0.4},
            )
        },
    ),
    "wall": Topic(
        "A heater's duty reaches the liquid",
        {"thin": Law("at once"), "thick": Law("through the heat stored in its metal, as a first-order lag")},
        "That duty reaches the liquid at once, or through the heat stored in the metal.",
    ),
    "loss": Topic(
        "A tank, heater or reactor",
        {
            "lagged": Law("loses no heat"),
            "bare": Law("loses heat in proportion to its temperature above the air's 20 degC"),
        },
        "A tank, heater or reactor may lose heat in proportion to its temperature above the air's 20 degC.",
    ),
    "film": Topic(
        "A jacket's heat transfer coefficient",
        {
            "constant": Law("is constant", "1"),
            "coolant": Law("goes with a power of the coolant's flow", "{coolant} ** {power}", {"power": 0.6}),
            "process": Law("goes with a power of the flow through the vessel", "{process} ** {power}", {"power": 0.7}),
        },
        "A jacket's heat transfer coefficient is a smooth function of the coolant's flow, the flow through the vessel "
        "and the vessel's temperature.",
        {
            "two_films": Law(
                "is that of two films in series",
                "1 / ({outer} * {coolant} ** -0.8 + {inner} * {process} ** -0.8)",
                {"outer": 0.5, "inner": 0.6},
            ),
            "viscous": Law(
                "goes with a power of the coolant's flow, and an exponential of the temperature",
                "{coolant} ** {power} * exp(({T} - 50) / {thinning})",
                {"power": 0.4, "thinning": 50},
            ),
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
        "Each reactor has its own catalyst. It turns A into B at a rate that is the catalyst's activity times an "
        "Arrhenius factor times a rate law in A and B, of a kind that textbooks of reaction engineering give.",
        {
            "autocatalytic": Law("is first order in A, and rises with B", "{A} * ({seed} + 0.6 * {B})", {"seed": 0.4}),
            "haldane": Law(
                "is inhibited by much A",
                "2.5 * {A} / ({half} + {A} + {excess} * {A} * {A})",
                {"half": 0.8, "excess": 0.6},
            ),
            "langmuir": Law(
                "is that of Langmuir and Hinshelwood",
                "5 * {A} / (1 + {holdA} * {A} + {holdB} * {B}) ** 2",
                {"holdA": 0.5, "holdB": 0.8},
            ),
        },
    ),
    "catalyst": Topic(
        "A catalyst's activity",
        {"steady": Law("is constant")},
        "A catalyst's activity is constant, or it is lost at a rate that depends on A or on B and on the temperature, "
        "while it recovers by itself over some hours.",
        {
            "poisoned": Law("is lost in proportion to A, and recovers"),
            "coking": Law("is lost in proportion to B, and recovers"),
        },
    ),
    "side": Topic(
        "In a reactor, a side reaction",
        {
            "none": Law("is absent"),
            "series": Law("destroys B at a first-order Arrhenius rate, with no heat"),
            "parallel": Law("wastes A at a second-order Arrhenius rate, with no heat"),
        },
        "A reactor may have one side reaction, which uses up A, B or both by mass action at an Arrhenius rate. It "
        "gives no heat, and does not depend on the catalyst.",
        {"coupling": Law("uses up one A and one B, at an Arrhenius rate of first order in each")},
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
        "A reactor may also have a stagnant pocket, which swaps A and B with the rest at a fixed flow. The pocket has "
        "no reaction, adds to the reactor's volume, and plays no part in the heat balance.",
    ),
}
