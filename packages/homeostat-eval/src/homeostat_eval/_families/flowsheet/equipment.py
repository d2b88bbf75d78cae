"""Each kind of equipment: it takes streams, adds its balances to a sheet, and gives its outlet.

Heat is counted in K·m3/h, which is the duty over the liquid's heat capacity.
"""

from collections.abc import Mapping, Sequence

from homeostat_eval._families.flowsheet.sheet import PLANT, Input, Point, Sheet, Stream
from homeostat_eval._generated.text import rounded

KILOWATTS = 4180 / 3600  # for each K·m3/h
_START = {"T": 50.0, "A": 1.0, "B": 0.5}
_READINGS = {
    "T": ("TT-{}1", "temperature in {}", "degC"),
    "A": ("AT-{}2", "concentration of A in {}", "kmol/m3"),
    "B": ("AT-{}3", "concentration of B in {}", "kmol/m3"),
}


def feed(sheet: Sheet, reactive: bool) -> Stream:
    flow = sheet.input(
        Input("FT-100", "flow of the feed", "m3/h", sheet.design_flow, rounded(sheet.design_flow * 0.15, 2))
    )
    carries = {"T": sheet.input(Input("TT-100", "temperature of the feed", "degC", 45, 7))}
    if reactive:
        carries["A"] = sheet.input(Input("AT-100", "concentration of A in the feed", "kmol/m3", 2, 0.4))
    return Stream(flow, sheet.design_flow, carries)


def dosing(sheet: Sheet, n: int) -> Stream:
    """A side feed of strong A."""
    opening, flow = valve(sheet, f"FV-{n}5", "the dosing valve", 15), rounded(0.12 * sheet.design_flow, 2)
    dose = sheet.signal(f"dose{n}", f"{sheet.parameter(f'dosing{n}', flow)} * {opening}")
    sheet.equipment[f"FV-{n}5"] = (
        f"doses exactly 6 kmol/m3 of A at 25 degC into the next vessel: about {flow:g} m3/h at a position of 50 %."
    )
    return Stream(dose, flow, {"T": "25", "A": "6"})


def tank(sheet: Sheet, n: int, inlets: Sequence[Stream]) -> Stream:
    name, h, area = f"V-{n}0", f"h{n}", rounded(sheet.design_flow * sheet.rng.uniform(0.1, 0.16), 2)
    section = sheet.signal(f"S{n}", f"{sheet.parameter(f'area{n}', area)} * {sheet.factor(name, 'shape', h=h)}")
    opening, head = (
        valve(sheet, f"LV-{n}4", f"the outlet valve of {name}", 5),
        sheet.factor(name, "drain", h=h, T=f"T{n}"),
    )
    passes = rounded(sum(inlet.usual for inlet in inlets), 2)
    outflow = sheet.signal(f"F{n}", f"{sheet.parameter(f'drain{n}', passes, 0.08)} * {opening} * {head}")
    hole = sheet.condition("leak", name, f"the leak from {name} at a level of 1.5 m, as a share of {passes:g} m3/h")
    leak = hole and f" - {passes:g}{hole} * sqrt({h} / 1.5)"
    sheet.state(h, 1.5, f"({_total(inlets)} - {outflow}{leak}) / {section}", least=0.05)
    # The liquid's volume is the cross-section summed up to the level. Simpson's rule is exact for most shapes.
    at = [sheet.signals[section].replace(h, level) for level in ("0", f"({h} / 2)")]
    exact = sheet.integral(name, "shape", h=h)
    volume = sheet.signal(f"V{n}", f"area{n} * {exact}" if exact else f"{h} * ({at[0]} + 4 * {at[1]} + {section}) / 6")
    sheet.points.append(Point(f"LT-{n}4", f"{PLANT}.{h}", "h", f"level in {name}", "m", f"LV-{n}4", -1))
    sheet.equipment[name] = (
        f"is a tank that drains by gravity through LV-{n}4: about {passes:g} m3/h at a position of 50 % and a level of "
        f"1.5 m, where its cross-section is about {area:g} m2."
    )
    return Stream(outflow, passes, _balances(sheet, n, name, inlets, volume, {"T": _loss(sheet, n, name)}))


def heater(sheet: Sheet, n: int, inlets: Sequence[Stream]) -> Stream:
    name, size, rise = f"H-{n}0", _size(sheet, 0.12, 0.22), sheet.design_flow * sheet.rng.uniform(14, 20)
    opening, drive = (
        valve(sheet, f"TV-{n}1", f"the steam valve of {name}", 15),
        sheet.factor(name, "steam", T=f"T{n}", process=f"(F{n} / {sheet.design_flow:g})"),
    )
    duty = sheet.signal(f"Q{n}", f"{sheet.parameter(f'duty{n}', rise)} * {opening} * {drive}")
    if sheet.choose(name, "wall") == "thick":
        duty = sheet.state(f"wall{n}", rounded(rise), f"({duty} - wall{n}) / {sheet.parameter(f'metal{n}', 0.12)}")
    sheet.equipment[name] = (
        f"is a full, stirred heater of about {size:g} m3. Steam through TV-{n}1 gives it about "
        f"{rounded(rise * KILOWATTS, 2):g} kW at a position of 50 %."
    )
    gains = {"T": f" + {duty}{_loss(sheet, n, name)}"}
    carries = _balances(sheet, n, name, inlets, sheet.parameter(f"V{n}", size), gains, f"TV-{n}1", 1)
    return _overflow(sheet, n, inlets, carries)


def cooler(sheet: Sheet, n: int, inlets: Sequence[Stream]) -> Stream:
    name, size = f"E-{n}0", _size(sheet, 0.12, 0.22)
    removed, words = _jacket(sheet, n, name)
    sheet.equipment[name] = f"is a full, stirred cooler of about {size:g} m3. {words}"
    carries = _balances(sheet, n, name, inlets, sheet.parameter(f"V{n}", size), {"T": f" - {removed}"}, f"TV-{n}1", -1)
    return _overflow(sheet, n, inlets, carries)


def reactor(sheet: Sheet, n: int, inlets: Sequence[Stream]) -> Stream:
    name, size = f"R-{n}0", _size(sheet, 0.25, 0.4)
    volume, speed = sheet.parameter(f"V{n}", size), sheet.design_flow / size

    def arrhenius(letter: str, constant: float, energy: float) -> str:
        k, e = sheet.parameter(f"k{letter}{n}", constant), sheet.parameter(f"E{letter}{n}", energy)
        return f"{volume} * {k} * exp({e} * (1 / 323.15 - 1 / (T{n} + 273.15)))"

    law = sheet.factor(name, "kinetics", A=f"A{n}", B=f"B{n}")
    law += sheet.condition("activity", name, f"the activity of the catalyst in {name}", wanders=True)
    if sheet.unlisted and (ageing := sheet.choose(name, "catalyst")) != "steady":
        lost = f"{arrhenius('d', 0.2 / size, 4000)} * {'A' if ageing == 'poisoned' else 'B'}{n} * active{n}"
        recovered = f"{sheet.parameter(f'recovery{n}', 0.4)} * (1 - active{n})"
        law += f" * 1.5 * {sheet.state(f'active{n}', 0.7, f'{recovered} - {lost}')}"
    made, (removed, words) = (
        sheet.signal(f"r{n}", f"{arrhenius('', 0.7 * speed, 5000)} * {law}"),
        _jacket(sheet, n, name),
    )
    heat = f" + {sheet.parameter(f'heat{n}', 14)} * {made} - {removed}{_loss(sheet, n, name)}"
    gains = {"T": heat, "A": f" - {made}", "B": f" + {made}"}
    if (side := sheet.choose(name, "side")) == "series":
        gains["B"] += f" - {arrhenius('s', 0.15 * speed, 7500)} * B{n}"
    elif side == "parallel":
        gains["A"] += f" - {arrhenius('s', 0.15 * speed, 7500)} * A{n} * A{n}"
    elif side == "coupling":
        used = sheet.signal(f"coupled{n}", f"{arrhenius('s', 0.12 * speed, 7500)} * A{n} * B{n}")
        gains |= {x: f"{gains[x]} - {used}" for x in "AB"}
    if sheet.choose(name, "mixing") == "stagnant":
        swap, pocket = sheet.parameter(f"swap{n}", 0.4 * sheet.design_flow), sheet.parameter(f"pocket{n}", 0.4 * size)
        for x in "AB":
            sheet.state(f"{x}p{n}", _START[x], f"{swap} * ({x}{n} - {x}p{n}) / {pocket}")
            gains[x] += f" + {swap} * ({x}p{n} - {x}{n})"
    sheet.equipment[name] = f"is a full, stirred reactor of about {size:g} m3. {words}"
    return _overflow(sheet, n, inlets, _balances(sheet, n, name, inlets, volume, gains, f"TV-{n}1", -1))


def pipe(sheet: Sheet, n: int, stream: Stream) -> Stream:
    """Plug flow."""
    size = rounded(stream.usual * sheet.rng.uniform(0.08, 0.2), 2)
    rate = sheet.signal(f"flush{n}", f"{stream.flow} / 3600 / {sheet.parameter(f'pipe{n}', size, 0.12)}")
    for x, value in stream.carries.items():
        inputs = {"u": f"{PLANT}.{value}", "rate": f"{PLANT}.{rate}"}
        sheet.operators.append({"id": f"P{n}_{x}", "op": "variable_delay", "initial": _START[x], "inputs": inputs})
    sheet.equipment[f"P-{n}9"] = f"is a pipe of about {size:g} m3 in plug flow, with no reaction and no loss of heat."
    return Stream(stream.flow, stream.usual, {x: sheet.port(f"{x}_piped{n}", f"P{n}_{x}") for x in stream.carries})


def bypass(sheet: Sheet, n: int, stream: Stream) -> tuple[Stream, Stream]:
    """What goes on, and what a line that is on no drawing takes from it."""
    typical = float(sheet.rng.choice([0.08, 0.12, 0.18]))
    share = sheet.parameter(f"bypass{n}", typical)
    kept, taken = (
        sheet.signal(f"kept{n}", f"{stream.flow} * (1 - {share})"),
        sheet.signal(f"taken{n}", f"{stream.flow} * {share}"),
    )
    return Stream(kept, stream.usual * (1 - typical), stream.carries), Stream(
        taken, stream.usual * typical, stream.carries
    )


def shared_wall(sheet: Sheet, first: int, second: int) -> None:
    """Heat passes between two vessels that are already built."""
    transfer = sheet.parameter(f"contact{first}_{second}", 0.25 * sheet.design_flow)
    for here, there in ((first, second), (second, first)):
        sheet.rates[f"T{here}"] += f" + {transfer} * (T{there} - T{here}) / V{here}"


def recycle(sheet: Sheet, last: int, carried: str) -> Stream:
    """A pumped return from the outlet of vessel `last`, which is built later."""
    opening, flow = valve(sheet, "FV-995", "the recycle valve", 15), rounded(0.35 * sheet.design_flow, 2)
    returned = sheet.signal("recycled", f"{sheet.parameter('recycle', flow)} * {opening}")
    sheet.equipment["FV-995"] = (
        f"pumps part of the last vessel's outflow back, through P-999 into the next vessel: about {flow:g} m3/h at a "
        "position of 50 %."
    )
    return pipe(sheet, 99, Stream(returned, flow, {x: f"{x}{last}" for x in carried}))


def valve(sheet: Sheet, tag: str, meaning: str, swing: float) -> str:
    """Its opening, which is 1 at a position of 50 %."""
    name, position = tag.replace("-", ""), sheet.input(Input(tag, f"signal to {meaning}", "%", 50, swing, valve=True))
    if (actuator := sheet.choose(tag, "actuator")) == "slow":
        lag = sheet.parameter(f"lag_{name}", 0.08)
        position = sheet.state(f"stem_{name}", 50, f"({position} - stem_{name}) / {lag}", least=0)
    elif actuator == "uneven":
        opens, closes = (
            sheet.parameter(f"lag{i}_{name}", x) for i, x in enumerate(sheet.rng.permutation([0.04, 0.13]))
        )
        gap = f"{position} - stem_{name}"
        position = sheet.state(f"stem_{name}", 50, f"max({gap}, 0) / {opens} + min({gap}, 0) / {closes}", least=0)
    elif actuator == "play":
        sheet.operators.append({"id": sheet.parameter(f"play_{name}", 3), "op": "backlash", "inputs": {"u": tag}})
        sheet.port(position, f"play_{name}")
    capacity = sheet.condition("capacity", tag, f"the capacity of {tag}, {meaning}", wanders=True)
    return sheet.signal(f"open_{name}", sheet.factor(tag, "trim", v=position) + capacity)


def _jacket(sheet: Sheet, n: int, name: str) -> tuple[str, str]:
    """The heat that it removes, and its description."""
    opening, design = valve(sheet, f"TV-{n}1", f"the coolant valve of {name}", 15), sheet.design_flow
    water, transfer, size = (
        rounded(0.7 * design, 2),
        rounded(design * sheet.rng.uniform(0.6, 1), 2),
        _size(sheet, 0.1, 0.18),
    )
    film = sheet.factor(name, "film", coolant=opening, process=f"(F{n} / {design:g})", T=f"T{n}")
    film += sheet.condition("surface", name, f"the cleanliness of the cooling surface in {name}")
    removed = sheet.signal(f"Q{n}", f"{sheet.parameter(f'UA{n}', transfer)} * {film} * (T{n} - J{n})")
    carried = f"{sheet.parameter(f'coolant{n}', water)} * {opening} * (20 - J{n})"
    sheet.state(f"J{n}", 35, f"({carried} + {removed}) / {sheet.parameter(f'jacket{n}', size)}")
    return removed, (
        f"Its well-mixed jacket holds about {size:g} m3, passes about {rounded(transfer * KILOWATTS, 2):g} kW/K, and "
        f"gets water at 20 degC through TV-{n}1: about {water:g} m3/h at a position of 50 %."
    )


def _balances(
    sheet: Sheet,
    n: int,
    name: str,
    inlets: Sequence[Stream],
    volume: str,
    gains: Mapping[str, str],
    heat_valve: str | None = None,
    sign: int = 0,
) -> dict[str, str]:
    """A well-mixed vessel's states. `gains` are the further terms of each balance."""
    carried = [x for x in _START if x in gains or any(x in inlet.carries for inlet in inlets)]
    for x in carried:
        flows = " + ".join(f"{inlet.flow} * ({inlet.carries.get(x, '0')} - {x}{n})" for inlet in inlets)
        sheet.state(f"{x}{n}", _START[x], f"({flows}{gains.get(x, '')}) / {volume}")
        tag, meaning, unit = _READINGS[x]
        control = (heat_valve, sign) if x == "T" else (None, 0)
        sheet.points.append(Point(tag.format(n), f"{PLANT}.{x}{n}", x, meaning.format(name), unit, *control))
    return {x: f"{x}{n}" for x in carried}


def _overflow(sheet: Sheet, n: int, inlets: Sequence[Stream], carries: Mapping[str, str]) -> Stream:
    """What leaves a full vessel."""
    return Stream(sheet.signal(f"F{n}", _total(inlets)), sum(inlet.usual for inlet in inlets), carries)


def _loss(sheet: Sheet, n: int, name: str) -> str:
    if sheet.choose(name, "loss") == "lagged":
        return ""
    return f" - {sheet.parameter(f'loss{n}', 0.08 * sheet.design_flow)} * (T{n} - 20)"


def _size(sheet: Sheet, shortest: float, longest: float) -> float:
    """A volume, from a residence time in hours."""
    return rounded(sheet.design_flow * sheet.rng.uniform(shortest, longest), 2)


def _total(inlets: Sequence[Stream]) -> str:
    return " + ".join(inlet.flow for inlet in inlets)
