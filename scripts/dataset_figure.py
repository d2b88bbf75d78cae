"""Draws docs/images/dataset.png from the tables of a data set of the shipped `family` example.

uv run python scripts/dataset_figure.py
"""

import tempfile
from importlib.resources import files
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from homeostat_sim import write_dataset

PLANT, HISTORY = 2, 1
IMAGE = Path(__file__).parents[1] / "docs" / "images" / "dataset.png"
DAY = 86400
BLUE, ORANGE, GREY, PALE = "#1f6fb2", "#d9600f", "#8a8a8a", "#f3c9a8"


def member_tables() -> dict[str, pd.DataFrame]:
    scenario = str(files("homeostat_sim") / "examples" / "family.yaml")
    with tempfile.TemporaryDirectory() as folder:
        result = write_dataset(scenario, folder, plants=PLANT + 1, twins=True)
        only = [("plant", "==", PLANT), ("history", "==", HISTORY)]
        return {name: pd.read_parquet(path, filters=only) for name, path in result.tables.items()}


def draw(data: dict[str, pd.DataFrame]) -> Figure:
    observed, truth, labels = data["observed"], data["truth"], data["labels"]
    days = observed.time_s / DAY
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    heat, effort, quality, faults = figure.subplots(4, sharex=True, height_ratios=[3, 3, 3, 2])

    heat.plot(days, observed["TT-201"], color=BLUE, lw=0.8, label="observed: TT-201")
    heat.plot(days, truth["TIC-201.cv"], color=ORANGE, lw=0.8, label="truth: TIC-201.cv")
    heat.set_ylabel("Reactor, °C")

    effort.plot(days, data["twin_observed"]["TIC-201.out"], color=GREY, lw=0.5, label="twin_observed: TIC-201.out")
    effort.plot(days, observed["TIC-201.out"], color=BLUE, lw=0.5, label="observed: TIC-201.out")
    effort.set_ylabel("Controller output, %")

    new = observed["AT-201:new_sample"]
    quality.plot(days, truth["TIC-201.q_inst"], color=ORANGE, lw=0.8, label="truth: TIC-201.q_inst")
    results = observed["AT-201"][new]
    quality.plot(labels["AT-201:made_s"][new] / DAY, results, "o", color=BLUE, ms=3, label="AT-201 at AT-201:made_s")
    quality.set_ylabel("Quality")

    for row, fault in enumerate(data["faults"].fillna({"end_s": days.max() * DAY}).itertuples()):
        faults.barh(row, (fault.end_s - fault.start_s) / DAY, 0.6, fault.start_s / DAY, color=PALE, label="in force")
        faults.plot(fault.visible_s / DAY, row, "D", color="black", ms=4, label="visible_s")
    faults.set_yticks(range(len(data["faults"])), data["faults"].part + ":" + data["faults"].kind)
    faults.set(xlabel="Days", xlim=(0, days.max()))
    faults.invert_yaxis()

    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        legend = dict(zip(names, handles, strict=True))
        axes.legend(legend.values(), legend, loc="lower left", bbox_to_anchor=(0, 0.97), ncols=2, frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    IMAGE.parent.mkdir(exist_ok=True)
    draw(member_tables()).savefig(IMAGE, dpi=110)
