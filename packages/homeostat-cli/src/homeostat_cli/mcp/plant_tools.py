"""The tools for plant scenarios. Each imports the simulator when it is called, so that the server connects sooner."""

import time
from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from homeostat_cli.mcp.tool import Answer, Caller, Tool

if TYPE_CHECKING:
    from homeostat_cli.render.outcome import Outcome
    from homeostat_cli.render.scenario import Source
    from homeostat_sim import Options

_MOST_SECONDS = 120
_MOST_MEMORY = 1_000_000_000
_Scalar = int | float | str


class Describe(Tool):
    """Look up what a Homeostat plant scenario may hold: the keys, ports and defaults of a section,
    template, source, fault or check. Without a name, list them all.
    """

    name: str = Field("", description="Such as flow_loop or sensor_bias, or a group such as faults.")

    def run(self, caller: Caller) -> Answer:
        from homeostat_cli.render import scenario

        result = scenario.describe(self.name)
        return Answer(result.text, not result.ok)


class _OnScenario(Tool):
    path: str = Field("", description="The scenario's file. Give this or `text`.")
    text: str = Field("", description="The whole scenario, as YAML.")

    def run(self, caller: Caller) -> Answer:
        from homeostat_cli.render import scenario
        from homeostat_sim import ScenarioError
        from homeostat_sim.reading import Document

        if not caller.files and (self.path or not self.text):
            raise ValueError("give the scenario as `text`, once.")
        if bool(self.path) == bool(self.text):
            raise ValueError("give the scenario as `path` or as `text`, once.")
        if self.path:  # never a bare `-`, which would read the server's own input
            return self._answer(_ordinary_file(caller.folder / self.path, "a scenario"), caller)
        try:
            document = Document.parse(self.text, caller.folder)
        except ScenarioError as error:
            return Answer(scenario.invalid("scenario", error).text, not isinstance(self, Validate))
        return self._answer(document, caller)

    @abstractmethod
    def _answer(self, source: "Source", caller: Caller) -> Answer: ...


class Validate(_OnScenario):
    """Report every problem in a Homeostat scenario, each with its line and a fix. Runs nothing."""

    def _answer(self, source: "Source", caller: Caller) -> Answer:
        from homeostat_cli.render import scenario

        return Answer(scenario.validate(source, confine=not caller.files).text)  # finding errors is its job


class Explain(_OnScenario):
    """Put a Homeostat scenario's plant in plain words: its units, what disturbs what, and the timeline."""

    def _answer(self, source: "Source", caller: Caller) -> Answer:
        from homeostat_cli.render import scenario

        result = scenario.explain(source, confine=not caller.files)
        return Answer(result.text, not result.ok)


class Diagnose(_OnScenario):
    """Simulate a Homeostat scenario, judge the checks under its `expect` with evidence, and point out
    what looks wrong.
    """

    def _answer(self, source: "Source", caller: Caller) -> Answer:
        from homeostat_cli.render import scenario

        result = scenario.diagnose(source, confine=not caller.files, options=_limits(caller))
        return Answer(result.text, bool(result.data["errors"]))


class _Study(_OnScenario):
    set: dict[str, Any] = Field(
        {}, description='Values to take as if the scenario said so, such as {"TIC-1.pid.Kc": 2}.'
    )

    def _answer(self, source: "Source", caller: Caller) -> Answer:
        from homeostat_cli.render.outcome import failed
        from homeostat_sim import RunError, ScenarioError

        try:
            outcome = self._study(source, caller)
        except (ScenarioError, RunError) as error:
            outcome = failed(self.path or "scenario", error)
        return Answer("\n".join(filter(None, (outcome.problems, outcome.text))), not outcome.data["ok"])

    @abstractmethod
    def _study(self, source: "Source", caller: Caller) -> "Outcome": ...


class Sweep(_Study):
    """Run a Homeostat scenario at every combination of some settings, on the same noise, and list the
    best. Use it to tune a controller, or to see what a parameter does.
    """

    vary: dict[str, Annotated[list[_Scalar], Field(min_length=1)] | str] = Field(
        min_length=1,
        description='Each address with its values: {"TIC-1.pid.Kc": [1, 2, 4], '
        '"TIC-1.pid.Ti": "30s:10min:12:log"}. A range is LOW:HIGH:COUNT, with :log for equal ratios.',
    )
    measures: list[str] = Field(
        min_length=1,
        description="Each is LOOP.iae, .ise, .itae, .overshoot, .settling_time, .valve_travel or "
        ".time_at_limit; or SIGNAL.mean, .std, .min, .max or .final. Points are ranked by the first.",
    )

    def _study(self, source: "Source", caller: Caller) -> "Outcome":
        from homeostat_cli.render.sweep import run_sweep

        return run_sweep(source, self.vary, self.measures, self.set, _limits(caller))


class Fit(_Study):
    """Fit a Homeostat scenario's parameters to a plant's records, with 95 % intervals and a BIC.
    Without `vary`, it says how well the scenario matches the record.
    """

    record: str | Annotated[list[str], Field(min_length=1)] = Field(
        description="The path of the plant's export, as CSV, Parquet or .xlsx, or a list of them."
    )
    match: dict[str, str | dict[str, Any]] = Field(
        min_length=1,
        description='Each signal with the column it should follow, {"G": "TT-101"}, or the keys of a `file` source.',
    )
    vary: dict[str, Annotated[list[_Scalar], Field(min_length=2, max_length=2)]] = Field(
        {},
        description="Each parameter to fit, with its lowest and highest value: "
        '{"G.K": [0.1, 10], "G.theta": [0, "3min"]}.',
    )
    priors: dict[str, Annotated[list[_Scalar], Field(min_length=2, max_length=2)]] = Field(
        {}, description="Parameters to fit, each with the mean and standard deviation that you believe."
    )
    method: Literal["simulation", "filter"] = Field(
        "simulation", description="`filter` allows for the scenario's random sources, such as an `ou` disturbance."
    )
    loss: Literal["squares", "soft_l1"] = Field("squares", description="`soft_l1` resists outliers.")
    max_time: float | str | None = Field(None, description="Stop the search after this many seconds.")
    offset: float | str | None = Field(
        None, description="The time in the run of the record's first row, if its times do not say."
    )

    def _study(self, source: "Source", caller: Caller) -> "Outcome":
        from homeostat_cli.render.fit import FitRequest, run_fit

        paths = [self.record] if isinstance(self.record, str) else self.record
        records = [_ordinary_file(caller.folder / path, "a record") for path in paths]
        choices = (self.method, self.loss, self.offset, self.max_time)
        return run_fit(
            source, FitRequest(records, self.match, self.vary, self.priors, self.set, *choices), _limits(caller)
        )


class Margins(_Study):
    """Say whether a Homeostat scenario's loops are stable, with their gain margins, phase margins and Ms."""

    loops: list[str] = Field([], description="The ids of loops or `pid` operators. By default, all of them.")

    def _study(self, source: "Source", caller: Caller) -> "Outcome":
        from homeostat_cli.render.margins import run_margins

        return run_margins(source, self.loops, self.set, _limits(caller))


def _limits(caller: Caller) -> "Options":
    """What one call may use, from now."""
    from homeostat_sim import Options

    deadline = time.monotonic() + _MOST_SECONDS

    def watch(done: int, total: int) -> None:
        if caller.cancelled() or time.monotonic() > deadline:
            raise TimeoutError(f"the run was stopped; a tool may take {_MOST_SECONDS} s. Shorten it, or raise `dt`.")

    return Options(max_memory=_MOST_MEMORY, progress=watch)


def _ordinary_file(path: Path, what: str) -> Path:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not an ordinary file. Give the path of {what}.")
    return path
