"""The coefficients of the two Runge-Kutta methods (Hairer, Nørsett and Wanner 1993; Hairer and Wanner 1996)."""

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

# Diagonally implicit, of order 4, and L-stable. It does not use the slope at the start, which a jump of an input
# makes huge in a stiff system.
SDIRK4 = Tableau(
    rows=(
        (0,),
        (0, 1 / 2),
        (0, 17 / 50, -1 / 25),
        (0, 371 / 1360, -137 / 2720, 15 / 544),
        (0, 25 / 24, -49 / 48, 125 / 16, -85 / 12),
    ),
    error=(0, 25 / 24 - 59 / 48, -49 / 48 + 17 / 96, 125 / 16 - 225 / 32, 0, 1 / 4),
    diagonal=1 / 4,
)


def inner_stages(method: Tableau) -> tuple[tuple[int, float], ...]:
    """The stages that lie well inside a sub-step, each with the share of it that has passed there."""
    times = enumerate((sum(row) + method.diagonal for row in method.rows), 1)
    return tuple((stage, time) for stage, time in times if 0.21 < time < 0.99)
