"""Reads review threads from what GitHub's API gives for a repository's pull-request comments."""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, BaseModel, ValidationError

from homeostat_bench._core.errors import BenchError
from homeostat_bench._system.programs import find_program
from homeostat_bench._tasks.yaml import decoded
from homeostat_rules import Seen

_TEAM = ("OWNER", "MEMBER", "COLLABORATOR")
_LARGEST_FILE = 500_000_000
_LONGEST_KEPT = 1_500
_HOW = "Save what `gh api --paginate repos/OWNER/REPO/pulls/comments` prints."


class _User(BaseModel):
    login: str
    type: str = "User"


class Comment(BaseModel):
    id: int
    body: str
    path: str
    created_at: AwareDatetime
    author_association: str
    user: _User | None = None
    """None for an account that was deleted."""
    in_reply_to_id: int | None = None
    diff_hunk: str = ""
    html_url: str = ""
    pull_request_url: str = ""
    original_commit_id: str = ""

    @property
    def is_by_a_bot(self) -> bool:
        return self.user is not None and (self.user.type == "Bot" or self.user.login.endswith(("[bot]", "-bot")))

    @property
    def is_by_the_team(self) -> bool:
        return self.author_association in _TEAM and not self.is_by_a_bot


@dataclass(frozen=True)
class Thread:
    first: Comment
    replies: Sequence[Comment]

    @property
    def name(self) -> str:
        return self.first.html_url or f"comment {self.first.id}"

    @property
    def day(self) -> date:
        return self.first.created_at.date()

    @property
    def added_lines(self) -> list[str]:
        """A hunk ends at the line that was commented on."""
        return [line[1:] for line in self.first.diff_hunk.splitlines()[1:] if line.startswith("+")]

    def as_seen(self) -> Seen:
        code = "\n".join(self.added_lines[-12:])[-_LONGEST_KEPT:]
        return Seen(self.first.path, self.day.isoformat(), self.name, code, self.first.body.strip()[:_LONGEST_KEPT])


@dataclass(frozen=True)
class Reviews:
    threads: Sequence[Thread]
    """Those that members of the team began, the oldest first."""
    left_out: int
    """How many others there were."""


def read_reviews(file: Path) -> Reviews:
    try:
        if file.stat().st_size > _LARGEST_FILE:
            raise BenchError(
                f"{file} is over {_LARGEST_FILE // 10**6} MB. Add `?since=DATE` to the address, for fewer."
            )
        return _reviews_in(decoded(file.read_bytes())[0], str(file))
    except OSError as error:
        raise BenchError(f"{file}: {error.strerror}. {_HOW}") from None


def fetch_reviews(repository: str) -> Reviews:
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", repository):
        raise BenchError(f"`{repository[:80]}` is not a repository's name. Write it as OWNER/REPO.")
    gh = find_program("gh", f"Install GitHub's CLI, or name a file. {_HOW}")
    address = f"repos/{repository}/pulls/comments?per_page=100"
    done = subprocess.run([gh, "api", "--paginate", address], capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise BenchError(f"`gh api` failed: {done.stderr.decode(errors='replace').strip()[-500:]}")
    return _reviews_in(done.stdout.decode(errors="replace"), repository)


def _reviews_in(text: str, source: str) -> Reviews:
    comments: dict[int, Comment] = {}
    for number, entry in enumerate(_entries(text, source), 1):
        try:
            comment = Comment.model_validate(entry)
        except ValidationError as error:
            if isinstance(entry, dict) and "message" in entry and "id" not in entry:
                raise BenchError(f"{source} holds GitHub's error: {str(entry['message'])[:200]}. {_HOW}") from None
            where = "".join(f"{part}: " for part in error.errors()[0]["loc"])
            reason = f"entry {number} is no review comment ({where}{error.errors()[0]['msg']})"
            raise BenchError(f"{source}: {reason}. {_HOW}") from None
        comments[comment.id] = comment
    if not comments:
        raise BenchError(f"{source} holds no comments. {_HOW}")
    replies: dict[int | None, list[Comment]] = defaultdict(list)
    for comment in sorted(comments.values(), key=lambda comment: (comment.created_at, comment.id)):
        replies[comment.in_reply_to_id].append(comment)
    taken = [first for first in replies[None] if first.is_by_the_team and first.body.strip()]
    threads = [Thread(first, [one for one in replies[first.id] if not one.is_by_a_bot]) for first in taken]
    return Reviews(threads, len(replies[None]) - len(threads))


def _entries(text: str, source: str) -> Iterator[Any]:
    """Pages come as lists one after another, as one list, or as a list of lists."""
    decoder, place = json.JSONDecoder(), 0
    while found := re.compile(r"\S").search(text, place):
        try:
            value, place = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise BenchError(f"{source}:{error.lineno}: not valid JSON ({error.msg}). {_HOW}") from None
        except RecursionError:
            raise BenchError(f"{source} is nested too deeply. {_HOW}") from None
        for page in value if isinstance(value, list) else [value]:
            yield from page if isinstance(page, list) else [page]
