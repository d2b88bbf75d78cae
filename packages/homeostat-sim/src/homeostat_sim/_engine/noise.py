"""Fills a group's feeds, a chunk at a time."""

from collections.abc import Sequence

import numpy as np

from homeostat_sim._engine.machine import Machine
from homeostat_sim._kernel.kernel import Floats, chunk_steps
from homeostat_sim._kernel.normal import draw
from homeostat_sim._scenario.draws import stream


class Noise:
    """One stream per block and noise key, drawn in order, so that neither chunks nor other blocks affect it.

    `lanes` gives each lane's machine and noise key. `states` is all that changes as the streams are drawn.
    """

    def __init__(self, lanes: Sequence[tuple[Machine, int]]) -> None:
        self.clock = lanes[0][0].clock
        self.series = []
        self.twins = []
        first: dict[object, int] = {}
        streams, states = [], []
        for lane, (machine, key) in enumerate(lanes):
            feeds = machine.layout.feeds
            if (original := first.setdefault((machine.seed, machine.member, key, feeds), lane)) != lane:
                self.twins += [(lane, original)] if feeds else []
                continue
            for i, feed in enumerate(feeds):
                if feed.series is not None:
                    self.series.append((i, lane, feed.series))
                else:
                    generator = stream(machine.seed, "noise", *machine.member, feed.name, key).bit_generator
                    streams.append((i * len(lanes) + lane, feed.kind == "normal"))
                    states.append(generator.state["state"]["state"])
        self.streams, self.states = np.array(streams, np.int64), np.array(states, np.uint64)

    def fill(self, buffer: Floats, start: int, stop: int) -> Floats:
        count = stop - start
        draw(self.states, self.streams, buffer, count)
        if self.series:
            times = self.clock.times(start, count, 1)
            values = {series: series(times) for series in {series for _, _, series in self.series}}
            for i, lane, series in self.series:
                buffer[i, lane, :count] = values[series]
        for lane, original in self.twins:
            buffer[:, lane, :count] = buffer[:, original, :count]
        return buffer


def feed_buffer(feeds: int, width: int) -> Floats:
    """The kernel is compiled for this shape."""
    return np.zeros((feeds, width, chunk_steps(feeds, width)))
