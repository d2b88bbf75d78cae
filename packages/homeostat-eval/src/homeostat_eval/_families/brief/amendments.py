"""Amendments: each kind changes a project, and says so in words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import mean, median
from typing import TypeVar

import numpy as np

from homeostat_eval._families.brief.levels import BriefLevel
from homeostat_eval._families.brief.project import SUPPLIES, Item, Project
from homeostat_eval._families.brief.quantities import QUANTITIES, Figure, Unit
from homeostat_eval._families.brief.review import straying
from homeostat_eval._generated.text import in_words, rounded

T = TypeVar("T")
_FIRST_DATE = date(2024, 1, 8)
_VOID, _REINSTATED = 0.12, 0.05  # the shares of amendments that are withdrawn for good, and for a while
_CLEAR = 0.02  # a comparison that decides something is at least this far from a tie
_TIMES = ("start", "length")


class _Unfit(Exception):
    """This amendment does not suit the plant as it stands."""


@dataclass(frozen=True)
class Amendment:
    number: int
    day: date
    words: str


def amend(project: Project, level: BriefLevel, rng: np.random.Generator) -> tuple[Project, list[Amendment]]:
    """The project as it ends up, and the amendments in the order of their dates."""
    words, due = list[str](), list[tuple[int, int]]()  # each withdrawal's subject, and how many turns are left to it
    numbers = rng.permutation(900)[: 2 * level.amendments + 2] + 100 if level.indirect else range(1, 900)
    past, reviews = dict[int, Project](), 0  # the plant just after each amendment that is never withdrawn
    while len(words) < level.amendments or due:
        if due and (len(words) >= level.amendments or rng.random() < 0.02 * len(due)):
            subject, turns = due.pop(rng.integers(len(due)))
            if turns > 1:
                due.append((len(words), turns - 1))
            words.append(_one_of(rng, _WITHDRAWALS).format(f"A-{numbers[subject]}"))
            continue
        draft = _Draft(project.copy(), level, rng, past)
        change, may_be_void = draft.choose()
        if reviews < level.reviews and len(words) >= (reviews + 1) * level.amendments / (level.reviews + 1):
            change, may_be_void, reviews = draft.review, False, reviews + 1
        try:
            said = change()
        except _Unfit:
            continue
        draft.project.keep_ties()
        if not draft.project.is_sound():
            continue
        fate = rng.random() if level.indirect and may_be_void else 1
        if fate < _VOID + _REINSTATED:
            due.append((len(words), 1 if fate < _VOID else 2))
        project = project if fate < _VOID else draft.project
        if fate >= _VOID + _REINSTATED:
            past[int(numbers[len(words)])] = project
        words.append(said[0].upper() + said[1:])
    days = np.cumsum(rng.integers(1, 4, len(words))).tolist()
    return project, [Amendment(int(numbers[i]), _FIRST_DATE + timedelta(days[i]), x) for i, x in enumerate(words)]


_WITHDRAWALS = ("{} is withdrawn.", "The review did not accept {}: withdraw it.", "Disregard {}, which we withdraw.")


def _one_of(rng: np.random.Generator, choices: Sequence[T]) -> T:
    if not choices:
        raise _Unfit
    return choices[int(rng.integers(len(choices)))]


class _Draft:
    """One amendment, made on a copy of the project."""

    def __init__(
        self, project: Project, level: BriefLevel, rng: np.random.Generator, past: Mapping[int, Project]
    ) -> None:
        self.project, self.level, self.rng, self.past = project, level, rng, past
        self.units = list(project.units.values())

    def choose(self) -> tuple[Callable[[], str], bool]:
        """A kind of amendment, and whether it may be withdrawn."""
        figures = [self.set, self.set, self.scale, self.scale, self.shift, self.shift, self.retime]
        if not self.level.indirect:
            return self.one_of(figures), False
        figures += [self.relate, self.relate, self.swap, self.group, self.group, self.either]
        if self.level.standing:
            figures += [self.restore, self.level_out, self.tie, self.untie]
        if self.rng.random() < 0.88:
            return self.one_of(figures), True
        return self.one_of([self.renumber, self.renumber, self.reroute, self.reorder]), False

    def one_of(self, choices: Sequence[T]) -> T:
        return _one_of(self.rng, choices)

    def subject(self, items: Sequence[Item] | None = None) -> tuple[Item, str, Unit, str]:
        """An item, one of its quantities, a unit for that, and its name in that unit."""
        item = self.one_of(items or list(self.project.items.values()))
        key = self.one_of([key for key in item.values if key not in _TIMES])
        unit = QUANTITIES[key].unit(self.rng, self.level.mixed_units)
        return item, key, unit, unit.name or QUANTITIES[key].name

    def called(self, item: Item) -> str:
        """By a tag, or by its place in the plant."""
        if item.key in self.project.events:
            return item.name
        names = [item.name, item.loop]
        if self.level.indirect:
            feeders = [unit for unit in self.units if unit.to == item.key]
            names += [f"the unit that takes the main outflow of {unit.name}" for unit in feeders[:1]]
            names += [f"the unit that takes the side draw of {u.name}" for u in self.units if u.side == item.key]
            flows, peers = self.project.balances()[0], [u for u in self.peers(item) if u.area == item.area]
            if peers and all(flows[item.key] > (1 + _CLEAR) * flows[unit.key] for unit in peers):
                names.append(f"the {item.kind} with the largest design flow in area {item.area}")
        return self.one_of(names)

    def peers(self, item: Item, key: str | None = None) -> list[Item]:
        return [u for u in self.units if u.kind == item.kind and u is not item and (key is None or key in u.values)]

    def set(self) -> str:
        item, key, unit, name = self.subject()
        figure, who = Figure.near(item.figures[key].value * self.rng.uniform(0.75, 1.3), unit), self.called(item)
        item.values[key] = figure.value
        forms = ("the {0} of {1} becomes {2}.", "for {1}, use {2} as the {0}.", "{2} is the new {0} of {1}.")
        return self.one_of(forms).format(name, who, figure)

    def scale(self) -> str:
        item, key, unit, name = self.subject()
        who = self.called(item)
        return f"{self.scaled([item], key, unit).format(f'the {name} of {who}')}."

    def scaled(self, items: Sequence[Item], key: str, unit: Unit) -> str:
        """Scales it in each item. Gives the words, with a place for their object."""
        if QUANTITIES[key].units[-1].zero:
            raise _Unfit  # a share of a temperature depends on its scale
        factor, words = self.one_of(_FACTORS)
        for item in items:
            item.values[key] = unit.read(unit.number(item.values[key]) * factor)
        return words

    def shift(self) -> str:
        item, key, unit, name = self.subject()
        who = self.called(item)
        return f"{self.shifted([item], key, unit).format(f'the {name} of {who}')}."

    def shifted(self, items: Sequence[Item], key: str, unit: Unit) -> str:
        reach = (QUANTITIES[key].spread - 1) * (unit.number(items[0].values[key]) + unit.zero)
        step, sign = rounded(reach * self.rng.uniform(0.2, 0.6), 2), self.one_of([-1, 1])
        for item in items:
            item.values[key] = unit.read(unit.number(item.values[key]) + sign * step)
        amount = unit.written(step).replace("%", "percentage points")
        forms = ("add # to {}", "raise {} by #") if sign > 0 else ("take # off {}", "lower {} by #")
        return self.one_of(forms).replace("#", amount)

    def retime(self) -> str:
        event, minutes = self.one_of(list(self.project.events.values())), 5 * int(self.rng.integers(2, 10))
        key, sign, words = self.one_of(_RETIMINGS)
        event.values[key] += 60 * sign * minutes
        return f"{event.name} {words.format(minutes)}."

    def relate(self) -> str:
        item, key, unit, name = self.subject(self.units)
        other = self.one_of(self.peers(item, key))
        who, whose = self.called(item), self.called(other)
        percent = 100 if QUANTITIES[key].units[-1].zero else self.one_of([80, 90, 100, 100, 110, 125])
        item.values[key] = unit.read(unit.number(other.values[key]) * percent / 100)
        if percent != 100:
            return f"make the {name} of {who} {percent} % of that of {whose}."
        return self.one_of(("give {1} the same {0} as {2}.", "copy the {0} of {2} to {1}.")).format(name, who, whose)

    def swap(self) -> str:
        item, key, _, name = self.subject(self.units)
        other = self.one_of(self.peers(item, key))
        words = (
            f"the {name} was mixed up between {self.called(item)} and {self.called(other)}: exchange the two values."
        )
        item.values[key], other.values[key] = other.values[key], item.values[key]
        return words

    def group(self) -> str:
        item, key, unit, name = self.subject(self.units)
        members, which = [item, *self.peers(item, key)], f"every {item.kind}"
        if (way := self.rng.integers(3)) == 0:
            areas = sorted({item.area, self.one_of(self.units).area})
            members = [member for member in members if member.area in areas]
            which += f" in area {in_words(map(str, areas), 'or')}"
        elif way == 1:
            words, holds = self.condition(members)
            members, which = [member for member in members if holds(member)], f"{which} whose {words}"
        else:
            spared = members.pop(self.rng.integers(len(members)))
            which += f" but {spared.name}"
        if len(members) < 2:
            raise _Unfit
        change = self.one_of([self.scaled, self.shifted])(members, key, unit)
        return f"for {which}, {change.format(f'the {name}')}."

    def either(self) -> str:
        """One of two changes, as a test of the plant decides."""
        tested = self.one_of(self.units)
        (words, holds), who = self.condition([tested]), self.called(tested)
        met, item, key, unit, name = holds(tested), *self.subject(self.units)
        whose, other = self.called(item), self.project.copy().units[item.key]
        first = self.scaled([item if met else other], key, unit).format(f"the {name} of {whose}")
        second = self.shifted([other if met else item], key, unit).format(f"that {name}")
        return f"check {who}. If its {words}, {first}; if not, {second}."

    def condition(self, units: Sequence[Item]) -> tuple[str, Callable[[Item], bool]]:
        """A test that is clear for each of these units."""
        sample, key, unit, name = self.subject(units)
        if any(key not in each.values for each in units):
            raise _Unfit
        numbers = {each.key: unit.number(each.values[key]) for each in units}
        if self.rng.random() < 0.3:
            unit, name = QUANTITIES["flow"].unit(self.rng, True), "design flow"
            numbers = {key: unit.number(flow) for key, flow in self.project.balances()[0].items() if key in numbers}
        limit, above = rounded(numbers[sample.key] * self.rng.uniform(0.9, 1.1)), self.rng.random() < 0.5
        if any(abs(number / limit - 1) < _CLEAR for number in numbers.values()):
            raise _Unfit
        words = f"{name} is {'above' if above else 'below'} {unit.written(limit)}"
        return words, lambda each: (numbers[each.key] > limit) == above

    def restore(self) -> str:
        item, key, _, name = self.subject(self.units)
        changed = [n for n, then in self.past.items() if then.units[item.key].values[key] != item.values[key]]
        number, who = self.one_of(changed), self.called(item)
        item.values[key] = self.past[number].units[item.key].values[key]
        return f"put the {name} of {who} back to what that unit had just after A-{number}."

    def level_out(self) -> str:
        """A figure from those of its peers."""
        item, key, unit, name = self.subject(self.units)
        if not (numbers := [unit.number(peer.values[key]) for peer in self.peers(item, key)]):
            raise _Unfit
        rules: dict[str, Callable[[list[float]], float]] = {
            "mean": mean,
            "median": median,
            "smallest": min,
            "largest": max,
        }
        rule, who = self.one_of(list(rules)), self.called(item)
        item.values[key] = unit.read(rules[rule](numbers))
        return f"make the {name} of {who} the {rule} {name} of the other {item.kind}s that have one."

    def tie(self) -> str:
        item, key, unit, name = self.subject(self.units)
        leader, ties = self.one_of(self.peers(item, key)), self.project.ties
        taken = {each for (follower, tied), (led, _) in ties.items() if tied == key for each in (follower, led)}
        if unit.zero or QUANTITIES[key].units[-1].zero or {item.key, leader.key} & taken:
            raise _Unfit
        percent, who, whose = self.one_of([85, 90, 105, 115]), self.called(item), self.called(leader)
        ties[item.key, key] = leader.key, (percent / 100) ** unit.power
        return f"from now on, tie the {name} of {who} to {percent} % of that of {whose}."

    def untie(self) -> str:
        key, tied = self.one_of(list(self.project.ties))
        del self.project.ties[key, tied]
        return f"the {QUANTITIES[tied].name} of {self.called(self.project.units[key])} is no longer tied."

    def review(self) -> str:
        letter = self.one_of(list(_REVIEWED))
        if not (found := straying(self.project, letter)):
            raise _Unfit
        (limit, members), (kinds, scale, keys) = found, _REVIEWED[letter]
        for key in self.rng.permutation(2 * keys).tolist():  # a run is dear, so several changes are tried on it
            trial = self.project.copy()
            change = self.scaled([trial.units[member.key] for member in members], key, QUANTITIES[key].units[0])
            if trial.is_sound():
                self.project = trial
                return (
                    f"design review: for every {kinds} that strays by more than {limit:g} {scale} in the shift, "
                    f"{change.format(f'the {QUANTITIES[key].name}')}."
                )
        raise _Unfit

    def renumber(self) -> str:
        item = self.one_of(self.units)
        if self.rng.random() < 0.5:
            other = self.one_of([unit for unit in self.peers(item) if unit.area == item.area])
            item.number, other.number = other.number, item.number
            return f"{other.name} and {item.name} exchange their numbers."
        old, taken = item.name, {unit.number for unit in self.units}
        item.number = self.one_of([n for n in range(100 * item.area + 50, 100 * item.area + 99) if n not in taken])
        return f"{old} is renumbered as {item.name}."

    def reroute(self) -> str:
        item, line = self.one_of(self.units), self.one_of(["to", "side"])
        now = self.project.units.get(getattr(item, line))
        if now is None or (now.area == item.area and item.kind != "additive"):
            raise _Unfit
        places = [unit for unit in self.units if unit.area == now.area and unit.kind not in SUPPLIES]
        new = self.one_of([unit for unit in places if unit.key not in (item.to, item.side)])
        setattr(item, line, new.key)
        return f"send the {'main outflow' if line == 'to' else 'side draw'} of {item.name} to {new.name} instead."

    def reorder(self) -> str:
        """Two events exchange their starts."""
        first = self.one_of(list(self.project.events.values()))
        second = self.one_of([event for event in self.project.events.values() if event is not first])
        first.values["start"], second.values["start"] = second.values["start"], first.values["start"]
        return f"{first.name} and {second.name} exchange their starts."


_FACTORS = (
    *((1 + x / 100, f"multiply {{}} by {1 + x / 100:g}") for x in (6, 15)),
    *((1 + x / 100, f"raise {{}} by {x} % of its value") for x in (5, 8, 12)),
    *((1 - x / 100, f"cut {{}} by {x} % of its value") for x in (4, 7, 15)),
    (1.1, "make {} a tenth larger"),
    (0.9, "make {} a tenth smaller"),
    (1.2, "make {} a fifth larger"),
    (0.875, "reduce {} by an eighth"),
    (1 / 1.1, "divide {} by 1.1"),
)
_REVIEWED = {
    "L": ("tank", "percentage points of level", ["gain", "reset", "diameter"]),
    "T": ("exchanger or reactor", "degC", ["lag", "delay", "opening"]),
}
_RETIMINGS = (
    ("start", 1, "is put off by {} min"),
    ("start", -1, "starts {} min sooner"),
    ("length", 1, "takes {} min longer"),
    ("length", -1, "is {} min shorter"),
)
