"""The environments that `gymnasium.make` knows by name. A change to one's numbers needs a new version in its name."""

from importlib.resources import files
from typing import Any

import gymnasium

from homeostat_sim._gym.env import PlantEnv
from homeostat_sim._gym.vector import PlantVectorEnv
from homeostat_sim._scenario.document import Document

# For each: an example, the sections that replace its own, and the environment's arguments.
_ENVIRONMENTS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "ExothermicCSTR": (
        "exothermic_cstr",
        {"dt": "6s"},
        {
            "actions": {"R1.Tc": (280, 320)},
            "observations": ["R1.CA", "R1.T"],
            "reward": "-abs(R1.T - 355) / 10",
            "every": "6s",
        },
    ),
    "QuadrupleTank": (
        "quadruple_tank",
        {"duration": "10min", "dt": "5s", "interventions": []},
        {
            "actions": {"v1": (0, 10), "v2": (0, 10)},
            "observations": ["T1.h", "T2.h", "T3.h", "T4.h"],
            "reward": "-abs(T1.h - 15) - abs(T2.h - 11)",
            "every": "5s",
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
