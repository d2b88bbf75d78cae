"""Definitions as text for a terminal, and as Markdown."""

import textwrap
from collections.abc import Iterable, Sequence

from homeostat_sim._reference.catalogue import CATEGORIES, Definition
from homeostat_sim._reference.keys import Key

_WIDTH = 110


def _default(key: Key) -> str:
    return "required" if key.required else key.default or ""


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Indented and aligned, with the last column wrapped."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    lines = []
    for *cells, last in rows:
        lead = "  " + "".join(f"{cell:<{width}}  " for cell, width in zip(cells, widths, strict=True) if width)
        wrapped = textwrap.wrap(last, max(_WIDTH - len(lead), 40), break_on_hyphens=False) or [""]
        lines += [(lead + wrapped[0]).rstrip(), *(" " * len(lead) + line for line in wrapped[1:])]
    return lines


def as_text(definition: Definition) -> str:
    lines = [f"{definition.name} ({definition.category})"]
    lines += [line for part in definition.doc.splitlines() for line in columns([[part]])]
    if usage := CATEGORIES[definition.category]:
        lines += ["", "Use", f"  {usage.replace('NAME', definition.name)}"]
    if definition.keys:
        lines += ["", "Keys, with their defaults", *columns([_key_row(key) for key in definition.keys])]
    for title, members in (
        ("Ports, with their values when undriven", definition.ports),
        ("Signals", definition.signals),
    ):
        if members:
            lines += [
                "",
                title,
                *columns([[_label(definition, m), f"{_default(m)} {m.unit}".strip(), m.doc] for m in members]),
            ]
    if definition.facts:
        lines += ["", *columns([[f"{name}:", value] for name, value in definition.facts.items()])]
    return "\n".join(lines)


def _label(definition: Definition, member: Key) -> str:
    """A dot shows that the name follows the unit's id. A tag such as TT-7 stands alone."""
    return f".{member.name}" if definition.category == "template" and "-" not in member.name else member.name


def _key_row(key: Key) -> list[str]:
    kind = key.type.removeprefix("number").removeprefix("text").strip()
    notes = "; ".join(filter(None, (key.unit, kind)))
    return [key.name, _default(key), f"{key.doc} ({notes})" if notes else key.doc]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table, without its empty columns."""
    body = [
        [cell.replace("|", "\\|").replace("*", "\\*") if "`*`" not in cell else cell for cell in row] for row in rows
    ]
    kept = [i for i in range(len(header)) if any(row[i] for row in body)]
    return "\n".join(f"| {' | '.join(row[i] for i in kept)} |" for row in [header, ["---"] * len(header), *body])


def key_table(members: Iterable[Key], what: str = "Key") -> str:
    rows = ([f"`{m.name}`", m.type if what == "Key" else "", _default(m), m.unit, m.doc] for m in members)
    return table([what, "Type", "Default", "Unit", "Meaning"], rows)


def overview(definitions: Sequence[Definition], with_facts: bool = True) -> str:
    """One row for each definition of a category."""
    facts = list(dict.fromkeys(name for each in definitions for name in each.facts)) if with_facts else []
    rows = ([f"`{each.name}`", each.summary, *(each.facts.get(name, "") for name in facts)] for each in definitions)
    return table([definitions[0].category.capitalize(), "Meaning", *map(str.capitalize, facts)], rows)


def as_markdown(definition: Definition) -> str:
    parts = [f"### {definition.name}", *definition.doc.splitlines()]
    groups = {"Key": definition.keys, "Port": definition.ports, "Signal": definition.signals}
    parts += [key_table(members, what) for what, members in groups.items() if members]
    if definition.facts:
        parts.append("\n".join(f"- {name.capitalize()}: {value}" for name, value in definition.facts.items()))
    return "\n\n".join(parts)
