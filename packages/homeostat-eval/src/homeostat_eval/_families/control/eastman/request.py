"""The request for plant-wide control of Tennessee Eastman."""

from homeostat_eval._families.control.cost import OFF_SPEC
from homeostat_eval._families.control.eastman import plant
from homeostat_eval._families.control.request import answer_and_score
from homeostat_eval._generated.text import in_words, markdown_table

_TEXT = """\
# Better control for our Tennessee Eastman plant

Our plant costs too much to run, and is slow to follow orders. Please design new plant-wide control, of any structure
that a scenario can hold. The operating point is yours to choose.

## What you have

`plant.yaml` is the plant as designed, as a Homeostat scenario with its disturbances, instruments and cost, but without
controllers. The process is that of Downs and Vogel (1993): gases A, C, D and E react to the liquids G and H, which pass
through a condenser, a separator and a stripper. B is inert and F is a by-product; components are numbered from A = 1 to
H = 8. The plant is unstable without control, and each run starts from their base case. `present.yaml` holds the
controllers that we have now. `python try.py present.yaml` runs the two together and prints the cost.

The random disturbances that act on our plant are those whose parameter is not 0 in the model: {disturbances}.

A controller can read these instruments. They are scanned each minute. An analyser reports each sample one period late.

{readings}

It can also read the orders and targets below. Every {grade} hours a coin decides whether each order is high or low. An
order becomes the target {notice} minutes later.

{products}

It moves these valves once a minute, each from 0 to 100 %:

{valves}

## The cost

The signal `cost` is the cost for an hour, from the true values. It is the sum of:

- off-spec product: {off_spec} times the square of each product's distance from its target, in units of its tolerance;
- running: Downs and Vogel's cost of what is lost in the purge and the product, and of the compressor and steam;
- travel: {travel:g} for each 1 % that any valve moves.

The plant shuts down if {limits}. Each hour that is then left of that run costs {shutdown}.

"""
_AFTER = (
    "They then run on for some more hours, how many we do not say, and those count too.\n"
    "So they must be able to go on for good."
)


def request(eastman: plant.Eastman, ratio: float) -> str:
    readings = [(x["tag"], f"`{x['measures']}`", x["noise"], x.get("period", "")) for x in plant.instruments()]
    grades = [
        (p.meaning, f"order_{p.name}", f"target_{p.name}", f"{p.usual:g} ± {p.step:g} {p.unit}", p.tolerance)
        for p in eastman.products
    ]
    valves = [(tag, plant.VALVES[tag], x) for tag, x in plant.base_positions().items()]
    limits = (f"`{x['signal']}` is {way} {x[way]}" for x in plant.shutdowns() for way in ("above", "below") if way in x)
    spreads = in_words(f"`{name}` by {x:g}" for name, x in plant.AS_BUILT.items())
    as_built = f"In each, these parameters are off, by these standard deviations: {spreads}."
    return _TEXT.format(
        disturbances=in_words(f"`{name}`" for name in eastman.disturbances),
        readings=markdown_table(["Reading", "Measures", "Noise (sd)", "Period"], readings),
        grade=plant.GRADE_HOURS,
        notice=plant.NOTICE,
        products=markdown_table(["Product", "Order", "Target", "Values", "Tolerance"], grades),
        valves=markdown_table(["Valve", "Meaning", "Base case (%)"], valves),
        off_spec=OFF_SPEC,
        travel=eastman.travel,
        limits=in_words(limits, "or"),
        shutdown=plant.SHUTDOWN,
    ) + answer_and_score(plant.PLANTS, as_built, _AFTER, ratio)
