"""Draw docs/images/cascade.png from the first scenario in docs/sim/control.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

from homeostat_sim import simulate
from homeostat_sim.reading import Document

docs = Path(__file__).resolve().parents[1] / "docs"
run = simulate(Document.parse(re.findall(r"```yaml\n(.*?)```", (docs / "sim/control.md").read_text(), re.S)[0]))
hours = run.seconds / 3600

figure = Figure(figsize=(8, 4.2), layout="constrained")
top, bottom = figure.subplots(2, sharex=True, height_ratios=[2, 1])
for name, loop, colour in (("Single loop", "TIC-2", "#d55e00"), ("Cascade", "TIC-1", "#0072b2")):
    values = run[f"{loop}.cv"]
    top.plot(hours, values, color=colour, linewidth=1.2, label=f"{name}: sd {values.std():.2f} °C")
top.set_ylabel("True outlet (°C)")
top.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
bottom.plot(hours, run["header"], color="#555555", linewidth=1)
bottom.set(xlabel="Hours", ylabel="Header (bar)", xlim=(0, hours[-1]))
for axes in (top, bottom):
    axes.spines[["top", "right"]].set_visible(False)
figure.savefig(docs / "images" / "cascade.png", dpi=110)
