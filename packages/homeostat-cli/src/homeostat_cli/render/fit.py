"""A fit, for the command and for assistants: its values, the fitted scenario and its plot."""

import hashlib
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import homeostat_eval
from homeostat_cli import addresses
from homeostat_cli.files import PLOT_SIGNATURE, save_output
from homeostat_cli.plugin.recognise import read_file
from homeostat_cli.render.outcome import Outcome, check_file, check_plot, draw, misuse, succeeded, writing
from homeostat_cli.render.scenario import Source, label
from homeostat_cli.text import counted, table
from homeostat_sim import Fit, Options, authoring, fit


def run_fit(
    source: Source,
    record: Path,
    match: Mapping[str, Any],
    vary: Mapping[str, Any],
    overrides: Mapping[str, Any],
    offset: str | float | None,
    options: Options,
    out: Path | None = None,
    plot: Path | None = None,
) -> Outcome:
    """Raises ScenarioError or RunError."""
    ranges = {address: addresses.bounds(address, given) for address, given in vary.items()}
    if out and out.suffix.lower() not in {".yaml", ".yml"}:
        raise misuse("--out", f"{out} is not the name of a YAML file", "End it in .yaml.")
    # People go on to edit a fitted scenario, so only one that still matches its first line is replaced.
    unedited = _heading(read_file(out).partition(b"\n")[2]) if out else b""
    check_file("--out", out, unedited, [source, record])
    check_plot(plot, [source, record])
    scenario = addresses.with_overrides(source, overrides, ranges)
    found = fit(scenario, record, match=match, parameters=ranges, offset=offset, options=options)

    picture = draw(found, plot, options) if plot else b""
    if out:
        with writing("--out", out):
            text = _fitted_scenario(found, out.absolute().parent)
            save_output(out, _heading(text) + text, unedited)
    if plot:
        with writing("--plot", plot):
            save_output(plot, picture, PLOT_SIGNATURE)
    files = [str(path) for path in (out, plot) if path]
    return succeeded(
        label(source),
        [*_sections(label(source), record, found), [f"Wrote {file}" for file in files]],
        found.warnings,
        values=dict(found.values),
        standard_errors=dict(found.standard_errors),
        intervals=dict(found.intervals),
        comparisons={
            signal: {"column": each.column, "rows": len(each.seconds), "rmse": each.rmse, "r_squared": each.r_squared}
            for signal, each in found.comparisons.items()
        },
        files=files,
    )


def _sections(name: str, record: Path, found: Fit) -> Iterator[list[str]]:
    fitted = f"{counted(len(found.values), 'parameter')} fitted to" if found.values else "compared with"
    yield [f"{name}: {fitted} {record}; times are in seconds"]
    if found.values:
        rows = [["parameter", "value", "standard error", "95 % interval"]]
        for address, (low, high) in found.intervals.items():
            error = found.standard_errors[address]
            spread = [f"{error:.2g}", f"{low:.5g} to {high:.5g}"] if math.isfinite(error) else ["-", "unknown"]
            rows.append([address, f"{found.values[address]:.5g}", *spread])
        yield table(rows, "<>><")
    rows = [["signal", "column", "rows", "RMS error", "variance explained"]]
    for signal, each in found.comparisons.items():
        share = "-" if math.isnan(each.r_squared) else f"{100 * each.r_squared:.1f} %"
        rows.append([signal, each.column, f"{len(each.seconds):,}", f"{each.rmse:.3g}", share])
    yield table(rows, "<<>>>")


def _heading(text: bytes) -> bytes:
    return f"# Fitted by Homeostat. The checksum of the rest is {hashlib.sha256(text).hexdigest()[:16]}.\n".encode()


def _fitted_scenario(found: Fit, folder: Path) -> bytes:
    """With the paths that it replays made relative to its new folder."""
    document = found.plant.document
    replayed = {source.parameters["path"] for source in found.plant.sources if source.kind == "file"}

    def moved(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: moved(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [*map(moved, value)]
        if key.lower() == "path" and value in replayed and not Path(value).is_absolute():
            return os.path.relpath((document.folder / value).resolve(), folder.resolve())
        return value

    fitted = replace(document, data=moved(document.data), folder=folder)
    return authoring.convert(fitted, "yaml", checks=homeostat_eval.CHECKS).encode()
