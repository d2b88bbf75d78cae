"""What the commands that simulate have in common: their outcome, and the files that they are asked to write."""

import io
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from homeostat_cli.files import PLOT_SIGNATURE, ForeignFile, check_output
from homeostat_cli.render.problems import problem_data, problem_lines
from homeostat_sim import Fit, Options, Plant, Problem, RunError, ScenarioError, Sweep

_PICTURES = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class Outcome:
    """Bad input and a failed run are outcomes too."""

    text: str
    problems: str
    data: dict[str, Any]


def succeeded(name: str, sections: Iterable[Sequence[str]], warnings: Sequence[Problem], **data: Any) -> Outcome:
    text = "\n\n".join("\n".join(lines) for lines in sections if lines)
    return Outcome(text, "\n".join(problem_lines(name, (), warnings)), problem_data(name, (), warnings) | _finite(data))


def failed(name: str, error: ScenarioError | RunError, warnings: Sequence[Problem] = ()) -> Outcome:
    errors, warnings = (
        ([error.problem], warnings) if isinstance(error, RunError) else (list(error.errors), error.warnings)
    )
    return Outcome("", "\n".join(problem_lines(name, errors, warnings)), problem_data(name, errors, warnings))


def misuse(flag: str, reason: str, fix: str) -> RunError:
    return RunError(Problem("usage", flag, None, reason, fix))


def check_plot(plot: Path | None, others: Iterable[object]) -> None:
    if plot and plot.suffix.lower() not in _PICTURES:
        raise misuse("--plot", f"{plot} names no picture format", f"End it in {' or '.join(_PICTURES)}.")
    check_file("--plot", plot, PLOT_SIGNATURE, others)


def check_file(flag: str, path: Path | None, signature: bytes, others: Iterable[object]) -> None:
    """Refuses before the run what would otherwise fail after it. `others` are the paths that the run uses."""
    if path is None:
        return
    with writing(flag, path):
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if path.resolve() in {other.resolve() for other in others if isinstance(other, Path)}:
            raise misuse(flag, f"the run already reads or writes {path}", "Name another file.")
        if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            fix = "Name a file in a folder you can write to."
            raise RunError(Problem("unwritable", flag, None, f"cannot write {path}", fix))
        check_output(path, signature)


@contextmanager
def writing(flag: str, path: Path) -> Iterator[None]:
    try:
        yield
    except ForeignFile as error:
        reason = f"cannot write {path}: {error.strerror}"
        raise RunError(Problem("would_overwrite", flag, None, reason, "Name another file, or remove it.")) from None
    except OSError as error:
        reason = f"cannot write {path}: {error.strerror or error}"
        raise RunError(Problem("unwritable", flag, None, reason, "Name a place that you can write to.")) from None


def draw(source: Plant | Sweep | Fit, plot: Path, options: Options) -> bytes:
    from homeostat_sim.plotting import save_plot

    buffer = io.BytesIO()
    save_plot(source, buffer, format=plot.suffix.lower()[1:], options=options)
    return buffer.getvalue()


def _finite(value: Any) -> Any:
    """JSON has no infinity and no NaN, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_finite, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value
