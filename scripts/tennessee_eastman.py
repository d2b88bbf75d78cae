"""Compare the Tennessee Eastman example with the public data of Russell, Chiang and Braatz.

    uv run scripts/tennessee_eastman.py FOLDER

FOLDER holds d00_te.dat to d20_te.dat, from github.com/camaramm/tennessee-eastman-profBraatz. Each file is one run of
48 h with its fault from 8 h. The example is run on several lanes, which show how much one run can differ from another.
Prints Markdown.
"""

import argparse
from importlib.resources import files
from pathlib import Path

import numpy as np
import yaml

from homeostat_sim import load, simulate

FAULT_ROW, ROWS_AN_HOUR = 160, 20
BAND = 4  # standard deviations between lanes
VALVES = ("FIC-2", "FIC-3", "FIC-1", "FIC-4", "FIC-5", "FIC-10", "LIC-12", "LIC-15", "FIC-19", "TIC-21", "FIC-17")
# An analyser's loop moves these setpoints at the very time of a row. The public simulator writes that row before the
# valve answers, so these valves are read one step earlier.
READ_EARLIER = ("FIC-1", "FIC-2", "FIC-3", "FIC-10")


def scenario(number: int, lanes: int) -> dict:
    example = yaml.safe_load((files("homeostat_sim") / "examples" / "tennessee_eastman.yaml").read_text())
    fault = [{"at": "8h", "target": "TE", "fault": f"idv{number}"}] if number else []
    earlier = [
        {"id": f"{loop}_out", "op": "delay", "delay": example["dt"], "inputs": {"u": f"{loop}.out"}}
        for loop in READ_EARLIER
    ]
    return example | {"lanes": lanes, "interventions": fault, "custom": example["custom"] + earlier}


def columns() -> list[str]:
    """The 41 measurements and 11 valves, in the order of the files."""
    tags = sorted(load(scenario(0, 1)).instruments, key=lambda tag: int(tag.partition("-")[2]))
    return [*tags, *(f"{loop}_out" if loop in READ_EARLIER else f"{loop}.out" for loop in VALVES)]


def compare(number: int, folder: Path, names: list[str], lanes: int, normal: np.ndarray) -> list[str]:
    public = np.loadtxt(folder / f"d{number:02}_te.dat").T
    run = simulate(scenario(number, lanes), signals=names)
    ours = np.array([[run.lane(lane)[name] for name in names] for lane in range(lanes)])

    # The public simulator freezes at a shutdown, and goes on writing rows.
    frozen = np.flatnonzero(public[6] >= 2999.5)
    trips = [event.time / 3600 for lane in range(lanes) if (event := run.lane(lane).shutdown)]
    end = min([*frozen[:1], *(int(hours * ROWS_AN_HOUR) for hours in trips), public.shape[1]])
    public, ours = public[:, FAULT_ROW:end], ours[:, :, FAULT_ROW:end]

    pairs = [(public.mean(1), ours.mean(2)), (np.log(public.std(1)), np.log(ours.std(2)))]
    # Runs that agree to a hundredth of the normal noise agree, however alike the lanes are.
    floors = [0.01 * normal.std(1), 0.01]
    off = np.abs(
        [
            (one - many.mean(0)) / np.hypot(many.std(0, ddof=1), floor)
            for (one, many), floor in zip(pairs, floors, strict=True)
        ]
    )
    most = int(np.argmax(np.sqrt(((public.T - normal.mean(1)) ** 2).mean(0)) / normal.std(1)))
    outside = [f"{('mean', 'sd')[kind]} of {names[i]}" for kind, i in np.argwhere(off > BAND)]
    shutdown = f"{frozen[0] / ROWS_AN_HOUR:.1f} h" if len(frozen) else "none"
    shutdown += f"; {min(trips):.1f} to {max(trips):.1f} h in {len(trips)} of {lanes} lanes" if trips else "; none"
    return [
        f"idv{number}" if number else "none",
        names[most],
        f"{public[most].mean():.4g} ± {public[most].std():.3g}",
        f"{ours[:, most].mean():.4g} ± {ours[:, most].std(1).mean():.3g}",
        f"{off.size - len(outside)}" + (f" (not {', '.join(outside)})" if outside else ""),
        shutdown if len(frozen) or trips else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lanes", type=int, default=12)
    parser.add_argument("--only", type=int, nargs="+", default=range(21), help="the faults' numbers; 0 is none")
    options = parser.parse_args()
    names, normal = columns(), np.loadtxt(options.folder / "d00_te.dat").T
    print("| Fault | Moves most | Public | Homeostat | Of 104 statistics, agree | Shutdown: public; Homeostat |")
    print("|---" * 6 + "|")
    for number in options.only:
        print("| " + " | ".join(compare(number, options.folder, names, options.lanes, normal)) + " |", flush=True)


if __name__ == "__main__":
    main()
