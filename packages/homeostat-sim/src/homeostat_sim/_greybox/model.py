"""A model from a plant's balances, with all that lies between its log, a fit and a controller."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from homeostat_sim._estimation.estimate import Estimate, estimate
from homeostat_sim._fitting.fit import fit
from homeostat_sim._fitting.parameters import read_parameters
from homeostat_sim._greybox.equations import Equations
from homeostat_sim._greybox.log import Log, Row, Rows, listed, number_in
from homeostat_sim._greybox.report import FitReport, report_of
from homeostat_sim._plant.load import load
from homeostat_sim._plant.plant import Plant
from homeostat_sim._problems import Invalid, quote, suggest
from homeostat_sim._scenario.document import Document, Findings
from homeostat_sim._scenario.scalars import parse_duration

if TYPE_CHECKING:
    import pandas as pd

UNIT = "P"
_FORMAT = "homeostat-values/1"
_USUAL_WANDER = 180  # rows
_READ_DOUBT, _GUESSED_DOUBT = 0.03, 0.25  # of a state's first value
_TOLERANCE = 1e-4  # of the solver, for each step; the readings correct far more than that
_ENDLESS = 10**6  # rows


class GreyBox:
    """A plant's balances with priors, to `fit` to its rows and hand to a `Controller`. Raises ScenarioError.

    A row maps tags to the readings at one moment, and to the moves that were in force up to it. Rows are `every` apart.

    - `rates` and `signals` are as in a scenario's model, per `time`. They may also use `lag(x, time)`, and
      `delay(x, time)` for a dead time. Those times are expressions, in the same unit.
    - `moved` and `measured` map the names of inputs to their tags.
    - `readings` map a tag to (expression, noise), or for an analyser to (expression, noise, delay).
    - `parameters`: a number is a size that is known to a factor of 2, and (4, "x5") to 5. (0, 0.5) is a mean and a
      standard deviation.
    - `upsets` are unrecorded inputs that wander about zero: a size, or (size, time). Both are fitted.
    - `start` has first values, as a number or (number, doubt). A reading of one state alone gives that state's.
    - `file` keeps the fitted values between programs. A parameter whose prior has been edited starts afresh.
    """

    def __init__(
        self,
        *,
        every: float | str,
        time: Literal["s", "min", "h", "d"],
        rates: Mapping[str, str],
        moved: Mapping[str, str],
        readings: Mapping[str, tuple[str, float] | tuple[str, float, float | str]],
        measured: Mapping[str, str] | None = None,
        signals: Mapping[str, str] | None = None,
        parameters: Mapping[str, float | tuple[float, float | str]] | None = None,
        upsets: Mapping[str, float | tuple[float, float | str]] | None = None,
        start: Mapping[str, float | tuple[float, float]] | None = None,
        file: str | os.PathLike[str] | None = None,
    ) -> None:
        findings = Findings(Document.read({}))
        with findings.at(("every",)):
            if not (step := parse_duration(every)):
                raise Invalid("out_of_range", "rows cannot be 0s apart", "Give the time from one row to the next.")
        with findings.at(("time",)):
            unit = parse_duration(f"1{time}")
        findings.raise_errors()
        self.every, self.moved, self.measured = step, dict(moved), dict(measured or {})
        self._time, self._start, self._upsets = time, dict(start or {}), dict(upsets or {})
        self._file = None if file is None else Path(file)
        self._equations = equations = Equations(step / unit)
        for key, given, into in (("signals", signals or {}, equations.signals), ("rates", rates, equations.rates)):
            for name, text in given.items():
                with findings.at((f"{key}[{name}]",)):
                    into[name] = equations.expanded(str(text))
        self.delays: dict[str, int] = {}  # in rows
        self._sensors: dict[str, tuple[str, float]] = {}
        for tag, entry in readings.items():
            with findings.at((f"readings[{tag}]",)):
                self._add_reading(tag, entry)
        for name in (name for name in self._start if name not in rates):
            findings.error(("start",), "unknown_target", f"{quote(name)} has no rate", suggest(name, rates))
        self._read_by: dict[str, str] = {}  # the tag of a reading that depends on this state alone
        for tag, (signal, _) in self._sensors.items():
            if len(states := equations.reach(signal, rates, at_rest=True)) == 1:
                self._read_by.setdefault(states.pop(), tag)
        for name in (name for name in rates if name not in (*self._start, *self._read_by)):
            reason = f"no reading gives the first value of {name}"
            findings.error(("start",), "missing_key", reason, f"Add a guess, as in start={{{name!r}: 1.5}}.")
        self._priors = {name: _pair(prior, "x2") for name, prior in (parameters or {}).items()}
        for name, upset in self._upsets.items():
            with findings.at((f"upsets[{name}]",)):
                size, lasts = _pair(upset, _USUAL_WANDER * step)
                self._priors |= {f"{name}.std": (size, "x3"), f"{name}.tau": (parse_duration(lasts), "x3")}
        self._parameters = read_parameters(None, self._priors, findings)
        findings.raise_errors()
        self.values = {each.name: each.prior[0] for each in self._parameters if each.prior} | self._kept()

    def fit(self, rows: Rows, max_time: float | str | None = 20) -> FitReport:
        """Carries on from `values`, and replaces them. Print the result. Raises ScenarioError or RunError.

        `max_time` is for the search. The report then takes one more pass through the rows.
        """
        (plant, doubts), record = self.plant(rows := listed(rows), is_replayed=True), self.record(rows)
        # A wander that is quicker than the rows has other equations, and is noise by then.
        ranges = {
            f"{UNIT}.{each.name}": (max(each.low, self.every), max(each.high, 100 * self.every))
            for each in self._parameters
            if each.name.endswith(".tau")
        }
        priors, match = {f"{UNIT}.{name}": prior for name, prior in self._priors.items()}, self._match(record)
        found = fit(
            plant,
            record,
            match=match,
            parameters=ranges,
            priors=priors,
            method="filter",
            initial=doubts,
            max_time=max_time,
        )
        before, self.values = self.values, {address.partition(".")[2]: x for address, x in found.values.items()}
        has_moved = not all(
            math.isclose(x, before[name], rel_tol=1e-6, abs_tol=1e-12) for name, x in self.values.items()
        )
        self._keep()
        inputs = {tag: record[tag].to_numpy() for tag in (*self.moved.values(), *self.measured.values())}
        return report_of(found, self.estimate(rows), self._parameters, inputs, self.every, has_moved)

    def estimate(self, rows: Rows, ahead: float | str | None = None) -> Estimate:
        """As `estimate`. Its `values` have the states, the signals and the upsets, as P.name."""
        (plant, doubts), record = self.plant(rows := listed(rows), is_replayed=True), self.record(rows)
        names = [name for name in self.names if not name.startswith(("lag_", "delay_", "reading_"))]
        signals = [f"{UNIT}.{name}" for name in names if f"{UNIT}.{name}" in plant.signals]
        return estimate(plant, record, match=self._match(record), signals=signals, initial=doubts, ahead=ahead)

    @property
    def names(self) -> list[str]:
        """Of all that moves in the model."""
        return [*self._equations.rates, *self._equations.signals, *self._upsets, *self.moved, *self.measured]

    def new_log(self) -> Log:
        return Log([*self.moved.values(), *self.measured.values()], self.delays)

    def record(self, rows: Rows) -> "pd.DataFrame":
        """The rows as `fit` takes them: each move in the row where it began, and each result in that of its sample."""
        import pandas as pd

        (log := self.new_log()).extend(listed(rows))
        record = pd.DataFrame([inputs | seen for inputs, seen in zip(log.inputs, log.readings, strict=True)])
        for tag in self.moved.values():
            record[tag] = [each[tag] for each in (*log.inputs[1:], log.inputs[-1])]
        return record.assign(time_s=self.every * record.index)

    def plant(
        self, rows: Rows, is_replayed: bool = False, values: Mapping[str, float] | None = None
    ) -> tuple[Plant, dict[str, float]]:
        """The model as it was at the first row, with inputs that are free or replayed, and each state's doubt."""
        rows, values, equations = listed(rows), {**self.values, **(values or {})}, self._equations
        self.new_log().extend(rows[:1])
        parameters, tags = {name: x for name, x in values.items() if "." not in name}, self.moved | self.measured
        ports = {name: number_in(rows[0], tag) for name, tag in tags.items()} | dict.fromkeys(self._upsets, 0.0)
        states, doubts = self._first_states(rows, parameters | ports)
        sources: dict[str, dict[str, Any]] = {
            name: {"kind": "ou", "std": values[f"{name}.std"], "tau": values[f"{name}.tau"]} for name in self._upsets
        }
        if is_replayed:
            replay = {"kind": "file", "path": self.record(rows), "interpolation": "hold"}
            sources |= {name: replay | {"column": tag} for name, tag in tags.items()}
        model = {"time": self._time, "parameters": parameters, "ports": ports, "states": states}
        scenario = {
            "duration": self.every * (len(rows) if is_replayed else _ENDLESS),
            "dt": self.every,
            "init": "none",
            "tolerance": _TOLERANCE,
            "models": {"plant": model | {"signals": equations.signals, "rates": equations.rates}},
            "units": [{"id": UNIT, "template": "plant"}],
            "exogenous": [{"target": f"{UNIT}.{name}", "source": source} for name, source in sources.items()],
            "instruments": [
                {"tag": tag, "measures": f"{UNIT}.{signal}", "sensor": "ideal", "span": [-1e12, 1e12], "noise": noise}
                for tag, (signal, noise) in self._sensors.items()
            ],
        }
        return load(scenario), {f"{UNIT}.{name}": doubt for name, doubt in doubts.items() if doubt}

    def _add_reading(self, tag: str, entry: Any) -> None:
        if not isinstance(entry, tuple | list) or len(entry) not in (2, 3) or not entry[1]:
            fix = 'Write ("T", 0.05) with a noise above 0, or ("B", 0.004, "10min") for an analyser.'
            raise Invalid("wrong_type", f"{quote(entry)} is not a reading", fix)
        if (signal := self._equations.expanded(str(entry[0]))) not in self._equations.rates:
            name = f"reading_{len(self._sensors) + 1}"
            self._equations.signals[name], signal = signal, name
        if self._equations.reach(signal, self.moved, at_rest=False):  # a row is read before its move is made
            signal = self._equations.a_moment_ago(signal)
        self._sensors[tag] = signal, entry[1]
        self.delays[tag] = max(round(parse_duration(entry[2]) / self.every), 1) if entry[2:] else 0

    def _first_states(
        self, rows: Sequence[Row], others: Mapping[str, float]
    ) -> tuple[dict[str, float], dict[str, float]]:
        equations, given = self._equations, dict(self._start)
        for state, tag in self._read_by.items():
            (signal, noise), seen = self._sensors[tag], (number_in(row, tag) for row in rows)
            reading, guess = next(filter(math.isfinite, seen), math.nan), _pair(given.get(state, 1.0), None)[0]
            with suppress(Invalid, ZeroDivisionError):  # loading the model says what is wrong, and where
                first, slope = equations.solved(signal, reading, state, {**others, state: guess})
                if math.isfinite(first):
                    given[state] = first, math.hypot(2 * noise / slope, _READ_DOUBT * first)
            given.setdefault(state, guess)
        states = {name: float(_pair(entry, None)[0]) for name, entry in given.items()}
        doubts = {name: _pair(entry, _GUESSED_DOUBT * abs(states[name]))[1] for name, entry in given.items()}
        known, trailing = {**others, **states}, {}
        for state in equations.follows:
            try:
                trailing[state] = first = equations.value_of(state, known)
                # It is in doubt as far as what it follows is.
                moved = (
                    equations.value_of(state, known | {x: known[x] + doubts[x]})
                    for x in equations.reach(state, given, at_rest=True)
                )
                doubts[state] = math.hypot(*(each - first for each in moved))
            except Invalid:
                trailing[state] = 0.0  # loading the model says what is wrong, and where
        return states | trailing, doubts

    def _match(self, record: "pd.DataFrame") -> dict[str, str]:
        return {tag: tag for tag in self._sensors if record[tag].notna().any()}

    def _kept(self) -> dict[str, float]:
        if self._file is None or not self._file.exists():
            return {}
        try:
            stored = json.loads(self._file.read_text())
            entries: Any = stored["parameters"] if stored["format"] == _FORMAT else None
            same = (
                name for name, prior in self._priors.items() if name in entries and entries[name]["prior"] == [*prior]
            )
            return {name: float(entries[name]["value"]) for name in same}
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{self._file} does not hold a model's fitted values. Give another `file`.") from None

    def _keep(self) -> None:
        if self._file is not None:
            entries = {name: {"value": x, "prior": self._priors[name]} for name, x in self.values.items()}
            draft = self._file.with_name(f"{self._file.name}.{os.getpid()}")  # a program may be ended at any moment
            draft.write_text(json.dumps({"format": _FORMAT, "parameters": entries}, default=float))
            draft.replace(self._file)


def _pair(entry: Any, second: Any) -> tuple[Any, Any]:
    return tuple(entry) if isinstance(entry, tuple | list) else (entry, second)
