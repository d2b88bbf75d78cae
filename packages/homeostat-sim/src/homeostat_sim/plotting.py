"""Trends of a run. Needs the `plot` extra."""

from homeostat_sim._plot.figure import plot, save_plot

__all__ = ["plot", "save_plot"]
