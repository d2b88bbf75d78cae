"""Plants as Gymnasium environments. Needs the `gym` extra. Importing this registers those named `homeostat/...`."""

from homeostat_sim._run.tables import require

require("gymnasium", "gym")

from homeostat_sim._gym.env import PlantEnv  # noqa: E402
from homeostat_sim._gym.registry import register_all  # noqa: E402
from homeostat_sim._gym.vector import PlantVectorEnv  # noqa: E402

__all__ = ["PlantEnv", "PlantVectorEnv"]

register_all()
