"""The memory of one system of differential equations, and how its routines evaluate them."""

from math import inf

from homeostat_sim._program.routine import Array, Count, IntegerTable, Scalar, Vector, Workspace

OF_PEAK = 1e-3  # the usual size of a state that is near zero, as a share of its largest size so far
TINY = 1e-30
NOT_FINITE, SINGULAR, TOO_FAST, ENDLESS_JUMP, CHATTER = 1.0, 2.0, 3.0, 4.0, 5.0  # the values of `failure`
STAGES = 7
OFF, ON, SLIDING = 0.0, 1.0, 2.0  # the modes of a switch
_PROBE = 1e-7


class System(Workspace):
    """dx/dt = rate(x, inputs). A switch is a comparison in the rates; it holds while its gap is above zero."""

    n = Count()
    switches = Count(optional=True)
    may_slide = Count()  # the switches that come first are the comparisons in the rates
    triggers = Count()  # then come those in the conditions of jumps
    corners = Count()  # then those of min, max and abs, and last the limits and the steps of floor
    floors = Count(optional=True)
    jumps = Count(optional=True)
    may_rest = Count(optional=True)  # 1 if the plant is settled before it runs
    targets = Count()  # states that jumps set, counted once for each jump
    may_pulse = Count()  # 0 if the rates are polynomials in the states
    inputs = Count()
    room_for_inputs = Count()
    cost = Count()  # of one sub-step, in instructions

    # What the step program gives and takes.
    span = Scalar()
    x = Array("n")
    low = Array("n")
    high = Array("n")
    pinned = Array("n")
    given = Array("room_for_inputs")  # what the equations take from the rest of the plant
    tolerance = Scalar()  # the error allowed in one sub-step, as a share of each state's size
    interrupt = Scalar()
    rates_only = Scalar()  # set by the search for a steady state: only the slopes at `x` are computed
    seeks_rest = Scalar()  # likewise: `x` moves on until it comes to rest, and `at_rest` says whether it did
    at_rest = Scalar()

    # What the equations read and write.
    point = Array("n")
    mode = Array("switches")
    edge = Array("switches")  # while it slides, a switch goes from 0 to 1 as its gap goes from here to `width` more
    width = Array("switches")
    unlocked = Scalar()  # comparisons are made afresh, whatever their modes
    probing = Scalar()  # sliding switches stand still
    rate = Array("n")
    gap = Array("switches")
    level = Array("floors")  # each `floor` keeps its value through a sub-step, as a switch keeps its mode
    true_level = Array("floors")
    former_level = Array("floors")
    reversals = Scalar()  # times in this step that a `floor` went back to its former level
    holds = Array("jumps")  # the condition of each
    jump_to = Array("targets")

    # Step control.
    h = Scalar()
    done = Scalar()
    horizon = Scalar()  # the length of time that is being crossed
    reach = Scalar()  # how long the inputs can be expected to stay as they are
    longest = Scalar()  # sub-steps are kept short while a switch is being located
    stale = Scalar()  # the next sub-step must begin by evaluating the equations afresh
    error = Scalar()  # of the latest sub-step, as a multiple of what is allowed
    until_measured = Scalar()  # sub-steps, until rounding errors are measured again
    stiff = Scalar()
    signs_of_stiffness = Scalar()
    work = Scalar()
    next_interrupt = Scalar()
    failure = Scalar()
    culprit = Scalar()  # the state with the largest error
    relative = Scalar()  # the tolerance in force
    of_peak = Scalar()  # an error is also allowed in proportion to this share of a state's peak
    peak = Array("n")
    floor = Array("n")  # the error allowed however small the state is
    rounding = Array("n")  # in each rate
    from_zero = Array("n")  # TINY if it has been zero and has hardly grown since, and else 0
    last_slope = Array("n")  # at the end of the last sub-step

    # Strides, and the inputs and states that the last step was left with.
    rested = Scalar()  # steps since any of those changed
    restless = Scalar()  # steps in a row on which an input changed
    last_given = Array("room_for_inputs")
    last_x = Array("n")
    stride = Scalar()  # in steps, as are the next two
    stride_left = Scalar()
    next_stride = Scalar()
    stride_is_stiff = Scalar()
    stale_after = Scalar()
    defect = Scalar()  # the largest in the stride so far, as a share of what is allowed
    curve = Array("n", 6)  # a quartic's coefficients, and then the stride's end

    # Jumps.
    target_start = IntegerTable()  # of each jump, into the next
    target_state = IntegerTable()
    held = Array("jumps")
    clock = Scalar()  # at the start of the step
    fired_at = Array("jumps")
    longest_wait = Array("jumps")  # between two firings
    last_jump = Scalar()
    firings = Scalar()  # in this step

    # The search for rest.
    first = Array("n")
    rest = Array("n")
    heading = Array("n")  # the way in which each state last moved noticeably
    turns = Array("n")  # how often that has changed
    boldness = Scalar()  # the share by which the next rough sub-step may be longer
    deadband = Scalar()  # a corner keeps its mode while its gap is within this share of its size
    slowest = Scalar()  # the least speed so far
    is_sensitive = Scalar()  # the path may have passed close to the border between two steady states

    # The sub-step being tried. Stage 0 is its start, and the last stage its end.
    slopes = Array("n", STAGES)
    gaps = Array("switches", STAGES)
    end = Array("n")
    base = Array("n")
    delta = Array("n")
    spare = Array("n")

    gap_size = Array("switches")  # how far a gap would move if the states changed by their own sizes
    spare_gap = Array("switches")
    excursion = Array("switches")  # its largest gap since it last changed

    # The implicit method's sparse matrices, row by row. See `Pattern`.
    entries = Count()
    colours = Count()
    row_start = IntegerTable()
    diagonal = IntegerTable()
    column = IntegerTable()
    colour = IntegerTable()
    colour_start = IntegerTable()
    coloured_entry = IntegerTable()
    coloured_row = IntegerTable()
    jacobian = Array("entries")
    factors = Array("entries")
    jacobian_life = Scalar()  # in sub-steps; at 0 it is computed again
    factored_for = Scalar()
    fastest = Scalar()  # the largest size of an eigenvalue
    contraction = Scalar()  # of Newton's iteration


def evaluate(s: System) -> None:
    """The rates and gaps at `point`. A switch keeps its mode past its threshold, so that a sub-step is smooth."""
    s.evaluate()
    if s.switches > 0:
        total = 0.0
        for i in range(s.n):
            total += s.rate[i]
        if not abs(total) < inf:  # as in `sqrt(h) if h > 0 else 0`, the branch has no value there
            evaluate_afresh(s)


def evaluate_afresh(s: System) -> None:
    """With each comparison made at `point`, whatever its mode."""
    s.unlocked = 1.0
    s.evaluate()
    s.unlocked = 0.0


def keep(s: System, stage: int) -> None:
    """Note the latest evaluation as a stage."""
    for i in range(s.n):
        s.slopes[stage * s.n + i] = 0.0 if s.pinned[i] else s.rate[i]
    for j in range(s.switches):
        s.gaps[stage * s.switches + j] = s.gap[j]


def copy(s: System, source: Vector, target: Vector) -> None:
    for i in range(s.n):
        target[i] = source[i]


def weighted(s: System, weights: tuple[float, ...], i: int) -> float:
    """A sum over the slopes of state i."""
    total = 0.0
    for stage, weight in enumerate(weights):
        if weight:
            total += weight * s.slopes[stage * s.n + i]
    return total


def relative_size(s: System, vector: Vector, of: Vector) -> float:
    """The largest element, as a multiple of the error allowed in the states `of`. Infinite if any is not finite."""
    largest = 0.0
    for i in range(s.n):
        size = abs(vector[i]) / (s.floor[i] + s.relative * abs(of[i]))
        if not (size < inf and abs(of[i]) < inf):
            s.culprit = i
            return inf
        if size > largest:
            largest, s.culprit = size, i
    return largest


def measure_sensitivity(s: System) -> None:
    """Nudge the states, to find the size of each gap and the rounding error in each rate.

    A gap or a rate may be a small difference of large terms, so its own size says little.
    """
    s.probing = 1.0
    copy(s, s.x, s.point)
    evaluate(s)
    for i in range(s.n):
        s.spare[i], s.rounding[i] = s.rate[i], 0.0
        # A state that passes through zero has the size of its movement. One that has decayed is really small.
        s.base[i] = abs(s.x[i]) + min(OF_PEAK * s.peak[i], s.horizon * abs(s.rate[i]))
    for j in range(s.switches):
        s.spare_gap[j], s.gap_size[j] = s.gap[j], s.width[j]
    for probe in range(2):
        share = 0.5 * probe
        for i in range(s.n):
            share += 0.618034 if share < 0.5 else -0.381966  # irregular, so that the nudges do not cancel
            size = s.base[i] if s.base[i] > 0 else OF_PEAK * s.peak[i] + abs(s.end[i])
            s.point[i] = s.x[i] + _PROBE * (0.3 + share) * size
        evaluate(s)
        for i in range(s.n):
            rounding = abs(s.rate[i] - s.spare[i]) * (1e-14 / _PROBE)
            s.rounding[i] = max(s.rounding[i], rounding if rounding < inf else 0.0)
        for j in range(s.switches):
            size = abs(s.gap[j] - s.spare_gap[j]) / _PROBE
            s.gap_size[j] = max(s.gap_size[j], size if size < inf else 0.0)
    s.probing = 0.0
