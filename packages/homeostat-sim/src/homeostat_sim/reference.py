"""What a scenario may hold, generated from the simulator's own definitions."""

from homeostat_sim._reference.catalogue import Definition
from homeostat_sim._reference.keys import Key
from homeostat_sim._reference.reference import Page, Reference

__all__ = ["Definition", "Key", "Page", "Reference"]
