"""Groups in a directed graph whose nodes are numbered. A set of nodes is an int with one bit for each."""

from collections.abc import Iterable, Iterator, Sequence


def members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def bits_of(nodes: Iterable[int]) -> int:
    return sum(1 << node for node in set(nodes))


def transposed(edges: Sequence[int]) -> list[int]:
    back = [0] * len(edges)
    for node, targets in enumerate(edges):
        for target in members(targets):
            back[target] |= 1 << node
    return back


def reached(edges: Sequence[int], start: int, within: int = -1) -> int:
    """The nodes of `start`, and all that paths from them lead to."""
    found = new = start
    while new:
        following = 0
        for node in members(new):
            following |= edges[node]
        new = following & within & ~found
        found |= new
    return found


def cycles(edges: Sequence[int]) -> list[int]:
    """The strongly connected groups: in each, every node leads to every other. A node on no cycle is a group alone."""
    back, left, groups = transposed(edges), (1 << len(edges)) - 1, []
    while left:
        first = left & -left
        groups.append(reached(back, first, reached(edges, first, left)))
        left &= ~groups[-1]
    return groups


def connected(edges: Sequence[int]) -> list[int]:
    """The groups that are linked, in whichever direction."""
    return cycles([ahead | behind for ahead, behind in zip(edges, transposed(edges), strict=True)])
