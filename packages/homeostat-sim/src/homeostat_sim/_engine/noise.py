"""Fills a group's feeds, a chunk at a time."""

from collections.abc import Sequence

import numpy as np

from homeostat_sim._engine.machine import Machine
from homeostat_sim._kernel.kernel import Floats, chunk_steps
from homeostat_sim._kernel.normal import make_normal
from homeostat_sim._scenario.draws import stream


class Noise:
    """One stream per block and noise key, drawn in order, so that neither chunks nor other blocks affect it."""

    def __init__(self, machine: Machine, keys: Sequence[int]) -> None:
        self.clock, self.feeds = machine.clock, machine.layout.feeds
        self.twins = [(lane, keys.index(key)) for lane, key in enumerate(keys) if keys.index(key) != lane]
        self.streams = [
            (i, keys.index(key), stream(machine.seed, "noise", *machine.member, feed.name, key))
            for i, feed in enumerate(self.feeds)
            if feed.series is None
            for key in dict.fromkeys(keys)
        ]

    def fill(self, buffer: Floats, start: int, stop: int) -> Floats:
        count = stop - start
        for i, lane, rng in self.streams:
            draws = rng.random(out=buffer[i, lane, :count])
            if self.feeds[i].kind == "normal":
                make_normal(draws)
        for lane, original in self.twins:
            buffer[:, lane, :count] = buffer[:, original, :count]
        for i, feed in enumerate(self.feeds):
            if feed.series is not None:
                buffer[i, :, :count] = feed.series(self.clock.times(start, count, 1))
        return buffer


def feed_buffer(feeds: int, width: int) -> Floats:
    """The kernel is compiled for this shape."""
    return np.zeros((feeds, width, chunk_steps(feeds, width)))
