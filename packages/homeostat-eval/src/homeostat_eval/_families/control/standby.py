"""Keeps the present controllers standing by in a plant, to take each valve back when its driver lets go.

A cost that stops at a known hour pays for running the plant down just before it. So the present controllers run on
for `AFTER_HOURS`, and those hours count too. They return as they would in a control room: a loop whose valve is driven
from outside is in manual and tracks the valve, and a loop above others rests while none of its valves listens.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from homeostat_eval._families.control.process import AFTER_HOURS, HOURS
from homeostat_eval._families.sections import merged


def automatic(valve: str) -> str:
    """The signal that is 1 while the present controllers have the valve, and 0 while it follows its own tag."""
    return f"automatic_{valve.replace('-', '')}"


def added(valve: str) -> str:
    """The signal that is added to the present controller's output."""
    return f"added_{valve.replace('-', '')}"


def handed_back(plant: Mapping[str, Any], present: Mapping[str, Any], valves: Sequence[str]) -> dict[str, Any]:
    """The plant, whose valves follow their tags until the last hour and the present controllers after it."""
    late = {"op": "formula", "formula": f"t >= {3600 * HOURS}", "inputs": {"t": "present_clock"}}
    custom: list[dict[str, Any]] = [{"id": "present_clock", "op": "clock"}]
    custom += [{"id": automatic(valve), **late} for valve in valves]
    custom += [{"id": added(valve), "op": "constant", "value": 0} for valve in valves]
    return merged(with_standby(plant, present, valves), {"custom": custom})


def with_standby(plant: Mapping[str, Any], present: Mapping[str, Any], valves: Sequence[str]) -> dict[str, Any]:
    """Something else must define each valve's tag, and its signals `automatic` and `added`."""
    blocks = {block["id"]: block for block in present["custom"]}
    renamed = {name: f"present_{name.replace('-', '')}" for name in blocks}
    chosen = {valve: f"chosen_{valve.replace('-', '')}" for valve in valves}
    custom = [_rewired(block, chosen) for block in plant["custom"]]
    for name, block in blocks.items():
        own: dict[str, Any] = _rewired(block, renamed) | {"id": renamed[name]}
        if block["op"] == "pid":
            served = [valve for valve in valves if name in _upstream(valve, blocks)]
            switches = {automatic(valve): automatic(valve) for valve in served}
            mode = f"{renamed[name]}_mode"
            custom.append({"id": mode, "op": "formula", "formula": f"{' + '.join(switches)} > 0", "inputs": switches})
            tracked = name if name in valves else own["inputs"].get("feedforward", block.get("bias", 0))
            own["inputs"] |= {"mode": mode, "man_out": tracked}
        custom.append(own)
    for valve in valves:
        inputs = {"auto": automatic(valve), "theirs": renamed[valve], "more": added(valve), "own": valve}
        formula = "theirs + more if auto > 0 else own"
        custom.append({"id": chosen[valve], "op": "formula", "formula": formula, "inputs": inputs})
    return {**plant, "custom": custom, "duration": f"{HOURS + AFTER_HOURS}h"}


def _rewired(block: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    if "inputs" not in block:
        return dict(block)
    return {**block, "inputs": {port: names.get(signal, signal) for port, signal in block["inputs"].items()}}


def _upstream(name: str, blocks: Mapping[str, Mapping[str, Any]]) -> set[str]:
    """The block, and all that it listens to."""
    sources = (source for source in blocks[name].get("inputs", {}).values() if source in blocks)
    return {name}.union(*(_upstream(source, blocks) for source in sources))
