"""Short ways to write scenarios in tests."""

from importlib.resources import files

import pytest
import yaml

from homeostat_sim import Options, ScenarioError, load
from homeostat_sim._engine.engine import Engine
from homeostat_sim._engine.group import Lane
from homeostat_sim._kernel.compiled import compiled
from homeostat_sim._kernel.interpreter import Interpreter
from homeostat_sim.reading import Document


def loop(template="flow_loop", id="FIC-101", duration="1h", unit=None, **top):
    """One loop with an ideal sensor, so that only the effect under test moves it."""
    return {"duration": duration, "units": [{"id": id, "template": template, "sensor": "ideal", **(unit or {})}], **top}


def driven(op, duration=60, step_at=0, dt=1, **parameters):
    """One operator `y`, fed a unit step `u`."""
    return {
        "duration": duration,
        "dt": dt,
        "init": "none",
        "custom": [{"id": "u", "op": "schedule"}, {"id": "y", "op": op, "inputs": {"u": "u"}, **parameters}],
        "interventions": [{"at": step_at, "target": "u", "value": 1}],
    }


def single(duration=10, dt=1, **model):
    """One unit `M` of a model, from its given states."""
    units = [{"id": "M", "template": "m"}]
    return {"duration": duration, "dt": dt, "init": "none", "models": {"m": model}, "units": units}


def example(name):
    return yaml.safe_load((files("homeostat_sim") / "examples" / f"{name}.yaml").read_text())


def errors(scenario, **options):
    """The errors of a scenario given as YAML text or a mapping."""
    with pytest.raises(ScenarioError) as caught:
        load(Document.parse(scenario) if isinstance(scenario, str | bytes) else scenario, **options)
    return caught.value.errors


def both_back_ends(scenario):
    plant = load(scenario)
    lanes = [Lane(i) for i in range(plant.lanes)]
    return [
        Engine(plant._machine, lanes, plant.recorded, Options(), backend).run() for backend in (compiled, Interpreter)
    ]
