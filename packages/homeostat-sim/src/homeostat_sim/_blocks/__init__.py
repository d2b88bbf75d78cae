"""The blocks that plants are made of. Importing a family registers its operators and sources."""

from homeostat_sim._blocks import arithmetic, control, dynamics, nonlinear, sampling, sources, transport
from homeostat_sim._blocks.block import OPERATORS, SOURCES

__all__ = ["OPERATORS", "SOURCES", "arithmetic", "control", "dynamics", "nonlinear", "sampling", "sources", "transport"]
