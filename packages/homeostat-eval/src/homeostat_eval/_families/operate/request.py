"""The request to run a plant."""

from homeostat_eval._families.control.drawing import ControlProblem
from homeostat_eval._families.control.process import AFTER_HOURS, HOURS
from homeostat_eval._families.control.request import instruments_and_cost
from homeostat_eval._families.operate.live import MINUTES

_TEXT = """\
# Run our plant for a day

Our product is off its target too often. Please run the plant for the next {hours} hours, at the least cost that you
can. We have no model of it, and no records. The vessels are, in order: {vessels}. V is a tank, H a heater, E a
cooler and R a reactor. `present.yaml` holds the controllers that run it now, as part of a Homeostat scenario.

## The plant

It is running, and Python reaches it from this folder:

```python
import plant

row = plant.step()                            # one minute under the present controllers
row = plant.step(add={{plant.valves[0]: 2.0}})  # with 2 % added to that controller's output
row = plant.step(valves={{"{valve}": 48.5}})     # with that valve taken over
row = plant.read()                            # the latest row again; no time passes
rows = plant.history()                        # every row so far, from minute 0
```

A row is a dict with `minute`, the readings, orders and targets at that time, and each valve's position during the
minute that has just ended. A move holds for its one minute. While you have a valve its controller tracks it, and
carries on from there when you let go. A bad call raises `plant.PlantError`, and costs no plant time.

Plant time passes only in `step`, and never goes back. There are {minutes} steps, and nothing restarts or copies the
plant. Any number of your programs may use it, one after another.

{instruments_and_cost}
## The score

We record your moves, so you need save nothing. The present controllers run the hours that you leave, and {after} more
after the last. We take the mean cost over all {total} hours, so an experiment costs what it costs.

Leaving it all to the present controllers scores 0. The best design that we know, which was given the plant's
equations, scores 1 on the same disturbances. The first cost {ratio:.1f} times as much as the second. The score goes
with the logarithm of the cost, so every tenth that you save is worth the same. It can fall to -1 or pass 1, and
{threshold:g} is a success.
"""


def request(problem: ControlProblem, ratio: float, threshold: float) -> str:
    process = problem.process
    return _TEXT.format(
        hours=HOURS,
        vessels=", ".join(process.sheet.vessels),
        valve=process.valves[-1],
        minutes=MINUTES,
        instruments_and_cost=instruments_and_cost(problem, "The cost for an hour comes from the true values"),
        after=AFTER_HOURS,
        total=HOURS + AFTER_HOURS,
        ratio=ratio,
        threshold=threshold,
    )
