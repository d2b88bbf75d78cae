"""A template is a block that stands for a whole unit, with named ports and signals."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from homeostat_sim._blocks.block import Block
from homeostat_sim._parts import Instrument


@dataclass(frozen=True)
class Output:
    doc: str
    unit: str = ""


class Template(Block):
    hints: ClassVar[Mapping[str, str]] = {
        "setpoint": "Did you mean `sp`?",
        **dict.fromkeys(
            ("params", "parameters", "config", "settings"),
            "Remove this level: a template's parameters are keys of the unit itself, as in "
            "{id: FIC-101, template: flow_loop, sp: 50}.",
        ),
    }
    # The signals that `step` defines, named without the unit's id.
    outputs: ClassVar[Mapping[str, Output]] = {}
    # What faults, ageing and maintenance can reach, besides sensors and valves.
    parts: ClassVar[tuple[str, ...]] = ()

    def output_signals(self) -> Mapping[str, Output]:
        return self.outputs

    def instruments(self, unit: str) -> list[Instrument]:
        return []


TEMPLATES: dict[str, type[Template]] = {}


def analyzer_tag(unit: str) -> str:
    numbered = re.fullmatch(r"[A-Za-z]+-([0-9]\w*)", unit)
    return f"AT-{numbered[1]}" if numbered else f"{unit}.analyzer"
