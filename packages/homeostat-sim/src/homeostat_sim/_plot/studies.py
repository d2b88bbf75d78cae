"""Figures of a sweep and of a fit."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._fitting.fit import Fit
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plot.style import STYLES, plain, time_unit
from homeostat_sim._studies.sweep import Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS = 6
_DECADES = 30  # a ratio of values beyond which a scale is logarithmic
_LOWEST = {"marker": "*", "markersize": 12, "color": "#D55E00", "markeredgecolor": "white", "linestyle": ""}


def sweep_figure(table: Sweep) -> "Figure":
    """For each measure: a map over a grid of two addresses, or else its values against each address."""
    from matplotlib.figure import Figure

    varied = [address for address in table.addresses if len(set(map(str, table[address]))) > 1]
    addresses, measures = (varied or table.addresses)[:_MOST_PANELS], table.measures[:_MOST_PANELS]
    shape = tuple(size for size in table.shape if size > 1)
    is_map = len(shape) == len(varied) == 2
    rows, columns = (-(-len(measures) // 2), min(len(measures), 2)) if is_map else (len(measures), len(addresses))
    figure = Figure(figsize=(2 + 4.5 * columns, 1 + (3.8 if is_map else 2.4) * rows), layout="constrained")
    for i, measure in enumerate(measures):
        values = np.where(np.isfinite(table[measure]), table[measure], np.nan)
        values[list(table.problems)] = np.nan
        for k, address in enumerate(addresses[: 1 if is_map else None]):
            axes = figure.add_subplot(rows, columns, 1 + (i if is_map else i * columns + k))
            if is_map:
                _map(axes, table, addresses, values.reshape(shape), measure)
            else:
                _line(axes, _positions(axes.xaxis, table[address]), values, joined=len(addresses) == 1)
                axes.set(xlabel=address, ylabel=measure)
    notes = ["A star marks the lowest value. Times are in seconds."]
    if table.problems:
        notes.append(f"Left blank: {len(table.problems):,} that failed or shut down.")
    if max(len(varied), len(table.measures)) > _MOST_PANELS:
        notes.append(f"Only the first {_MOST_PANELS} are shown.")
    figure.suptitle(" ".join(notes), size=9)
    return figure


def _positions(axis: Any, values: NDArray[Any]) -> Floats:
    """Values that are not numbers are spaced evenly. Those that grow by ratios get a logarithmic axis."""
    if values.dtype == object:
        labels = list(dict.fromkeys(map(str, values)))
        axis.set_ticks(range(len(labels)), [label[:20] for label in labels])
        return np.array([labels.index(str(value)) for value in values], float)
    distinct = np.unique(values)
    if len(distinct) > 3 and distinct[0] > 0 and np.median(distinct) < 0.8 * (distinct[0] + distinct[-1]) / 2:
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})
        _plain_numbers(axis, distinct[-1] / distinct[0])
    return values.astype(float)


def _plain_numbers(axis: Any, ratio: float) -> None:
    """matplotlib labels a logarithmic axis with formulas, which are switched off for the sake of users' names."""
    from matplotlib.ticker import LogLocator, NullFormatter

    axis.set_major_locator(LogLocator(subs=(1,) if ratio > 1000 else (1, 2, 5) if ratio > 5 else "all"))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def _spread(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.max() / known.min()) if len(known) and known.min() > 0 else 1.0


def _line(axes: "Axes", x: Floats, values: Floats, joined: bool) -> None:
    order = np.argsort(x, kind="stable")
    axes.plot(x[order], values[order], marker=".", linestyle="-" if joined else "", **STYLES["truth"][1])
    axes.update_datalim(np.column_stack([x, x]), updatey=False)  # so that the blank points leave a gap
    if not np.isnan(values).all():
        axes.plot(x[np.nanargmin(values)], np.nanmin(values), **_LOWEST)  # type: ignore[arg-type]
    if _spread(values) > _DECADES:
        axes.set_yscale("log")
        _plain_numbers(axes.yaxis, _spread(values))
    plain(axes)


def _map(axes: "Axes", table: Sweep, addresses: Any, values: Floats, measure: str) -> None:
    x = _positions(axes.xaxis, table[addresses[0]].reshape(values.shape)[:, 0])
    y = _positions(axes.yaxis, table[addresses[1]].reshape(values.shape)[0])
    values, x, y = values[np.ix_(np.argsort(x), np.argsort(y))], np.sort(x), np.sort(y)
    edges = [_edges(centres, scale) for centres, scale in ((x, axes.get_xscale()), (y, axes.get_yscale()))]
    by_ratio = _spread(values) > _DECADES
    mesh = axes.pcolormesh(*edges, values.T, norm="log" if by_ratio else "linear", rasterized=True)
    bar = axes.figure.colorbar(mesh, ax=axes)
    if by_ratio:
        _plain_numbers(bar.ax.yaxis, _spread(values))
    if not np.isnan(values).all():
        i, j = np.unravel_index(np.nanargmin(values), values.shape)
        axes.plot(x[i], y[j], **_LOWEST)  # type: ignore[arg-type]
    axes.set(xlabel=addresses[0], ylabel=addresses[1])
    axes.set_title(measure, loc="left", weight="bold", size=9.5)


def _edges(centres: Floats, scale: str) -> Floats:
    padded = np.pad(np.log(centres) if scale == "log" else centres, 1, "reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if scale == "log" else edges


def fit_figure(found: Fit) -> "Figure":
    """For each matched signal: the record with the model over it, and then what the model leaves unexplained."""
    from matplotlib.figure import Figure

    shown = list(found.comparisons.items())[:_MOST_PANELS]
    figure = Figure(figsize=(11, 0.6 + 3.8 * len(shown)), layout="constrained")
    grid = figure.subplots(2 * len(shown), sharex=True, height_ratios=[2.4, 1] * len(shown))
    unit, size = time_unit(max(each.seconds[-1] for _, each in shown))
    for (signal, each), top, bottom in zip(shown, grid[::2], grid[1::2], strict=True):
        dots = {"marker": ".", "markersize": 3, "linestyle": "", "rasterized": True, **STYLES["reading"][1]}
        times = each.seconds / size
        top.plot(times, each.measured, **dots)
        top.plot(times, each.simulated, **STYLES["truth"][1])
        labels = [f"{each.column[:30]} record", f"{signal[:30]} model"]
        top.legend(top.lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        top.set_title(f"{signal}: RMS error {each.rmse:.3g}", loc="left", weight="bold", size=9.5)
        top.set_ylabel(found.plant.signals[signal].unit[:20])
        bottom.plot(times, each.measured - each.simulated, **dots)
        bottom.axhline(0, **STYLES["valve"][1])
        bottom.set_ylabel("record − model")
        plain(top)
        plain(bottom)
    grid[-1].set_xlabel(f"time, {unit}")
    values = [f"{name} = {x:.4g} ± {1.96 * found.standard_errors[name]:.2g}" for name, x in found.values.items()]
    if values:
        figure.suptitle(",   ".join(values[:_MOST_PANELS]) + " (95 %)", size=9, wrap=True)
    return figure
