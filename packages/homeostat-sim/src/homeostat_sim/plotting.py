"""Figures of a run, a sweep or a fit. Needs the `plot` extra."""

from homeostat_sim._plot.figure import plot, save_plot

__all__ = ["plot", "save_plot"]
