"""The kinds of sensor."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

from homeostat_sim._blocks.sampling import Transmitter
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._parts import Instrument
from homeostat_sim._problems import Invalid, quote, suggest
from homeostat_sim._program.trace import wire
from homeostat_sim._program.values import Real, Value, where


@dataclass(frozen=True)
class Sensor:
    """Times are in seconds; `noise` (a standard deviation) and `step` are in % of the span."""

    doc: str
    lag: float
    noise: float
    step: float
    period: float = 0.0
    delay: float = 0.0


SENSORS = {
    "thermocouple": Sensor("Slow and quiet.", lag=20, noise=0.05, step=0.01),
    "magnetic_flowmeter": Sensor("Fast and noisy.", lag=1, noise=0.5, step=0.05),
    "radar_level": Sensor("Fast, with a coarse step.", lag=2, noise=0.2, step=0.1),
    "online_analyzer": Sensor("Reports a sample every few minutes.", lag=60, noise=1, step=0.1, period=600, delay=300),
    "lab": Sensor("Reports a sample every few hours.", lag=0, noise=2, step=0.5, period=14400, delay=3600),
    "ideal": Sensor("Reads the true value, within its span.", lag=0, noise=0, step=0),
}


def sensor_name(value: object) -> str:
    name = str(value).strip().lower()
    if name not in SENSORS:
        raise Invalid("unknown_choice", f"{quote(value)} is not a sensor", suggest(name, SENSORS))
    return name


SensorName = Annotated[str, BeforeValidator(sensor_name), WithJsonSchema({"enum": list(SENSORS)})]


def instrument(
    tag: str, measures: str, owner: str, sensor: str, span: tuple[float, float], **differences: Any
) -> Instrument:
    """`differences` override the sensor's noise (in % of span), period or delay."""
    kind = replace(SENSORS[sensor], **differences)
    percent = (span[1] - span[0]) / 100
    noise, step = kind.noise * percent, float(f"{kind.step * percent:.15g}")
    return Instrument(tag, measures, owner, sensor, span, kind.lag, noise, step, kind.period, kind.delay)


SETTINGS = ("noise", "lag", "resolution", "period", "delay")


def adjusted(device: Instrument, entry: object, prefix: str = "") -> Instrument:
    """With those `SETTINGS` that the entry gives. They are in the reading's own unit."""
    given = {"step" if name == "resolution" else name: getattr(entry, prefix + name) for name in SETTINGS}
    return replace(device, **{name: value for name, value in given.items() if value is not None})


def read(t: Scope, device: Instrument, age: Real = 0.0, present: Real = 1.0) -> Value:
    """Trace an instrument, and return its reading. That is missing unless what it measures is `present`."""
    block = Transmitter(
        span=device.span,
        lag=device.lag,
        noise=device.noise,
        resolution=device.step,
        period=device.period,
        delay=device.delay,
    )
    # Its lag would never recover from a NaN.
    t.context.trace.must_be_finite.add(device.measures)
    installed = where(present, wire(f"{device.tag}.installed"), 0)
    reading = t.use(device.tag, block, u=wire(device.measures), installed=installed, age=age)
    return t.signal(device.tag, reading, finite=False)
