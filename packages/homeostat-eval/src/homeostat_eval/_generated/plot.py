"""Draws an answer against the truth."""

import math
import os
from pathlib import Path
from typing import IO, Any

from homeostat_eval._generated.family import Grade

_MOST_PANELS = 48
# Okabe and Ito's colours, which stay apart for colour-blind readers. The first line is the truth.
_STYLES = (("#1A1A1A", "-"), ("#D55E00", "--"), ("#56B4E9", ":"), ("#009E73", "-."))
_SETTINGS: Any = {"text.parse_math": False, "font.size": 8.5, "axes.formatter.useoffset": False}
# The command knows its own pictures by this, and replaces no others.
_SIGNED = {kind: {"Creator": "Drawn by Homeostat"} for kind in ("png", "svg", "pdf")}


def save_plot(
    grade: Grade, file: str | os.PathLike[str] | IO[bytes], *, title: str = "", format: str | None = None
) -> None:
    """Write a grade's panels to a file. Without `format`, its name decides the format. Needs Matplotlib."""
    import matplotlib
    from matplotlib.figure import Figure

    panels = grade.panels[:_MOST_PANELS]
    columns = 1 if len(panels) <= 4 else 2 if len(panels) <= 12 else 3
    rows = max(math.ceil(len(panels) / columns), 1)
    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(figsize=(max(9, 5 * columns), 1.2 + 1.6 * rows), layout="constrained")
        left_out = f" ({len(grade.panels) - len(panels)} more panels left out)" if grade.panels != panels else ""
        figure.suptitle(f"{title}{': ' if title else ''}score {grade.score:.2f}{left_out}\n{grade.reason}", wrap=True)
        styles, legend = dict[str, tuple[str, str]](), {}
        for i, panel in enumerate(panels):
            axes = figure.add_subplot(rows, columns, i + 1)
            for label, values in panel.lines.items():
                colour, dashes = styles.setdefault(label, _STYLES[len(styles) % len(_STYLES)])
                (legend[label],) = axes.plot(panel.hours, values, color=colour, linestyle=dashes, linewidth=1.1)
            axes.set_title(panel.title, loc="left", fontsize=8.5)
            axes.set_xlabel("hours" if i >= len(panels) - columns else "")
        if legend:
            figure.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend), frameon=False)
        kind = format or (Path(file).suffix[1:] if isinstance(file, str | os.PathLike) else "") or "png"
        figure.savefig(file, format=format, dpi=110, metadata=_SIGNED.get(kind.lower()))
