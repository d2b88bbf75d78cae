"""The environments that `gymnasium.make` knows by name. A change to one's numbers needs a new version in its name."""

from importlib.resources import files
from typing import Any

import gymnasium

from homeostat_sim._gym.env import PlantEnv
from homeostat_sim._gym.vector import PlantVectorEnv
from homeostat_sim._scenario.document import Document

_EASTMAN_READINGS = [f"{kind}T-{i}" for i, kind in enumerate("FFFFFFPLTFTLPFLPFTFJTT" + "A" * 19, 1)]
# Downs and Vogel's operating cost in $/h: what is lost in the purge and in the product, compressor work and steam.
_PRICES = {1: 2.206, 3: 6.177, 4: 22.06, 5: 14.56, 6: 17.89, 7: 30.44, 8: 22.94}  # $/kmol, by component
_IN_PURGE = " + ".join(f"{price} * TE.purge_percent[{i}]" for i, price in _PRICES.items())
_IN_PRODUCT = " + ".join(f"{_PRICES[i]} * TE.product_percent[{i}]" for i in (4, 5, 6))
_COST = (
    f"0.4479 * TE.purge * ({_IN_PURGE}) + 0.0921 * TE.product * ({_IN_PRODUCT}) + 0.0536 * TE.power + 0.0318 * TE.steam"
)

# For each: an example, the sections that replace its own, and the environment's arguments.
_ENVIRONMENTS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "ExothermicCSTR": (
        "exothermic_cstr",
        {"dt": "6s"},
        {
            "actions": {"R1.Tc": (280, 320)},
            "observations": {"R1.CA": (0, 1), "R1.T": (250, 600)},
            "reward": "-abs(R1.T - 355) / 10",
            "every": "6s",
        },
    ),
    "QuadrupleTank": (
        "quadruple_tank",
        {"duration": "10min", "dt": "5s", "interventions": []},
        {
            "actions": {"v1": (0, 10), "v2": (0, 10)},
            "observations": {"T1.h": (0, 140), "T2.h": (0, 150), "T3.h": (0, 21), "T4.h": (0, 16)},
            "reward": "-abs(T1.h - 15) - abs(T2.h - 11)",
            "every": "5s",
        },
    ),
    "TennesseeEastman": (
        "tennessee_eastman",
        {},
        {
            "actions": {"TIC-9.sp": (115, 126), "LIC-8.sp": (65, 85), "AIC-23.sp": (29, 35), "AIC-30.sp": (10, 18)},
            "observations": _EASTMAN_READINGS,
            # Dollars in the step's three minutes. Making less, or nothing, must not be a way to save.
            "reward": f"-({_COST} + 100 * max(22.949 - TE.product, 0)) / 20 - 100000 * shutdown",
            "every": "3min",
        },
    ),
}


def register_all() -> None:
    for name, (example, sections, arguments) in _ENVIRONMENTS.items():
        gymnasium.register(
            f"homeostat/{name}-v0",
            entry_point=f"{__name__}:make",
            vector_entry_point=f"{__name__}:make_vector",
            kwargs={"example": example, "sections": sections, **arguments},
        )


def make(example: str, sections: dict[str, Any], **arguments: Any) -> PlantEnv:
    return PlantEnv(_scenario(example, sections), **arguments)


def make_vector(example: str, sections: dict[str, Any], **arguments: Any) -> PlantVectorEnv:
    return PlantVectorEnv(_scenario(example, sections), **arguments)


def _scenario(example: str, sections: dict[str, Any]) -> dict[str, Any]:
    data = Document.parse((files("homeostat_sim") / "examples" / f"{example}.yaml").read_bytes()).data
    return {key: value for key, value in data.items() if key != "expect"} | sections
