"""What tokens cost, for the agents that do not say."""

import math
from dataclasses import dataclass

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Tokens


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
        fresh = tokens.input + tokens.cache_creation
        return (fresh * self.input + tokens.cache_read * cached + tokens.output * self.output) / 1e6
