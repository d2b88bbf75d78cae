"""Checks a model that a user gives by its equations, and writes out its arrays."""

import ast
import graphlib
import keyword
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from homeostat_sim._library.faults import FaultKind, own_fault
from homeostat_sim._library.smoothness import refuse_equality, smooth_names
from homeostat_sim._library.template import Template
from homeostat_sim._problems import Invalid, Place, quote, suggest
from homeostat_sim._program.expressions import (
    Expression,
    Vocabulary,
    check_increasing,
    check_terms,
    elements_named,
    index_names,
    parse_expression,
    parse_tree,
)
from homeostat_sim._program.ranges import RangeReader
from homeostat_sim._scenario.document import Findings
from homeostat_sim._scenario.models import ModelEntry, StateEntry, parse_numbers
from homeostat_sim._scenario.scalars import parse_number
from homeostat_sim._scenario.sections import UnitEntry

T = TypeVar("T")
NAMED_GROUPS = ("parameters", "ports", "states", "signals", "solves")
_OVERHEAD = 5  # terms that each named expression counts for, besides its own


@dataclass
class Model:
    """A model at one size. Each element of an array is a name of its own, such as `x[3]`."""

    entry: ModelEntry
    parameters: dict[str, float] = field(default_factory=dict)
    sizes: set[str] = field(default_factory=set)  # the parameters in indices and ranges, which no event can change
    ports: dict[str, float] = field(default_factory=dict)
    states: dict[str, StateEntry] = field(default_factory=dict)
    initial: dict[str, Expression] = field(default_factory=dict)
    limits: dict[tuple[str, int], Expression] = field(default_factory=dict)  # by state, and 0 for min or 1 for max
    signals: dict[str, Expression] = field(default_factory=dict)  # each after those that it uses
    solves: dict[str, tuple[Expression, ...]] = field(default_factory=dict)  # what is zero, and the range's ends
    rates: dict[str, Expression] = field(default_factory=dict)
    jumps: dict[str, tuple[Expression, dict[str, Expression]]] = field(default_factory=dict)  # when, and what is set
    faults: dict[str, FaultKind] = field(default_factory=dict)
    position: dict[str, int] = field(default_factory=dict)  # of each name in the file
    places: dict[str, Place] = field(default_factory=dict)
    terms: int = 0

    def expressions(self) -> list[Expression]:
        """All but the first values."""
        during = [*self.signals.values(), *self.rates.values(), *(e for three in self.solves.values() for e in three)]
        during += [each for when, sets in self.jumps.values() for each in (when, *sets.values())]
        return [*during, *self.limits.values()]

    def used(self) -> set[str]:
        """The names that matter once the run has begun."""
        return {name for expression in self.expressions() for name in expression.names}

    def matching(self, name: str) -> list[str]:
        """The parameter of this name, or each element of that array."""
        return [each for each in self.parameters if each == name or each.startswith(f"{name}[")]

    def changeable(self, name: str) -> str:
        """The name of a parameter for a fault or ageing to act on. Raises Invalid."""
        name = name.replace(" ", "")
        if not self.matching(name):
            fix = suggest(name, _stems(self.parameters), "Declare it under `parameters`.")
            raise Invalid("unknown_name", f"{quote(name)} is not a parameter of the model", fix, "parameter")
        if self.sizes.intersection(self.matching(name)) or not self.used().intersection(self.matching(name)):
            reason = f"`{name}` cannot change a run: it sets a size, or no signal or rate uses it"
            raise Invalid("not_settable", reason, "Name a parameter that a signal or a rate uses.", "parameter")
        return name


def size_parameters(entry: ModelEntry) -> set[str]:
    """The names that indices and ranges use."""
    texts = [*(key for group in (*NAMED_GROUPS, "rates") for key in getattr(entry, group))]
    texts += [*entry.signals.values(), *entry.rates.values()]
    texts += [text for state in entry.states.values() for text in _listed(state.initial)]
    texts += [end for state in entry.states.values() for end in (state.min, state.max) if isinstance(end, str)]
    texts += [text for solve in entry.solves.values() for text in (solve.zero, *solve.between)]
    texts += [text for jump in entry.jumps.values() for text in (jump.when, *jump.sets, *jump.sets.values())]
    names: set[str] = set()
    for text in texts:
        with suppress(Invalid):  # reported when it is read
            names.update(index_names(parse_tree(text)) if "[" in text or ".." in text else ())
    return names


def read_model(entry: ModelEntry, sizes: Mapping[str, Any], place: Place, findings: Findings) -> Model | None:
    """`sizes` has a unit's own values for some of the `size_parameters`."""
    before = len(findings.errors)
    reader = _Reader(entry, place, findings)
    reader.declare(sizes)
    if not reader.unreadable:  # with a name missing, each use of it would be reported as well
        reader.define()
    if len(findings.errors) == before:
        reader.add_faults()
    return reader.model if len(findings.errors) == before else None


def unit_parameters(model: Model, given: Mapping[str, Any], place: Place, findings: Findings) -> dict[str, float]:
    """The model's parameters, with a unit's own values. An array takes a list, or one number for all."""
    values = dict(model.parameters)
    for name, value in sorted(given.items(), key=lambda item: item[0].count("[")):
        with findings.at((*place, name)):
            if not (elements := model.matching(name)):
                fix = Template.hints.get(name.lower()) or suggest(name, values if "[" in name else _stems(values))
                if name in model.states or name in _stems(model.states):
                    fix = "To set a state's first value, make its `initial` a parameter, and give that here."
                raise Invalid("unknown_key", f"{quote(name)} is not a parameter of this model", fix)
            numbers = parse_number(value) if elements == [name] else parse_numbers(value)
            values |= zip(elements, _one_each(numbers, len(elements)), strict=True)
    for points in {points for expression in model.expressions() for points in expression.increasing}:
        if values.keys() >= set(points):
            with findings.at(place):
                check_increasing([values[name] for name in points], points[0].partition("[")[0])
    return values


class _Reader:
    def __init__(self, entry: ModelEntry, place: Place, findings: Findings) -> None:
        self.entry, self.place, self.findings, self.model = entry, place, findings, Model(entry)
        self.fixed: dict[str, float] = {}
        self.names = self.model.places
        self.group_of: dict[str, str] = {}  # by name without its indices, and how many those are
        self.elements: dict[tuple[str, str], list[tuple[str, Mapping[str, int]]]] = {}  # by group and key
        self.unreadable = False
        self.firsts: dict[tuple[object, ...], Expression] = {}
        self.ranges: dict[tuple[object, ...], RangeReader] = {}

    def declare(self, sizes: Mapping[str, Any]) -> None:
        model, stems = self.model, size_parameters(self.entry)
        # Plain numbers come first, since ranges are made of them.
        for key, written in sorted(self.entry.parameters.items(), key=lambda item: "[" in item[0]):
            written = sizes.get(key.partition("[")[0].strip(), written)
            for name, value in self.each("parameters", key, written):
                model.parameters[name] = value
                if name.partition("[")[0] in stems:
                    self.fixed[name] = value
        model.sizes = set(self.fixed)
        for key, written in self.entry.ports.items():
            model.ports |= self.each("ports", key, written)
        for key, state in self.entry.states.items():
            for name, text in self.each("states", key, state.initial):
                model.states[name] = state if text is state.initial else state.model_copy(update={"initial": text})
            if isinstance(state.min, float) and isinstance(state.max, float) and state.min > state.max:
                self.findings.error((*self.place, "states", key), "out_of_range", "min is above max", "Swap them.")
        for group in ("signals", "solves"):
            for key in getattr(self.entry, group):
                self.each(group, key, None)

    def each(self, group: str, key: str, written: T | list[T]) -> list[tuple[str, T]]:
        """Declare the names that a key stands for, and pair them with its value or its list of values."""
        with self.findings.at((*self.place, group, key)):
            listed = isinstance(written, list) and "[" not in key
            elements = self.expand(f"{key}[1..{len(_listed(written))}]" if listed else key)
            values = _one_each(written, len(elements))
            for name, _ in elements:
                self.claim(name, group, key)
            self.elements[group, key] = elements
            return [(name, value) for (name, _), value in zip(elements, values, strict=True)]
        self.unreadable = True
        return []

    def expand(self, key: str) -> list[tuple[str, Mapping[str, int]]]:
        stem = key.partition("[")[0].rstrip()
        if not (stem.isascii() and stem.isidentifier()) or keyword.iskeyword(stem):
            fix = "Use ASCII letters, digits and `_`, start with a letter, and avoid words such as `in` or `lambda`."
            raise Invalid("bad_name", f"{quote(key)} cannot be a name here", fix)
        if stem == key:
            return [(key, {})]
        vocabulary = Vocabulary(self.model.parameters, self.fixed, if_unknown="Declare it under `parameters`.")
        tree = parse_tree(key)
        indices = [node.left for node in ast.walk(tree) if isinstance(node, ast.Compare)]
        for index in (index.id for index in indices if isinstance(index, ast.Name) and index.id in self.names):
            raise Invalid("duplicate_name", f"the index `{index}` is also a name in the model", "Rename one.")
        return [(name, inner.indices) for name, inner in elements_named(tree, vocabulary)]

    def claim(self, name: str, group: str, key: str) -> None:
        stem, shape = name.partition("[")[0], str(name.count("["))
        if name in self.names or self.group_of.setdefault(stem, shape) != shape:
            raise Invalid("duplicate_name", f"`{name if name in self.names else stem}` is defined twice", "Rename one.")
        if group == "parameters" and stem.lower() in UnitEntry.model_fields:
            raise Invalid("bad_name", f"`{stem}` is a key of every unit", "Rename it.")
        if "[-" in name:
            raise Invalid("out_of_range", f"`{name}` has a negative index", "Start the range at 0 or 1.")
        self.names[name], self.model.position[name] = (*self.place, group, key), len(self.names)
        self.count(1)

    def count(self, terms: int) -> None:
        self.model.terms += terms
        check_terms(self.model.terms)

    def parse(self, text: str, known: Mapping[str, Any], indices: Mapping[str, int]) -> Expression:
        """The elements of an array come here one by one, with the same text."""
        if (first := self.firsts.get(key := (text, known is self.names, *indices))) is None:
            vocabulary = Vocabulary(known, self.fixed, indices, "Declare it under `parameters`.")
            expression = self.firsts[key] = parse_expression(text, vocabulary)
        elif indices:
            if key not in self.ranges:
                self.ranges[key] = RangeReader(first)
            expression = self.ranges[key].element(indices)
        else:
            expression = first
        self.count(expression.terms + _OVERHEAD)
        return expression

    def define(self) -> None:
        entry, model, at, names = self.entry, self.model, self.findings.at, self.names
        for (group, key), elements in self.elements.items():
            with at((*self.place, group, key)):
                for name, indices in elements:
                    if group == "states":
                        self.define_state(name, indices)
                    elif group == "signals":
                        model.signals[name] = self.parse(entry.signals[key], names, indices)
                    elif group == "solves":
                        solve = entry.solves[key]
                        ends = (self.parse(text, names, indices) for text in solve.between)
                        model.solves[name] = (self.parse(solve.zero, names, indices), *ends)
        rated: set[str] = set()
        for key, text in entry.rates.items():
            with at((*self.place, "rates", key)):
                elements = self.expand(key)
                twice = rated.intersection(name for name, _ in elements)
                rated.update(name for name, _ in elements)
                if twice:
                    raise Invalid("duplicate_name", f"`{min(twice)}` has two rates", "Make the ranges not overlap.")
                model.rates |= self.for_states(elements, text)
        for jump in entry.jumps:
            self.define_jump(jump)
        for name in {name for _, sets in model.jumps.values() for name in sets} - rated:
            model.rates[name] = self.parse("0", names, {})
            rated.add(name)
        for place, name in {names[name]: name for name in reversed(model.states) if name not in rated}.items():
            self.findings.error(place, "missing_key", f"{quote(name)} has no rate", "Add it to `rates`.")
        self.order_signals()
        if model.jumps:
            smooth = smooth_names(model.rates, model.signals, model.solves)
            for jump, (when, _) in model.jumps.items():
                with at((*self.place, "jumps", jump, "when")):
                    refuse_equality(when, smooth)

    def for_states(self, elements: list[tuple[str, Mapping[str, int]]], text: str) -> dict[str, Expression]:
        for name, _ in elements:
            if name not in self.model.states:
                fix = suggest(name, self.model.states, "Declare it under `states`.")
                raise Invalid("unknown_name", f"{quote(name)} is not a state", fix)
        return {name: self.parse(text, self.names, indices) for name, indices in elements}

    def define_jump(self, name: str) -> None:
        jump, place = self.entry.jumps[name], (*self.place, "jumps", name)
        sets: dict[str, Expression] = {}
        for key, text in jump.sets.items():
            with self.findings.at((*place, "set", key)):
                new = self.for_states(self.expand(key), text)
                if twice := sets.keys() & new:
                    raise Invalid("duplicate_name", f"`{min(twice)}` is set twice", "Make the ranges not overlap.")
                sets |= new
        when = self.parse("0", self.names, {})
        with self.findings.at((*place, "when")):
            when = self.parse(jump.when, self.names, {})
        self.model.jumps[name] = when, sets

    def define_state(self, name: str, indices: Mapping[str, int]) -> None:
        model, state = self.model, self.model.states[name]
        model.initial[name] = self.parse(str(state.initial), model.parameters, indices)
        for side, limit in enumerate((state.min, state.max)):
            if isinstance(limit, str):
                model.limits[name, side] = self.parse(limit, model.parameters, indices)

    def add_faults(self) -> None:
        for name, fault in self.entry.faults.items():
            with self.findings.at((*self.place, "faults", name)):
                kind = own_fault(fault.model_copy(update={"parameter": self.model.changeable(fault.parameter)}))
                if kind.magnitude is not None and kind.magnitude < kind.bounds[0]:
                    raise Invalid("out_of_range", "a factor cannot be negative", "Use `acts: offset`.", "magnitude")
                self.model.faults[name] = kind

    def order_signals(self) -> None:
        signals = self.model.signals
        try:
            order = graphlib.TopologicalSorter({name: sorted(e.names & signals.keys()) for name, e in signals.items()})
            self.model.signals = {name: signals[name] for name in order.static_order()}
        except graphlib.CycleError as cycle:
            name = cycle.args[1][0]
            fix = (
                f"Move `{name}` from `signals` to `solves`, with what must be zero and a range that holds the root: "
                f"solves: {{{name}: {{zero: {name} - (ITS EXPRESSION), between: [LOW, HIGH]}}}}."
            )
            reason = f"these signals define each other: {' -> '.join(cycle.args[1][:20])}"
            self.findings.error((*self.place, "signals"), "algebraic_loop", reason, fix)


def _stems(names: Mapping[str, Any]) -> list[str]:
    return list(dict.fromkeys(name.partition("[")[0] for name in names))


def _listed(written: T | list[T]) -> list[T]:
    return written if isinstance(written, list) else [written]


def _one_each(written: T | list[T], count: int) -> list[T]:
    if isinstance(written, list) and len(written) != count:
        reason = f"there are {len(written)} values for {count} elements"
        raise Invalid("conflict", reason, "Give one for each element, or a single value for all.")
    return written if isinstance(written, list) else [written] * count
