"""What all figures share."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart for colour-blind readers.
STYLES: dict[str, tuple[str, dict[str, Any]]] = {
    "reading": ("reading", {"color": "#56B4E9", "linewidth": 0.9}),
    "truth": ("true value", {"color": "#1A1A1A", "linewidth": 1.0}),
    "setpoint": ("setpoint", {"color": "#D55E00", "linewidth": 1.1, "linestyle": "--"}),
    "output": ("output", {"color": "#009E73", "linewidth": 1.6}),
    "valve": ("valve", {"color": "#444444", "linewidth": 0.6}),
}


def time_unit(duration: float) -> tuple[str, float]:
    """Its name, and its length in seconds."""
    units = (("days", 86400.0), ("hours", 3600.0), ("minutes", 60.0))
    return next(((unit, size) for unit, size in units if duration >= 3 * size), ("seconds", 1.0))


def plain(axes: "Axes") -> None:
    axes.grid(color="#E8E8E8", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
