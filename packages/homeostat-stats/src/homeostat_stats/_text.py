"""A report as aligned plain text and as Markdown."""

import re
import textwrap
from collections.abc import Sequence

from homeostat_stats._layout import CODE, ReportLayout, ReportTable, one_line

_WIDTH = 110
# An underscore inside a word means nothing to Markdown, so measure names stay readable.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def table(layout: ReportLayout) -> str:
    """The tables of each arm's own figures are left to the longer forms, unless nothing was compared."""
    verdicts = _verdict_tables(layout)
    blocks = [
        [one_line(layout.title)],
        [
            _wrapped(layout.decision.summary, ""),
            *(_wrapped(caution, "! ") for caution in layout.cautions),
            *(_wrapped(one.reason, "- ") for one in layout.decision.arms),
        ],
        [_wrapped(layout.next_step, "Next: ")],
        *(
            [_wrapped(section.answer.headline, ""), *(_wrapped(reason, "- ") for reason in section.answer.reasons)]
            for section in layout.sections
        ),
        [_wrapped(line, "") for line in layout.about_tasks],
        [_wrapped(warning, "warning: ") for warning in layout.warnings],
        *map(_plain_table, (*verdicts, layout.failures, layout.rules)),
        [_wrapped(line, "- ") for line in layout.about_rules],
        *map(_plain_table, layout.details[bool(verdicts) :]),
        _aligned([(f"{name}:", fact) for name, fact in layout.facts.items()], "<<"),
        [_wrapped(note, "- ") for note in layout.notes],
    ]
    return _joined(blocks)


def markdown(layout: ReportLayout) -> str:
    facts = [f"- {_escaped(name)}: {_escaped(fact)}" for name, fact in layout.facts.items()]
    blocks = [
        [f"# {_escaped(layout.title)}"],
        [f"**{_prose(layout.decision.summary)}**"],
        *([f"> {_prose(caution)}"] for caution in layout.cautions),
        [f"- {_prose(one.reason)}" for one in layout.decision.arms],
        [f"Next: {_prose(layout.next_step)}"],
        *(
            block
            for section in layout.sections
            for block in (
                [f"**{_prose(section.answer.headline)}**"],
                [f"- {_prose(reason)}" for reason in section.answer.reasons],
            )
        ),
        *([_prose(line)] for line in layout.about_tasks),
        *([f"> **Warning:** {_prose(warning)}"] for warning in layout.warnings),
        *map(_markdown_table, (*_verdict_tables(layout), layout.failures, layout.rules)),
        [f"- {_prose(line)}" for line in layout.about_rules],
        *map(_markdown_table, layout.details),
        ["## The study", "", *facts] if facts else [],
        ["## How to read this", "", *(f"- {_prose(note)}" for note in layout.notes)],
    ]
    return _joined(blocks)


def _verdict_tables(layout: ReportLayout) -> list[ReportTable]:
    return [part for section in layout.sections for part in (section.verdicts, section.unjudged) if part.rows]


def _joined(blocks: Sequence[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _wrapped(text: str, prefix: str) -> str:
    return textwrap.fill(prefix + one_line(text), _WIDTH, subsequent_indent=" " * len(prefix), break_on_hyphens=False)


def _plain_table(part: ReportTable) -> list[str]:
    return [one_line(part.title), *_aligned([part.header, *part.rows], part.align)] if part.rows else []


def _aligned(rows: Sequence[Sequence[str]], align: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    line = "  ".join(f"{{:{side}{width}}}" for side, width in zip(align, widths, strict=False))
    return [line.format(*map(one_line, row)).rstrip() for row in rows]


def _markdown_table(part: ReportTable) -> list[str]:
    if not part.rows:
        return []
    header, *rows = ([_escaped(cell) for cell in row] for row in (part.header, *part.rows))
    rule = ["---:" if side == ">" else "---" for side in part.align]
    return [f"## {_escaped(part.title)}", "", *(f"| {' | '.join(row)} |" for row in (header, rule, *rows))]


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def _prose(text: str) -> str:
    parts = CODE.split(one_line(text))
    return "".join(f"`{part}`" if index % 2 else _escaped(part) for index, part in enumerate(parts))
