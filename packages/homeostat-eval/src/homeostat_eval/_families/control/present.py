"""The controllers that the plant has now: PI loops tuned by rule, and a quality loop that trims the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import expm

from homeostat_eval._families.control.model import Model
from homeostat_eval._families.control.process import ANALYSER_MINUTES, Process, Product, delayed
from homeostat_eval._generated.family import Rejected
from homeostat_eval._generated.text import Floats, rounded

_MINUTES = 600  # of a step response
_LEAST_REACH = 2.5  # grade steps by which half of its valve's travel must move the product's temperature
_MOST_TRAVEL = 28  # % of any valve, for a grade step of the quality


def present_controllers(process: Process, model: Model, steady: Floats, products: Sequence[Product]) -> dict[str, Any]:
    responses, valves, index = _step_responses(model, steady), process.valves, model.states.index
    pairs = {point.valve: point for point in process.points if point.valve}
    temperature, *qualities = products
    custom: list[dict[str, Any]] = []
    trims = dict[str, float]()  # of a free valve's position or a reactor's setpoint, for each unit of quality
    for product in qualities:
        reactors = [point for point in process.limited if point.quantity == "T"]
        kept = [point for point in pairs.values() if point not in reactors]
        # The least move of the valves that changes the quality alone.
        way = np.linalg.pinv(responses[-1, [index(point.state) for point in (*kept, product.point)]])[:, -1]
        if abs(way).max() * product.step > _MOST_TRAVEL:
            raise Rejected("the valves move the product too little")
        trims = {valve: x for valve, x in zip(valves, way.tolist(), strict=True) if valve not in pairs}
        trims |= {str(point.valve): responses[-1, index(point.state)] @ way for point in reactors}
        reach, response = rounded(50 / abs(way).max(), 2), responses[:, index(model.readings[product.point.tag])] @ way
        _, lag, delay = _first_order(response)
        expected = {"tau": f"{lag:.0f}min", "theta": f"{delay:.0f}min", "initial": product.usual}
        custom.append(_setpoint(process, product, max(delay - 1.5 * ANALYSER_MINUTES, 0) + 0.7 * lag))
        custom.append({"id": "expected_B", "op": "fopdt", **expected, "inputs": {"u": "setpoint_B"}})
        inputs = {"pv": product.point.tag, "sp": "expected_B", "feedforward": "setpoint_B"}
        limits = {"lo": rounded(product.usual - reach), "hi": rounded(product.usual + reach)}
        custom.append({"id": "quality", **_pi(response, process.level.detune), **limits, "inputs": inputs})

    def trimmed(name: str, usual: float, valve: str) -> str:
        gain = rounded(trims[valve])
        formula = f"{usual:g} + {gain:g} * (q - {qualities[0].usual:g})".replace("+ -", "- ")
        custom.append({"id": name, "op": "formula", "formula": formula, "inputs": {"q": "quality"}})
        return name

    for i, valve in enumerate(valves):
        if (point := pairs.get(valve)) is None:
            trimmed(valve, 50, valve)
            continue
        response = responses[:, index(point.state), i]
        setpoint: str | float = rounded(steady[index(point.state)])
        if point == temperature.point:
            if 50 * abs(response[-1]) < _LEAST_REACH * temperature.step:
                raise Rejected("the last vessel's valve moves the temperature too little")
            custom.append(_setpoint(process, temperature, 3 * process.level.detune))
            setpoint = custom[-1]["id"]
        elif valve in trims:
            setpoint = trimmed(f"setpoint_{point.state}", float(setpoint), valve)
        # Levels are left loose, so that the tanks damp the flow.
        tuning = _pi(response, 5 if point.quantity == "h" else process.level.detune)
        custom.append({"id": valve, **tuning, "bias": 50, "inputs": {"pv": point.tag, "sp": setpoint}})
    return {"custom": custom}


def _setpoint(process: Process, product: Product, lead: float) -> dict[str, Any]:
    """The target, `lead` minutes early if the order comes soon enough."""
    return delayed(f"setpoint_{product.point.quantity}", product.order, max(process.level.notice - round(lead), 0))


def _pi(response: Floats, detune: float) -> dict[str, Any]:
    """Skogestad's rule."""
    gain, lag, delay = _first_order(response)
    reaction = detune * max(delay, 3) + delay
    tuning = {"Kc": rounded(lag / abs(gain) / reaction, 2), "Ti": f"{min(lag, 4 * reaction):.0f}min"}
    return {"op": "pid", **tuning, "direct": gain < 0}


def _step_responses(model: Model, steady: Floats) -> Floats:
    """As [minute, state, valve]."""
    slopes, n = model.linearised(steady[None])[1][0], len(model.states)
    step = expm(np.vstack([slopes, np.zeros((len(model.ports), len(steady)))]) / 60)
    responses = [np.eye(len(steady))[:, n:]]
    for _ in range(_MINUTES):
        responses.append(step @ responses[-1])
    return np.array(responses)


def _first_order(response: Floats) -> tuple[float, float, float]:
    """The gain, lag and dead time in minutes, from the times to 28 and 63 % (Smith's method)."""
    early, late = (int(np.argmax(response / response[-1] >= share)) for share in (0.283, 0.632))
    lag = max(1.5 * (late - early), 2)
    return float(response[-1]), lag, max(late - lag, 1)
