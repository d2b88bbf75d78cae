"""Every version of an attempt's answer, with the time and the cost so far.

The answer is watched from outside, so this works for any agent and however it writes its file.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from homeostat_bench import Reply

_POLL_S = 0.1
_MOST_QUICK = 60  # versions. Further ones are spaced, like those of an answer that never rests
_SPACINGS = 40  # in the time limit


class _Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True, allow_inf_nan=False)


class Version(_Record):
    """`score` is None if Homeostat failed to score it, and `cost_usd` if the agent tells no cost."""

    seconds: float
    cost_usd: float | None
    score: float | None
    success: bool


class VersionHistory(_Record):
    """An attempt's versions in order, the final answer last, and the limits that it was made under."""

    format: Literal[1] = 1
    limit_s: float
    cap_usd: float | None = None
    cost_by_time: bool = False
    """Whether the costs so far are only the whole cost, spread evenly over the time."""
    versions: tuple[Version, ...] = ()

    @property
    def first_success(self) -> Version | None:
        """An attempt that went on to spoil its answer has failed."""
        if not self.versions or not self.versions[-1].success:
            return None
        return next(version for version in self.versions if version.success)


@dataclass(frozen=True)
class Saved:
    content: bytes
    seconds: float


@contextmanager
def watching(read: Callable[[], bytes], limit_s: float, rest_s: float = 0) -> Iterator[list[Saved]]:
    """Fills the list with what `read` gives, once that has stayed the same for one poll and for `rest_s`."""
    kept: list[Saved] = []
    started, ended = time.monotonic(), threading.Event()

    def watch() -> None:
        seen, waiting_since, is_last = Saved(b"", 0), 0.0, False
        while not is_last:
            is_last = ended.wait(_POLL_S)
            content, now = read(), time.monotonic() - started
            has_rested = content == seen.content and now - seen.seconds >= rest_s
            if content != seen.content:
                seen = Saved(content, now)
            if not content.strip() or (kept and content == kept[-1].content):
                waiting_since = now
            elif is_last or (has_rested and len(kept) < _MOST_QUICK) or now - waiting_since >= limit_s / _SPACINGS:
                kept.append(seen)
                waiting_since = now

    watcher = threading.Thread(target=watch, name="versions")
    watcher.start()
    try:
        yield kept
    finally:
        ended.set()
        watcher.join()


def costs_so_far(reply: Reply, total_usd: float, began: float, seconds: Sequence[float]) -> list[float]:
    """At each of `seconds` after the clock time `began`. An agent that dates no response spends at an even rate."""
    whole = sum(share for _, share in reply.spending)
    if not whole:
        return [total_usd * min(1000 * each / max(reply.duration_ms, 1), 1) for each in seconds]
    return [total_usd * sum(share for at, share in reply.spending if at <= began + each) / whole for each in seconds]
