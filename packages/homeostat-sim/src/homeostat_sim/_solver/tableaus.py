"""The coefficients of the two Runge-Kutta methods (Hairer, Nørsett and Wanner 1993; Kennedy and Carpenter 2019)."""

import math
from typing import NamedTuple


class Tableau(NamedTuple):
    """Stage 0 is the slope at the start. Each row weighs the earlier stages, and the last row gives the result."""

    rows: tuple[tuple[float, ...], ...]
    error: tuple[float, ...]  # the weights of the result, less those of one of lower order
    diagonal: float = 0.0  # each stage's weight of its own slope


# Explicit, of order 5. Its last stage is the next sub-step's first.
DORMAND_PRINCE = Tableau(
    rows=(
        (1 / 5,),
        (3 / 40, 9 / 40),
        (44 / 45, -56 / 15, 32 / 9),
        (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
        (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
        (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
    ),
    error=(71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40),
)

# The weights of the term that lifts a cubic through its ends to order 4 (Shampine 1986, as in Hairer's DOPRI5).
DORMAND_PRINCE_CURVE = (
    -12715105075 / 11282082432,
    0,
    87487479700 / 32700410799,
    -10690763975 / 1880347072,
    701980252875 / 199316789632,
    -1453857185 / 822651844,
    69997945 / 29380423,
)

# ESDIRK5(4)7L[2]SA2: diagonally implicit, of order 5, and L-stable. Its stages are of order 2, which keeps it accurate
# on fast states that follow slow ones. Each row gives its first two stages the same weight.
_OWN = 23 / 125
_IMPLICIT_ROWS = (
    (_OWN,),
    *(
        (row[0], *row)
        for row in (
            (791020047304 / 3561426431547,),
            (-158159076358 / 11257294102345, -85517644447 / 5003708988389),
            (-1653327111580 / 4048416487981, 1514767744496 / 9099671765375, 14283835447591 / 12247432691556),
            (
                -4540011970825 / 8418487046959,
                -1790937573418 / 7393406387169,
                10819093665085 / 7266595846747,
                4109463131231 / 7386972500302,
            ),
            (
                -188593204321 / 4778616380481,
                2809310203510 / 10304234040467,
                1021729336898 / 2364210264653,
                870612361811 / 2470410392208,
                -1307970675534 / 8059683598661,
            ),
        )
    ),
)
_LOWER_ORDER = (
    -582099335757 / 7214068459310,
    -582099335757 / 7214068459310,
    615023338567 / 3362626566945,
    3192122436311 / 6174152374399,
    6156034052041 / 14430468657929,
    -1011318518279 / 9693750372484,
    1914490192573 / 13754262428401,
)
ESDIRK5 = Tableau(
    rows=_IMPLICIT_ROWS,
    error=tuple(a - b for a, b in zip((*_IMPLICIT_ROWS[-1], _OWN), _LOWER_ORDER, strict=True)),
    diagonal=_OWN,
)


def inner_stages(method: Tableau) -> tuple[tuple[int, float], ...]:
    """The stages that lie well inside a sub-step, each with the share of it that has passed there."""
    times = enumerate((sum(row) + method.diagonal for row in method.rows), 1)
    return tuple((stage, time) for stage, time in times if 0.21 < time < 0.9)


def guesses(method: Tableau) -> tuple[tuple[float, tuple[float, ...]], ...]:
    """For each stage, a guess at its value: the weight of the slope before the sub-step, and those of the stages.

    It is the polynomial that leaves the start with that slope and passes through the two nearest stages. Their values
    stay bounded where their slopes are huge, as after a jump of an input.
    """
    rows = [(*row, method.diagonal) for row in method.rows]
    times, found = [sum(row) for row in rows], []
    for stage, time in enumerate(times):
        nearest = sorted(range(stage), key=lambda other: abs(times[other] - time))[:2]
        of_slope, weights = time, [0.0] * (stage + 1)
        for j in nearest:
            share = (time / times[j]) ** 2 * math.prod(
                (time - times[k]) / (times[j] - times[k]) for k in nearest if k != j
            )
            of_slope -= share * times[j]
            for k, weight in enumerate(rows[j]):
                weights[k] += share * weight
        found.append((of_slope, tuple(weights)))
    return tuple(found)
