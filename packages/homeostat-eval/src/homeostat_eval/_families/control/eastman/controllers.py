"""Two control schemes for the Tennessee Eastman plant: the present one, and the best that we know.

In both, the order sets the product's valve, and the levels pull the feeds after it. The best one also moves to a
cheaper operating point, shapes its answer to an order, and couples its loops. Its numbers come from
scripts/tune_eastman.py, which searches over many tasks at once, so they owe nothing to any one hidden plant.
"""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from homeostat_eval._families.control.eastman.plant import NOTICE, RATE, SHARE, base_positions
from homeostat_eval._families.control.process import delayed

SCHEME = "scheme"


def present_controllers() -> dict[str, Any]:
    """PI loops near the base case, and flows in ratio to the orders."""
    base = base_positions()

    def loop(name: str, pv: str, sp: float | str, gain: float, minutes: int, bias: float, **keys: float) -> Any:
        tuning = {"Kc": abs(gain), "Ti": f"{minutes}min", "direct": gain < 0, "bias": bias}
        return {"id": name, "op": "pid", **tuning, **keys, "inputs": {"pv": pv, "sp": sp}}

    def ratio(valve: str, formula: str, rate: str = "feed_rate", **inputs: str) -> dict[str, Any]:
        text = f"{base[valve]} * rate / {RATE} * {formula}"
        return {"id": valve, "op": "formula", "formula": text, "inputs": {"rate": rate} | inputs}

    around_1 = {"lo": 0.5, "hi": 1.5}
    custom = [
        loop("product_trim", "FT-17", "target_rate", 0.002, 3, 1, **around_1),
        ratio("XMV-8", "trim", "target_rate", trim="product_trim"),
        loop("stripper_trim", "LT-15", 50, 0.003, 120, 1, **around_1),
        ratio("XMV-7", "trim", "target_rate", trim="stripper_trim"),
        {
            "id": "feed_rate",
            "op": "fopdt",
            "tau": "15min",
            "theta": "40min",
            "initial": RATE,
            "inputs": {"u": "order_rate"},
        },
        loop("load", "LT-12", 50, 0.002, 200, 1, **around_1),
        {"id": "expected_G", "op": "lag", "tau": "45min", "inputs": {"u": "target_G"}},
        loop("G_trim", "AT-40", "expected_G", 0.3, 120, 0, lo=-10, hi=10),
        ratio("XMV-1", f"load * (G + trim) / {SHARE}", load="load", G="order_G", trim="G_trim"),
        ratio("XMV-2", f"load * (97.5 - G - trim) / {97.5 - SHARE:.3f}", load="load", G="order_G", trim="G_trim"),
        loop("XMV-3", "AT-23", 32.19, 4, 120, base["XMV-3"]),
        loop("AC_trim", "AT-25", 22, 0.006, 180, 1, **around_1),
        ratio("XMV-4", "load * trim", load="load", trim="AC_trim"),
        loop("XMV-6", "PT-7", 2750, -0.4, 60, base["XMV-6"]),
        loop("XMV-10", "TT-9", 121.5, -5, 10, base["XMV-10"]),
        loop("separator_wanted", "LT-8", 72, 0.6, 90, 80.1, lo=60, hi=110),
        loop("XMV-11", "TT-11", "separator_wanted", -3, 15, base["XMV-11"]),
        *({"id": valve, "op": "constant", "value": base[valve]} for valve in ("XMV-5", "XMV-9", "XMV-12")),
    ]
    return {"custom": custom}


# Time is in hours. `moved` and `eased` go from 0 to 1 as the plant leaves the base case for the cheaper point.
_SIGNALS = {
    **{
        f"{x}_{use}_wanted": f"{x}_due + {x}_{use}_early * ({x}_new - {x}_due) + {x}_{use}_soon * ({x}_near - {x}_due)"
        for x, use in (("rate", "feed"), ("rate", "gas"), ("rate", "underflow"), ("G", "feed"), ("G", "gas"))
    },
    "off_pressure": "PT7 - 2705 - moved * (pressure - 2705)",
    "off_reactor": "reactor_level - 75 - eased * (level - 75)",
    "off_separator": "separator_level - 50",
    "off_stripper": "stripper_level - 50",
    "off_temperature": "TT9 - 120.4 - moved * (temperature - 120.4) - heat_by_rate * (rate_gas - 22)"
    " - heat_by_pressure * off_pressure - heat_by_G * (G_gas - 53.7)",
    "off_condenser": "TT11 - 80.1 - moved * warmer + reactor_P * off_reactor + reactor_I"
    " - condenser_by_separator * off_separator",
    "off_A": "100 * AT23 / (AT23 + AT25) - 54.96 - eased * (A_share - 54.96)",
    "off_AC": "AT23 + AT25 - 58.57 - eased * (AC_sum - 58.57)",
    "off_G": "AT40 - G_seen",
    "load": "1 - load_by_separator * off_separator - load_by_stripper * off_stripper - load_by_reactor * off_reactor"
    " - load_by_pressure * off_pressure - load_I",
    "share": "G_feed - G_P * off_G - G_I",
    "XMV1": f"63.053 * load * rate_feed / {RATE} * share / {SHARE}",
    "XMV2": f"53.98 * load * rate_feed / {RATE} * (97.5 - share) / {97.5 - SHARE:.3f}",
    "XMV3": "24.644 - A_P * off_A - A_I",
    "XMV4": f"61.302 * load * rate_gas / {RATE} * (1 - AC_P * off_AC - AC_I - gas_by_pressure * off_pressure"
    f" + gas_by_G * (G_gas - {SHARE}))",
    "XMV5": "22.21 + moved * (spill - 22.21)",
    "XMV6": "40.064 - moved * less_purge + pressure_P * off_pressure + pressure_I",
    "XMV7": f"38.1 * rate_underflow / {RATE} + separator_P * off_separator - stripper_P * off_stripper - stripper_I",
    "XMV8": f"46.534 * rate_due / {RATE} * (1 + product_by_G * (G_seen - {SHARE})) + product_by_stripper * off_stripper"
    " + product_by_separator * off_separator - product_I",
    "XMV9": "47.446 + moved * (steam - 47.446)",
    "XMV10": "41.106 + temperature_P * off_temperature + temperature_I",
    "XMV11": "18.114 + condenser_P * off_condenser + condenser_I",
    "XMV12": "50 + 50 * moved",
}
# Each state's first value and rate. An integral also has its limits.
_LAGS = {
    "moved": (0, "(1 - moved) / move_time"),
    "eased": (0, "(1 - eased) / ease_time"),
    **{f"rate_{x}": (RATE, f"(rate_{x}_wanted - rate_{x}) / rate_{x}_time") for x in ("feed", "gas", "underflow")},
    **{f"G_{x}": (SHARE, f"(G_{x}_wanted - G_{x}) / G_{x}_time") for x in ("feed", "gas")},
    "G_seen": (SHARE, "(G_due - G_seen) / G_seen_time"),
    "reactor_level": (75, "(LT8 - reactor_level) / reactor_filter"),
    "separator_level": (50, "(LT12 - separator_level) / level_filter"),
    "stripper_level": (50, "(LT15 - stripper_level) / level_filter"),
}
_INTEGRALS = {
    "load_I": ("load_reset * off_separator", -0.3, 0.3),
    "G_I": ("G_reset * off_G", -10, 10),
    "A_I": ("A_reset * off_A", -75, 25),
    "AC_I": ("AC_reset * off_AC", -0.3, 0.3),
    "pressure_I": ("pressure_reset * off_pressure", -30, 70),
    "stripper_I": ("stripper_reset * off_stripper", -30, 30),
    "product_I": ("product_reset * (FT17 - rate_due)", -10, 10),
    "temperature_I": ("temperature_reset * off_temperature", -40, 60),
    "reactor_I": ("reactor_reset * off_reactor", -30, 30),
    "condenser_I": ("condenser_reset * off_condenser", -20, 80),
}
_READINGS = ("PT-7", "LT-8", "TT-9", "TT-11", "LT-12", "LT-15", "FT-17", "AT-23", "AT-25", "AT-40")


def best_controllers(tuning: Mapping[str, float] | None = None) -> dict[str, Any]:
    wires = {tag.replace("-", ""): tag for tag in _READINGS}
    for x in ("rate", "G"):
        wires |= {f"{x}_new": f"order_{x}", f"{x}_near": f"near_{x}", f"{x}_due": f"target_{x}"}
    model = {
        "time": "h",
        "parameters": tuning or json.loads(files(__package__).joinpath("tuning.json").read_bytes()),
        "ports": dict.fromkeys(wires, 0),
        "states": {name: {"initial": first} for name, (first, _) in _LAGS.items()}
        | {name: {"initial": 0, "min": low, "max": high} for name, (_, low, high) in _INTEGRALS.items()},
        "signals": _SIGNALS,
        "rates": {name: rate for name, (_, rate) in _LAGS.items()} | {name: x[0] for name, x in _INTEGRALS.items()},
    }
    return {
        "models": {"plant_wide": model},
        "units": [{"id": SCHEME, "template": "plant_wide"}],
        "custom": [delayed(f"near_{x}", f"order_{x}", 2 * NOTICE // 3) for x in ("rate", "G")],
        "exogenous": [
            *({"target": f"{SCHEME}.{port}", "from": origin} for port, origin in wires.items()),
            *({"target": tag, "from": f"{SCHEME}.{tag.replace('-', '')}"} for tag in base_positions()),
        ],
    }
