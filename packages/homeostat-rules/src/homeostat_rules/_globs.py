"""Globs as .gitignore reads them, with braces.

They are matched a segment at a time, since compiling a thousand of them would take all of the hook's time.
"""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from homeostat_rules._rule import Invalid

_MOST_ALTERNATIVES = 256
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_WILDCARD = re.compile(r"[*?[\]]")


def split_globs(text: str) -> list[str]:
    """Splits at the commas that are outside braces."""
    globs, depth = [""], 0
    for character in text:
        depth += (character == "{") - (character == "}")
        if character in ",\n" and depth <= 0:
            globs.append("")
        else:
            globs[-1] += character
    return [glob for each in globs if (glob := each.strip().strip("\"'"))]


def expand_braces(glob: str) -> list[str]:
    """Raises Invalid if there would be too many."""
    done, waiting = [], [glob]
    while waiting:
        each = waiting.pop()
        if found := _BRACES.search(each):
            options = reversed(found[1].split(","))
            waiting += [each[: found.start()] + option.strip() + each[found.end() :] for option in options]
        else:
            done.append(each)
        if len(done) + len(waiting) > _MOST_ALTERNATIVES:
            raise Invalid(f"this glob has over {_MOST_ALTERNATIVES} alternatives", "Use fewer braces.")
    return list(dict.fromkeys(done))


def matches(globs: Sequence[str], path: str) -> bool:
    """The last glob that matches decides, and one that starts with `!` leaves out. No globs match everything."""
    parts = path.split("/")
    included = not globs or globs[0].startswith("!")
    for glob in globs:
        options = expand_braces(glob.removeprefix("!")) if "{" in glob else [glob.removeprefix("!")]
        if any(_matches_segments(_segments(option), parts) for option in options):
            included = not glob.startswith("!")
    return included


def _segments(glob: str) -> list[str]:
    """With no slash before its end, a glob matches at any depth."""
    glob = glob.replace("\\", "/").rstrip("/")
    segments = [segment for segment in glob.split("/") if segment not in ("", ".")]
    return segments if "/" in glob or glob == "." else ["**", *segments]


def _matches_segments(segments: Iterable[str], parts: Sequence[str]) -> bool:
    """Parts may be left over, since a glob that matches a folder matches all that is in it."""
    reached: Sequence[int] = [0]
    for segment in segments:
        if segment == "**":
            reached = range(reached[0], len(parts))
        else:
            reached = [i + 1 for i in reached if i < len(parts) and _matches_name(segment, parts[i])]
        if not reached:
            return False
    return True


def _matches_name(segment: str, name: str) -> bool:
    if segment == name:  # also a folder such as [id]
        return True
    if not (segment[0] == name[:1] or segment[0] in "*?["):
        return False
    # fnmatch compiles the segment, so the cheap test of its literal pieces comes first.
    pieces = _WILDCARD.split(segment)
    needed = (pieces[0], pieces[-1]) if "[" in segment else pieces
    return len(pieces) > 1 and all(piece in name for piece in needed) and fnmatchcase(name, segment)
