"""What a chat endpoint's responses cost."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from homeostat_bench._core.prices import Prices
from homeostat_bench._core.rows import Tokens

# English runs at about four bytes a token, so three errs on the dear side.
_BYTES_PER_TOKEN = 3
_LOST_REPLY_TOKENS = 1_000


@dataclass
class Meter:
    """The tokens of one call."""

    prices: Prices | None
    on_charge: Callable[[int, bool], None]
    """Told each response's tokens, and whether they are an estimate."""
    tokens: Tokens = field(default_factory=Tokens)
    estimated: int = 0
    """How many responses did not say what they used."""
    prompts: list[int] = field(default_factory=list)
    """The size of each prompt, where the server said."""
    longest_output: int = 0
    spending: list[tuple[float, float]] = field(default_factory=list)
    """The clock time and the cost of each response."""

    @property
    def cost_usd(self) -> float:
        return self.prices.cost(self.tokens) if self.prices else 0.0

    def charge(self, usage: object, sent: int, received: int) -> None:
        """Add a response by its `usage`, or by the bytes that went each way where that is missing or zero."""
        prompt, completion = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
        self.longest_output = max(self.longest_output, completion)
        if prompt:
            self.prompts.append(prompt)
            # Some servers count reasoning in the total alone.
            completion = max(completion, _count(usage, "total_tokens") - prompt)
        self.estimated += not (prompt and completion)
        cached = min(prompt, _count(usage, "prompt_tokens_details", "cached_tokens"))
        sent, received = prompt or _guess(sent), completion or _guess(received)
        before = self.cost_usd
        self.tokens += Tokens(input=sent - cached, cache_read=cached, output=received)
        self.spending.append((time.time(), self.cost_usd - before))
        self.on_charge(sent + received, not (prompt and completion))

    def charge_lost(self, sent: int) -> None:
        """Add a request that went out and got no whole response: the provider may well bill it."""
        self.charge(None, sent, _LOST_REPLY_TOKENS * _BYTES_PER_TOKEN)


def _guess(size: int) -> int:
    return math.ceil(size / _BYTES_PER_TOKEN)


def _count(value: object, *path: str) -> int:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return int(value) if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < 1e12 else 0
