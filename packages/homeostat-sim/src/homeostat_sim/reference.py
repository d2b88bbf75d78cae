"""What a scenario may hold, generated from the simulator's own definitions."""

from homeostat_sim._reference.reference import Page, Reference

__all__ = ["Page", "Reference"]
