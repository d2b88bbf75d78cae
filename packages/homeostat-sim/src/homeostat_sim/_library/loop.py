"""What every control loop shares: transmitter, controller and valve around a process."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import Field

from homeostat_sim._blocks.block import Port
from homeostat_sim._blocks.control import CascadePid, Pid, setpoint_in_force
from homeostat_sim._blocks.nonlinear import Valve
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._library.sensors import SensorName, adjusted, instrument, read
from homeostat_sim._library.template import Template
from homeostat_sim._library.tuning import Response, crossover
from homeostat_sim._parts import Instrument, Loop
from homeostat_sim._problems import Invalid
from homeostat_sim._program.trace import wire
from homeostat_sim._program.values import Real, Value, equal, where
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import MODES, Duration, Mode, Name, Number, Span, Text

LOOP_PORTS = {
    "mode": replace(Pid.ports["mode"], optional=False),
    "man_out": replace(Pid.ports["man_out"], unit="%", optional=False, low=0, high=100),
    "rsp": Pid.ports["rsp"],
    "feedforward": replace(Pid.ports["feedforward"], unit="%"),
}


def default(name: str, value: object) -> Any:
    """Redeclare a key of every loop with a template's own default."""
    info = LoopTemplate.model_fields[name]
    return Field(value, description=info.description, json_schema_extra=info.json_schema_extra)


class LoopTemplate(Template):
    """Subclasses write `process`, and redeclare the keys whose defaults differ."""

    measured_in: ClassVar[str] = ""

    sp: Number = key(50.0, "The setpoint.")
    mode: Mode = key(MODES["AUTO"], "The first mode: MAN, AUTO or CAS.")
    man_out: Number | None = key(None, "The output in MAN; while unset, the output holds.", "%", ge=0, le=100)
    Kc: Number = key(1.0, "The controller's gain.", "% per unit of error")
    Ti: Duration = key(60.0, "The integral time; 0 means no integral action.")
    Td: Duration = key(0.0, "The derivative time.")
    tuning: Literal["manual", "simc"] = key("manual", "simc works out Kc and Ti from the process.")
    detune: Number = key(1.0, "Slows simc tuning by this factor.", gt=0)
    fs: Number = key(0.0, "The valve's static friction.", "%", ge=0)
    fd: Number = key(0.0, "The valve's dynamic friction.", "%", ge=0)
    scan: Duration = key(0.0, "The controller's period; 0 means every step.")
    sensor: SensorName = key("thermocouple", "The kind of sensor.")
    sensor_noise: Number | None = key(None, "In place of the sensor's own: its noise, in the reading's unit.", ge=0)
    sensor_lag: Duration | None = key(None, "Likewise its time constant.")
    sensor_resolution: Number | None = key(None, "Likewise its smallest step, in the reading's unit.", ge=0)
    sensor_period: Duration | None = key(None, "Likewise its time between samples.")
    sensor_delay: Duration | None = key(None, "Likewise its time from a sample to the result.")
    span: Span = key((0.0, 100.0), "The transmitter's range.")
    cv: Name | None = key(None, "Another name for the true value.")
    cascade: Text | None = key(None, "An inner loop, whose setpoint this loop sets in place of moving a valve.")

    def process(self, t: Scope, valve: Value) -> Value:
        """Return the true value, given the valve's opening in %."""
        raise NotImplementedError

    def response(self) -> Response | None:
        return None

    def analyse(self, t: Scope, true_value: Value) -> None:
        """Define the signals that follow from the true value."""

    def is_direct(self) -> bool:
        response = self.response()
        return response is not None and response.gain < 0 < self.gains()[0]

    def first_output(self) -> float:
        return 0.0

    def gains(self) -> tuple[float, float]:
        """Kc and Ti, by Skogestad's rules where `tuning` asks for them."""
        if self.tuning == "manual":
            return self.Kc, self.Ti
        model = self.response()
        if model is None or not model.has_gain:
            reason = "simc needs a process model with a gain, and this loop has none"
            raise Invalid("conflict", reason, "Remove `tuning` and give Kc and Ti.", "tuning")
        return self.as_measured(model).simc(self.detune)

    def as_measured(self, model: Response) -> Response:
        """A sensor that samples or delays adds dead time: its delay, its lag, and half its period."""
        sensor = self.transmitter()
        if not (sensor.period or sensor.delay or self.sensor_lag):
            return model  # the lag of a plain transmitter is left to the tuning's margin
        return replace(model, theta=model.theta + sensor.lag + sensor.period / 2 + sensor.delay)

    def search_gains(self, t: Scope) -> dict[str, Value]:
        """Where the loop's own tuning would not get there: gains with which a start in MAN finds its setpoint."""
        model, sensor, (gain, integral_time) = self.response(), self.transmitter(), self.gains()
        if model is None or not model.has_gain:
            return {}
        late = replace(model, theta=model.theta + sensor.lag + sensor.period + sensor.delay + max(t.dt, self.scan))
        right_way = gain > 0 or gain * model.gain > 0
        if right_way and integral_time and crossover(late, gain, integral_time)[1] > 0:
            return {}
        gain, integral_time = replace(late, theta=4 * late.theta).simc(2)
        return {"search_gain": t.given(math.copysign(gain, model.gain)), "search_time": t.given(integral_time)}

    def input_ports(self) -> Mapping[str, Port]:
        first = {"mode": self.mode, "man_out": math.nan if self.man_out is None else self.man_out}
        own = {name: replace(port, default=first.get(name, port.default)) for name, port in LOOP_PORTS.items()}
        return {**self.ports, **own}

    def loop(self, unit: str) -> Loop:
        tag = re.fullmatch(r"([A-Z]+?)[IR]*C-(\w[\w-]*)", unit)
        reading, valve = (f"{tag[1]}T-{tag[2]}", f"{tag[1]}V-{tag[2]}") if tag else (f"{unit}.pv", f"{unit}.valve")
        own = (f"{unit}.{name}" for name in ("cv", "sp", "mode", "out"))
        return Loop(unit, reading, None if self.cascade else valve, self.cascade, self.span, *own)

    def instruments(self, unit: str) -> list[Instrument]:
        loop = self.loop(unit)
        return [self.transmitter(loop.reading, loop.true_value, unit)]

    def transmitter(self, tag: str = "", measures: str = "", unit: str = "") -> Instrument:
        return adjusted(instrument(tag, measures, unit, self.sensor, self.span), self, "sensor_")

    def step(self, t: Scope) -> Real:
        loop, mode = self.loop(t.name), t.input("mode")
        reading = read(t, self.instruments(t.name)[0], present=t.inputs.get("present", 1.0))
        setpoint = t.signal(".sp", setpoint_in_force(t.param("sp"), t.input("rsp"), mode))
        gain, integral_time = self.gains()
        pid = (CascadePid if loop.inner else Pid)(
            Kc=gain, Ti=integral_time, Td=self.Td, direct=self.is_direct(), bias=self.first_output()
        )
        inputs = {name: t.input(name) for name in ("mode", "man_out", "feedforward")} | self.search_gains(t)
        inputs |= {name: wire(f"{loop.inner}:{name}") for name in ("delivered", "detached", "blocked") if loop.inner}
        out = t.signal(".out", t.use(".pid", pid, self.scan, pv=reading, sp=setpoint, **inputs))
        if loop.valve:
            opening = t.signal(loop.valve, t.use(".valve", Valve(fs=self.fs, fd=self.fd), u=out))
        else:
            opening = wire(f"{loop.inner}:percent")
        true_value = t.signal(".cv", self.process(t, opening))
        self.analyse(t, true_value)
        self._offer_to_outer_loop(t, loop, reading, setpoint, out)
        return true_value

    def _offer_to_outer_loop(self, t: Scope, loop: Loop, reading: Value, setpoint: Value, out: Value) -> None:
        """What a cascade needs from its inner loop. These are computed only if there is an outer one."""
        low, width = t.given(self.span[0]), t.given(self.span[1] - self.span[0])
        mode = t.input("mode")
        blocked = (out <= 0) | (out >= 100)
        if loop.inner:
            blocked = blocked | wire(f"{loop.inner}:blocked") | wire(f"{loop.inner}:detached")
        offers = {
            ":percent": (wire(loop.true_value) - low) / width * 100,
            ":delivered": (where(equal(mode, MODES["AUTO"]), setpoint, reading) - low) / width * 100,
            ":detached": ~equal(mode, MODES["CAS"]),
            ":blocked": blocked,
        }
        for name, value in offers.items():
            t.signal(name, value, finite=False)
