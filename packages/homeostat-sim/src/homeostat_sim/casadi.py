"""A plant's equations for CasADi, and so for do-mpc. Needs the `casadi` extra."""

from homeostat_sim._run.tables import require

require("casadi", "casadi")

from homeostat_sim._linear.dae import Dae, to_casadi  # noqa: E402

__all__ = ["Dae", "to_casadi"]
