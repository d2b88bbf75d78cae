"""What a chat endpoint's responses cost."""

import math
from dataclasses import dataclass, field

from homeostat_bench._errors import BenchError
from homeostat_bench._rows import Tokens

# English runs at about four bytes a token, so three errs on the dear side.
_BYTES_PER_TOKEN = 3
_LOST_REPLY_TOKENS = 1_000


@dataclass(frozen=True)
class Prices:
    """US dollars per million tokens. Cached input costs as much as other input unless it has its own price."""

    input: float
    output: float
    cached_input: float | None = None

    def __post_init__(self) -> None:
        if not all(0 <= price < math.inf for price in (self.input, self.output, self.cached_input or 0)):
            raise BenchError("A price must be zero or more, in US dollars per million tokens.")

    def cost(self, tokens: Tokens) -> float:
        cached = self.input if self.cached_input is None else self.cached_input
        return (tokens.input * self.input + tokens.cache_read * cached + tokens.output * self.output) / 1e6


@dataclass
class Meter:
    """The tokens of one call."""

    prices: Prices | None
    tokens: Tokens = field(default_factory=Tokens)
    estimated: int = 0
    """How many responses did not say what they used."""

    @property
    def cost_usd(self) -> float:
        return self.prices.cost(self.tokens) if self.prices else 0.0

    @property
    def total(self) -> int:
        return self.tokens.input + self.tokens.cache_read + self.tokens.output

    def charge(self, usage: object, sent: int, received: int) -> None:
        """Add a response by its `usage`, or by the bytes that went each way where that is missing or zero."""
        prompt, completion = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
        if prompt:
            # Some servers count reasoning in the total alone.
            completion = max(completion, _count(usage, "total_tokens") - prompt)
        self.estimated += not (prompt and completion)
        cached = min(prompt, _count(usage, "prompt_tokens_details", "cached_tokens"))
        self.tokens += Tokens(
            input=(prompt or _guess(sent)) - cached, cache_read=cached, output=completion or _guess(received)
        )

    def charge_lost(self, sent: int) -> None:
        """Add a request that went out and got no whole response: the provider may well bill it."""
        self.charge(None, sent, _LOST_REPLY_TOKENS * _BYTES_PER_TOKEN)


def _guess(size: int) -> int:
    return math.ceil(size / _BYTES_PER_TOKEN)


def _count(value: object, *path: str) -> int:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return int(value) if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < 1e12 else 0
