"""Finds the commits that changed code and tests together, and that are worth making a task of."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from homeostat_bench._system.git import git, git_bytes, names, tree
from homeostat_bench._system.history import SUBMODULE, complete
from homeostat_bench._tasks.layout import RepositoryLayout

_NOT_CODE = re.compile(
    r"\..*|(docs?|examples?|bench(es|marks?)?)/.*|.*\.(md|mdx|rst|txt|adoc|lock|po|mo)|[A-Z]+"
    r"|(.*/)?(package-lock\.json|pnpm-lock\.yaml|go\.sum)"
)
_MAY_BE_TEST = re.compile("test|spec", re.IGNORECASE)
_CHANGELOG = re.compile(r"(?i)(.*/)?(change(s|log)|history|news|release[-_]notes)(\.\w+)?|\.changeset/.*\.md")
_COMMENT = re.compile(r"\s*($|#(?![\[!])|//|/?\*)")
_SKIP = re.compile(r"(?i)^(@|#\[|t\.|pytest\.|self\.|(it|test|describe)\.).*(skip|xfail|ignore)|^(import|from) ")
_VERSION = re.compile(r"(?i)version|\d+\.\d+\.\d+")
CHANGELOG_HEADING = "For the changelog:"
_MOVED_SHARE = 0.9
_FEWEST_WORDS = 5
_LONGEST_NOTE = 15


@dataclass(frozen=True)
class Commit:
    hash: str
    parent: str
    message: str
    tests: tuple[str, ...]
    support: tuple[str, ...]
    """Test helpers and data, which are hidden too."""
    source: tuple[str, ...]
    removes_tests: bool
    code_lines: int


def candidates(
    repo: Path, limit: int, lines: tuple[int, int], paths: Sequence[str] = (), since: str | None = None
) -> Iterator[Commit]:
    """Of the last `limit` commits, those in the range of `lines`, newest first, and then the others, nearest first.

    One whose message is too short to be a request goes to the end of those in range.
    """
    later = []
    for commit in _commits(repo, limit, paths, since):
        if distance(commit, lines) or len(re.findall(r"[^\W\d]+", commit.message)) < _FEWEST_WORDS:
            later.append(commit)
        else:
            yield commit
    yield from sorted(later, key=lambda commit: distance(commit, lines))


def distance(commit: Commit, lines: tuple[int, int]) -> int:
    """By how many lines it misses the range."""
    return max(lines[0] - commit.code_lines, commit.code_lines - lines[1], 0)


def message_of(repo: Path, commit: str) -> str:
    """With what the commit added to the changelog, which tends to say what a user would notice."""
    message = git_bytes(repo, "log", "-1", "--encoding=UTF-8", "--format=%B", commit, "--").decode(errors="replace")
    message = re.sub(r"^[\w-]+-(by|id): .*", "", message, flags=re.MULTILINE | re.IGNORECASE).strip()
    changed = names(git(repo, "diff-tree", "-r", "-z", "--name-only", "--no-commit-id", commit))
    added, _ = changed_lines(repo, f"{commit}^", commit, [path for path in changed if _CHANGELOG.fullmatch(path)])
    note = [line for line in added if re.search(r"\w \w+ \w", line) or re.match(r"\s+\S", line)]
    if 0 < len(note) <= _LONGEST_NOTE:
        message += f"\n\n{CHANGELOG_HEADING}\n" + "\n".join(note)
    message = re.sub(r"[^\S\n]+$|[\x00-\x08\x0b-\x1f\x7f]", "", message, flags=re.MULTILINE)
    return message.strip() or "Describe the change."


def changed_lines(repo: Path, old: str, new: str, paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those that were added to these files, and those that were removed."""
    if not paths:
        return [], []
    marks = ("--output-indicator-new=>", "--output-indicator-old=<")
    literal = (f":(literal){path}" for path in paths)
    diff = git_bytes(repo, "diff-tree", "-p", "-U0", *marks, old, new, "--", *literal).decode(errors="replace")
    return re.findall(r"(?m)^>(.*)", diff), re.findall(r"(?m)^<(.*)", diff)


def is_source(path: str) -> bool:
    """Of a file that is no part of the tests."""
    return not _NOT_CODE.fullmatch(path)


def _commits(repo: Path, limit: int, paths: Sequence[str], since: str | None) -> Iterator[Commit]:
    which = [f"--max-count={limit}", *([f"--since={since} 00:00:00"] if since else [])]
    globs = [f":(glob){pattern}" for glob in paths for pattern in _spellings(glob)]
    for line in git(repo, "rev-list", "--parents", "--no-merges", *which, "HEAD", "--").splitlines():
        commit, _, parent = line.partition(" ")
        compare = ("diff-tree", "-r", "-z", "--no-renames", "--name-only", parent, commit, "--")
        changed = names(git(repo, *compare)) if parent else []
        # Names come first, since a partial clone has to fetch every file whose content is read.
        if not any(map(_MAY_BE_TEST.search, changed)) or len(changed) < 2:
            continue
        if globs and not git(repo, *compare, *globs):
            continue
        complete(repo, parent)
        complete(repo, commit)
        layout, present = RepositoryLayout.of(repo, commit), tree(repo, commit)
        files = [path for path in changed if path in present and present[path][0] != SUBMODULE]
        tests = [path for path in files if path in layout.tests]
        support = [path for path in files if layout.belongs_to_tests(path) and path not in tests]
        gone = [path for path in changed if path not in present and _MAY_BE_TEST.search(path)]
        source = [path for path in changed if is_source(path) and not layout.belongs_to_tests(path)]
        source = [path for path in source if path not in gone]
        if not source or not (tests or _is_data(support)):
            continue
        added, removed = changed_lines(repo, parent, commit, source)
        if (added or removed) and not _is_chore(added, removed, changed_lines(repo, parent, commit, tests)[0]):
            hidden, size = (tuple(tests), tuple(support)), len(added) + len(removed)
            yield Commit(commit, parent, message_of(repo, commit), *hidden, tuple(source), bool(gone), size)


def _spellings(glob: str) -> list[str]:
    """As in `protect`: a folder covers all of it, and a pattern without a slash matches at any depth."""
    glob = glob.removeprefix("./").rstrip("/")
    glob = glob if "/" in glob else f"**/{glob}"
    return [glob, f"{glob}/**"]


def _is_chore(added: list[str], removed: list[str], added_to_tests: list[str]) -> bool:
    """Whether it only skips tests, moves code or bumps versions."""
    new, old, tests = (
        Counter(line.strip() for line in lines if not _COMMENT.match(line))
        for lines in (added, removed, added_to_tests)
    )
    skips = any(re.search("(?i)skip|xfail|ignore", line) for line in tests) and all(map(_SKIP.search, tests))
    moves = new.total() >= 10 and (new & old).total() >= _MOVED_SHARE * max(new.total(), old.total())
    without_numbers = [{re.sub(r"\d+", "", line) for line in lines} for lines in (new, old)]
    bumps = bool(new) and all(map(_VERSION.search, new)) and without_numbers[0] == without_numbers[1]
    return skips or moves or bumps


def _is_data(support: list[str]) -> bool:
    """A new case in a data file or a snapshot makes a test too."""
    return any(PurePosixPath(name).suffix in (".json", ".yaml", ".yml", ".snap", ".csv") for name in support)
