"""Sweep, fit and margins as an MCP client is offered them."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homeostat_cli.workflows import assistant_tools

if TYPE_CHECKING:
    from homeostat_cli.workflows.outcomes import Outcome

DESCRIPTIONS = {
    "sweep": (
        "Run a Homeostat scenario at every combination of some settings, on the same noise, and list the best. "
        "Use it to tune a controller, or to see what a parameter does."
    ),
    "fit": (
        "Fit a Homeostat scenario's parameters to a plant's record by least squares, with 95 % intervals. "
        "Without `vary`, it says how well the scenario matches the record."
    ),
    "margins": "Say whether a Homeostat scenario's loops are stable, with their gain margins, phase margins and Ms.",
}
_TEXT, _SCALAR = {"type": "string"}, {"type": ["number", "string"]}


def _mapping(values: Mapping[str, Any], description: str, **more: int) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": values, "description": description, **more}


def _list(description: str, **more: int) -> dict[str, Any]:
    return {"type": "array", "items": _TEXT, "description": description, **more}


_SET = _mapping({}, 'Values to take as if the scenario said so, such as {"TIC-1.pid.Kc": 2}.')
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "sweep": {
        "vary": _mapping(
            {"anyOf": [{"type": "array", "items": _SCALAR, "minItems": 1}, _TEXT]},
            'Each address with its values: {"TIC-1.pid.Kc": [1, 2, 4], "TIC-1.pid.Ti": "30s:10min:12:log"}. '
            "A range is LOW:HIGH:COUNT, with :log for equal ratios.",
            minProperties=1,
        ),
        "measures": _list(
            "Each is LOOP.iae, .ise, .itae, .overshoot, .settling_time, .valve_travel or .time_at_limit; or "
            "SIGNAL.mean, .std, .min, .max or .final. Points are ranked by the first.",
            minItems=1,
        ),
    },
    "fit": {
        "record": _TEXT | {"description": "The path of the plant's export, as CSV or Parquet."},
        "match": _mapping(_TEXT, 'Each signal with the column it should follow: {"G": "TT-101"}.', minProperties=1),
        "vary": _mapping(
            {"type": "array", "items": _SCALAR, "minItems": 2, "maxItems": 2},
            'Each parameter to fit, with its lowest and highest value: {"G.K": [0.1, 10], "G.theta": [0, "3min"]}.',
        ),
        "offset": _SCALAR | {"description": "The time in the run of the record's first row, if its times do not say."},
    },
    "margins": {"loops": _list("The ids of loops or `pid` operators. By default, all of them.")},
}
_REQUIRED = {"sweep": ["vary", "measures"], "fit": ["record", "match"], "margins": []}


def parameters(tool: str) -> dict[str, Any]:
    """The JSON Schema of a tool's arguments."""
    properties = assistant_tools.parameters(tool, files=True)["properties"] | _ARGUMENTS[tool] | {"set": _SET}
    return {"type": "object", "properties": properties, "required": _REQUIRED[tool], "additionalProperties": False}


def call(tool: str, arguments: Mapping[str, Any], folder: Path, cancelled: Callable[[], bool]) -> "Outcome":
    """Raises ValueError, worded for the assistant, for a wrong call."""
    from jsonschema import Draft7Validator

    from homeostat_cli.workflows import fitting, outcomes, stability, sweeping
    from homeostat_sim import RunError, ScenarioError

    given = {name: value for name, value in arguments.items() if value not in (None, "")}
    for error in Draft7Validator(parameters(tool)).iter_errors(given):
        place = f"`{error.path[0]}`: " if error.path else ""
        about = error.path and parameters(tool)["properties"][error.path[0]]["description"]
        raise ValueError(f"{place}{error.message[:300]}. {about or 'See the arguments in the list of tools.'}")
    if ("path" in given) == ("text" in given):
        raise ValueError("give the scenario as `path` or as `text`, once.")
    overrides, options = given.get("set", {}), assistant_tools.limited(cancelled)
    try:
        source = assistant_tools.source_of(given, folder)
        if tool == "sweep":
            return sweeping.run_sweep(source, given["vary"], given["measures"], overrides, options)
        if tool == "margins":
            return stability.run_margins(source, given.get("loops", ()), overrides, options)
        record, vary = assistant_tools.ordinary_file(folder / given["record"], "a record"), given.get("vary", {})
        return fitting.run_fit(source, record, given["match"], vary, overrides, given.get("offset"), options)
    except (ScenarioError, RunError) as error:
        return outcomes.failed(given.get("path", "scenario"), error)
