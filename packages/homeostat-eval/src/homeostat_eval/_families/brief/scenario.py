"""The reference answer: a project as a scenario, by the rules of the design basis."""

import math
from typing import Any

from homeostat_eval._families.brief.project import HEATED, HOURS, SUPPLIES, Item, Project
from homeostat_eval._generated.text import rounded

RUN = {"seed": 1, "duration": f"{HOURS}h", "dt": "2s", "output": {"every": "1min"}}
_TEMPLATES = {"tank": "level_loop", "exchanger": "heat_exchanger", "reactor": "reactor"}
_PORTS = {"tank": ("inflow", None), "exchanger": ("flow", "inlet_temp"), "reactor": ("flow", "feed_temp")}


def as_scenario(project: Project) -> dict[str, Any]:
    flows, inlets = project.balances()
    units, custom, exogenous, alarms = [], list[dict[str, Any]](), [], []
    for unit in project.units.values():
        keys, x = _keys(unit, flows[unit.key], inlets[unit.key]), unit.values
        units.append({"id": unit.loop, "template": _TEMPLATES.get(unit.kind, "flow_loop")} | _tidy(keys))
        if unit.kind in SUPPLIES:
            custom.append({"id": f"T_{unit.number}", "op": "constant", "value": _tidy(x["supply"])})
        else:
            custom += _junction(project, unit)
            ports = zip(_PORTS[unit.kind], "FT", strict=True)
            exogenous += [{"target": f"{unit.loop}.{port}", "from": f"{y}_{unit.number}"} for port, y in ports if port]
        if unit.of is not None:
            inputs = {"feed": f"FT-{project.units[unit.of].number}"}
            custom.append(_formula(f"ratio_{unit.number}", f"{x['ratio']:.6g} * feed", inputs))
            exogenous.append({"target": f"{unit.loop}.rsp", "from": f"ratio_{unit.number}"})
        if unit.kind in ("tank", "reactor"):
            limit = (
                100 * x["level_alarm"] / x["height"] if unit.kind == "tank" else x["temperature"] + x["alarm_margin"]
            )
            tag = f"{unit.letter}T-{unit.number}"
            alarms.append({"id": f"{unit.letter}AH-{unit.number}", "signal": tag, "above": _tidy(limit)})
    events = [entry for event in project.events.values() for entry in _interventions(project, event)]
    return RUN | {"units": units, "custom": custom, "exogenous": exogenous, "alarms": alarms, "interventions": events}


def _keys(unit: Item, flow: float, inlet: float) -> dict[str, Any]:
    x = unit.values
    if unit.kind == "tank":
        keys = {"area": math.pi / 4 * x["diameter"] ** 2, "height": x["height"], "Kv": flow / x["opening"]}
        return keys | {"sp": 100 * x["level"] / x["height"], "Kc": x["gain"], "Ti": x["reset"]}
    if unit.kind not in HEATED:
        tuning = {"Kc": 100 * x["gain"] / x["flow_range"], "Ti": x["reset"], "span": [0, x["flow_range"]]}
        return {"K": x["capacity"] / 100, "tau": x["lag"], "sp": flow, "mode": "CAS" if unit.of else "AUTO"} | tuning
    gain = (x["temperature"] - inlet) / x["opening"]
    if "lambda" in x:
        reaction = x["lambda"] + x["delay"]
        tuning = {"Kc": x["lag"] / gain / reaction, "Ti": min(x["lag"], 4 * reaction)}
    else:
        tuning = {"Kc": 100 * x["gain"] / (x["top"] - x["bottom"]), "Ti": x["reset"]}
    process = {"K": gain, "tau": x["lag"], "theta": x["delay"], "F_nom": flow, "span": [x["bottom"], x["top"]]}
    reactor = {"base": 0, "Kd": 1, "volume": x.get("volume"), "t_ref": x["temperature"]}
    return {"sp": x["temperature"]} | process | tuning | (reactor if unit.kind == "reactor" else {})


def _junction(project: Project, unit: Item) -> list[dict[str, Any]]:
    """The flow and the temperature at its inlet."""
    lines = [(each, share) for each in project.units.values() for key, share in each.outlets() if key == unit.key]
    flows, temperatures = {}, {}
    for i, (each, _) in enumerate(lines):
        own = {"tank": f"{each.loop}.outflow", "feed": f"{each.loop}.cv", "additive": f"{each.loop}.cv"}
        flows[f"f{i}"] = own.get(each.kind, f"F_{each.number}")
        temperatures[f"t{i}"] = f"{each.loop}.cv" if each.kind in HEATED else f"T_{each.number}"
    # A trickle keeps the mean defined while the plant starts with its valves shut.
    terms = [f"{share:.6g} * max(f{i}, 1e-9)" for i, (_, share) in enumerate(lines)]
    heat = " + ".join(f"{term} * t{i}" for i, term in enumerate(terms))
    return [
        _formula(f"F_{unit.number}", " + ".join(terms), flows),
        _formula(f"T_{unit.number}", f"({heat}) / total", flows | temperatures | {"total": f"F_{unit.number}"}),
    ]


def _interventions(project: Project, event: Item) -> list[dict[str, Any]]:
    unit, x = project.units[event.of or 0], event.values
    at, over, size = round(x["start"]), round(x["length"]), x.get("percent", x.get("degrees", x.get("loss", 0)))
    fault, setpoint = {"at": at, "target": unit.loop}, {"at": at, "target": f"{unit.loop}.sp", "over": over}
    mode = {"target": f"{unit.loop}.mode"}
    entries: dict[str, list[dict[str, Any]]] = {
        "rate": [setpoint | {"action": "scale", "value": 1 + size / 100}],
        "setpoint": [setpoint | {"action": "shift", "value": size}],
        "cold": [{"at": at, "target": f"T_{unit.number}", "action": "shift", "value": -size, "over": over}],
        "leak": [fault | {"fault": "tank_leak", "magnitude": size, "until": at + over}],
        "level_bias": [fault | {"fault": "sensor_bias", "magnitude": -size, "until": at + over}],
        "bias": [fault | {"fault": "sensor_bias", "magnitude": size, "until": at + over}],
        "fouling": [fault | {"fault": "fouling", "magnitude": 1 - size / 100, "over": over}],
        "manual": [
            {"at": at, **mode, "value": "MAN"},
            {"at": at, "target": f"{unit.loop}.man_out", "value": unit.values.get("opening", 0) + 10},
            {"at": at + over, **mode, "value": "AUTO"},
        ],
    }
    return [_tidy(entry) for entry in entries[event.kind]]


def _formula(name: str, formula: str, inputs: dict[str, str]) -> dict[str, Any]:
    return {"id": name, "op": "formula", "formula": formula, "inputs": inputs}


def _tidy(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _tidy(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_tidy, value))
    return rounded(value, 6) if isinstance(value, float) else value
