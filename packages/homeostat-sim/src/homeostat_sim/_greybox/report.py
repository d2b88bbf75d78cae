"""What an engineer looks at after a fit, in a screenful."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from homeostat_sim._estimation.estimate import Estimate, Innovations
from homeostat_sim._fitting.fit import Fit
from homeostat_sim._fitting.parameters import Parameter
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._scenario.scalars import format_duration

_LONGEST_ECHO = 20  # rows from a move to an error that it may have caused
_BEYOND_CHANCE = 4.5  # standard errors, since hundreds of correlations are tried
_FAR = 2.5  # of a prior's standard deviations


@dataclass(frozen=True, eq=False)
class FitReport:
    """Prints as a table of each reading's errors, the values, and `hints` at what the model lacks."""

    fit: Fit
    estimate: Estimate
    hints: tuple[str, ...]

    def __str__(self) -> str:
        ahead = f"{format_duration(self.estimate.ahead)} ahead"
        lines = [f"{'reading':12}{'rms (1 is right)':>17}{'error 1 row ahead':>19}{ahead:>13}{'its own sd':>12}"]
        for tag, one in self.estimate.innovations.items():
            spread = float(np.std(one.measured))
            lines.append(f"{tag:12}{one.rms:17.2f}{one.rmse:19.2g}{one.rmse_ahead:13.2g}{spread:12.2g}")
        values = {address.partition(".")[2]: value for address, value in self.fit.values.items()}
        upsets = [name.removesuffix(".std") for name in values if name.endswith(".std")]
        lines.append("values: " + " ".join(f"{name}={x:.3g}" for name, x in values.items() if "." not in name))
        sizes = (f"{name}={values[f'{name}.std']:.2g} ({_rounded(values[f'{name}.tau'])})" for name in upsets)
        lines += [f"upsets: {' '.join(sizes)}", f"bic: {self.fit.bic:.0f} (lower is better, on the same rows)"]
        return "\n".join([*lines, *self.hints])


def report_of(
    fit: Fit,
    estimate: Estimate,
    parameters: Sequence[Parameter],
    inputs: Mapping[str, Floats],
    every: float,
    has_moved: bool,
) -> FitReport:
    hints = [hint for tag, one in estimate.innovations.items() for hint in _echoes(tag, one, inputs, every)]
    if hints:  # errors that follow a move are not white, which the intervals take them to be
        unknown = dict.fromkeys(fit.values, math.inf)
        fit = replace(fit, standard_errors=unknown, intervals=dict.fromkeys(unknown, (-math.inf, math.inf)), idle=())
        hints.append("So there are no intervals. After sharp steps, even a right `delay` may need a higher order")
    hints += [
        f"No upset can explain {tag}, which bends the other values. Give its balances an upset or a missing term"
        for tag in estimate.innovations
        if any(each.code == "misfit" and each.location == f"match[{tag}]" for each in estimate.warnings)
    ]
    values = {address.partition(".")[2]: value for address, value in fit.values.items()}
    far = [each.name for each in parameters if _is_far(each, values[each.name])]
    if far:
        hints.append(f"Far from their priors, so check the guesses and their equations: {', '.join(far)}")
    hints += [
        f"{each.reason} [{each.code}]" for each in fit.warnings if each.code not in {"at_bound", "misfit", "history"}
    ]
    if not has_moved and any(each.code == "not_converged" for each in fit.warnings):
        hints.append("The search took no step, so the values are as they were. Raise `max_time`, or fit fewer rows")
    return FitReport(fit, estimate, tuple(hints))


def _echoes(tag: str, innovations: Innovations, inputs: Mapping[str, Floats], every: float) -> Iterator[str]:
    """Errors of a right model are independent of all earlier moves, even in a closed loop. Yields the plainest."""
    rows, errors = np.round(innovations.seconds / every).astype(int), innovations.normalised
    earlier, found = np.maximum(rows - np.arange(1, _LONGEST_ECHO + 1)[:, None], 0), []
    for name, values in inputs.items():
        moves = np.diff(values, prepend=values[0])[earlier]
        sizes = moves @ errors / (np.linalg.norm(moves, axis=1) * max(innovations.rms, 1) + 1e-300)
        found.append((float(sizes[back := int(np.abs(sizes).argmax())]), name, back + 1))
    for size, name, back in sorted(found, key=lambda each: -abs(each[0]))[:2]:
        if abs(size) > _BEYOND_CHANCE:
            yield (
                f"{tag} is {'above' if size > 0 else 'below'} its prediction {format_duration(back * every)} after "
                f"{name} rises ({abs(size):.0f} standard errors): that path lacks a term, or has a wrong lag or delay"
            )


def _is_far(parameter: Parameter, value: float) -> bool:
    middle, deviation = parameter.prior or (value, 1)
    return abs(math.log(value / middle) if parameter.by_factor else value - middle) > _FAR * deviation


def _rounded(seconds: float) -> str:
    unit, size = next((each for each in (("h", 3600), ("min", 60)) if seconds >= each[1]), ("s", 1))
    return f"{seconds / size:.2g}{unit}"
