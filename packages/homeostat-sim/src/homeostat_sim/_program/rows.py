"""Works a formula out on recorded rows, with the parser and the arithmetic that a simulation uses."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from homeostat_sim._program.expressions import Vocabulary, parse_expression
from homeostat_sim._program.operations import OPERATIONS
from homeostat_sim._program.values import Value
from homeostat_sim._program.walk import Visit, Walk

_ROWS_AT_ONCE = 4096


def evaluate_formula(formula: str, inputs: Mapping[str, ArrayLike]) -> NDArray[np.float64]:
    """The value of a `formula` on each row of its inputs, which are numbers or arrays of one shape.

    Raises Invalid if the text is not a formula of those names.
    """
    root = parse_expression(formula, Vocabulary(inputs))(lambda name: Value("input", (), name))
    columns = dict(zip(inputs, np.broadcast_arrays(*(np.asarray(x, float) for x in inputs.values())), strict=True))
    result = np.empty(np.broadcast_shapes(*(x.shape for x in columns.values())))
    for first in range(0, result.size, _ROWS_AT_ONCE):
        rows = slice(first, min(first + _ROWS_AT_ONCE, result.size))
        result.flat[rows] = _Rows(columns, rows)(root)
    return result


class _Rows(Walk[list[float]]):
    def __init__(self, columns: Mapping[str, NDArray[np.float64]], rows: slice) -> None:
        super().__init__()
        self.columns, self.rows = columns, rows

    def visit(self, value: Value) -> Visit[list[float]]:
        if value.op == "input":
            return list(self.columns[value.info].flat[self.rows].tolist())
        if value.op == "const":
            return [float(value.info)] * int(self.rows.stop - self.rows.start)
        arguments = []
        for argument in value.args:
            arguments.append((yield argument))
        return list(map(OPERATIONS[value.op], *arguments))
