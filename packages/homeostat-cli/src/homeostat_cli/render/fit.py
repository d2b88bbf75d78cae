"""A fit, for the command and for assistants: its values, the fitted scenario and its plot."""

import hashlib
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import homeostat_eval
from homeostat_cli import addresses
from homeostat_cli.files import PLOT_SIGNATURE, save_output
from homeostat_cli.plugin.recognise import read_file
from homeostat_cli.render.outcome import Outcome, check_file, check_plot, draw, misuse, succeeded, writing
from homeostat_cli.render.scenario import Source, label
from homeostat_cli.text import counted, table
from homeostat_sim import Fit, Options, authoring, fit


@dataclass(frozen=True)
class FitRequest:
    """As the command or an assistant gave it. A range or a prior may still be text."""

    records: Sequence[Path]
    match: Mapping[str, Any]
    vary: Mapping[str, Any]
    priors: Mapping[str, Any]
    overrides: Mapping[str, Any]
    method: Literal["simulation", "filter"]
    loss: Literal["squares", "soft_l1"]
    offset: str | float | None
    max_time: str | float | None


def run_fit(
    source: Source, request: FitRequest, options: Options, out: Path | None = None, plot: Path | None = None
) -> Outcome:
    """Raises ScenarioError or RunError."""
    ranges = {address: addresses.bounds(address, given) for address, given in request.vary.items()}
    priors = {address: addresses.prior(address, given) for address, given in request.priors.items()}
    if out and out.suffix.lower() not in {".yaml", ".yml"}:
        raise misuse("--out", f"{out} is not the name of a YAML file", "End it in .yaml.")
    # People go on to edit a fitted scenario, so only one that still matches its first line is replaced.
    unedited = _heading(read_file(out).partition(b"\n")[2]) if out else b""
    check_file("--out", out, unedited, [source, *request.records])
    check_plot(plot, [source, *request.records])
    found = fit(
        addresses.with_overrides(source, request.overrides, [*ranges, *priors]),
        list(request.records),
        match=request.match,
        parameters=ranges,
        priors=priors,
        method=request.method,
        loss=request.loss,
        offset=request.offset,
        max_time=request.max_time,
        options=options,
    )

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
        [*_sections(label(source), request, found), [f"Wrote {file}" for file in files]],
        found.warnings,
        values=dict(found.values),
        standard_errors=dict(found.standard_errors),
        intervals=dict(found.intervals),
        comparisons={
            signal: {"column": each.column, "rows": len(each.seconds), "rmse": each.rmse, "r_squared": each.r_squared}
            for signal, each in found.comparisons.items()
        },
        log_likelihood=found.log_likelihood,
        aic=found.aic,
        bic=found.bic,
        idle=list(found.idle),
        noise=dict(found.noise),
        files=files,
    )


def _sections(name: str, request: FitRequest, found: Fit) -> Iterator[list[str]]:
    fitted = f"{counted(len(found.values), 'parameter')} fitted to" if found.values else "compared with"
    yield [f"{name}: {fitted} {', '.join(map(str, request.records))}; times are in seconds"]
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
    notes = [f"BIC {found.bic:,.1f} and AIC {found.aic:,.1f}; of two models of these rows, the lower is the better"]
    if request.method == "filter":
        notes.append("The errors are those of the filter's predictions, one row ahead")
    notes += [f"The noise on {signal} has a standard deviation of {size:.3g}" for signal, size in found.noise.items()]
    if found.idle:
        notes.append(f"Not shown to differ from their priors' means: {', '.join(found.idle)}")
    yield notes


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
