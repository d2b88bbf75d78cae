"""A reward or a cost given as a formula over signals, whose names may have dots and hyphens in them."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from homeostat_sim._problems import Invalid, quote, suggest
from homeostat_sim._program.expressions import FUNCTIONS, Vocabulary, parse_expression
from homeostat_sim._program.operations import CONDITIONS, OPERATIONS
from homeostat_sim._program.values import Value
from homeostat_sim._program.walk import Visit, Walk

_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*(?:[-.]\w+|\[\d+\])*")
_SYNTAX = {*FUNCTIONS, "if", "else", "and", "or", "not"}
_UFUNCS = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "pow": "power",
    "neg": "negative",
    "lt": "less",
    "le": "less_equal",
    "eq": "equal",
    "and": "logical_and",
    "or": "logical_or",
    "not": "logical_not",
}


def _on_arrays(op: str) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(np, _UFUNCS.get(op, op))
    # NumPy adds truth values as `or`, and will not subtract them.
    return (lambda *args: function(*args) * 1.0) if op in CONDITIONS else function


class Formula(Walk[int]):
    """Call `of` with each of its `names`: all floats, or with `on_arrays` all arrays. Raises Invalid."""

    def __init__(self, text: str, known: Collection[str], on_arrays: bool) -> None:
        super().__init__()
        self.names: list[str] = []
        plain = _WORD.sub(lambda word: self._placeholders(word[0], known), text)
        numbered = {f"_{i}": Value("name") for i in range(len(self.names))}
        try:
            value = parse_expression(plain, Vocabulary(numbered))(numbered.__getitem__)
        except Invalid as bad:
            raise Invalid(bad.code, bad.reason.replace(quote(plain), quote(text)), bad.fix) from None
        self.done = {name: i for i, name in enumerate(numbered.values())}
        self._operation = _on_arrays if on_arrays else OPERATIONS.__getitem__
        self._steps: list[tuple[Callable[..., Any], list[int]]] = []
        self.operations: list[tuple[str, list[int]]] = []  # their results are numbered on from the names
        self._result = self(value)

    def of(self, values: Mapping[str, Any]) -> Any:
        found = [values[name] for name in self.names]
        for function, args in self._steps:
            found.append(function(*[found[i] for i in args]))
        return found[self._result]

    def visit(self, value: Value) -> Visit[int]:
        args = []
        for arg in value.args:
            args.append((yield arg))
        self.operations.append((value.op, args))
        self._steps.append(((lambda: value.info) if value.op == "const" else self._operation(value.op), args))
        return len(self.names) + len(self._steps) - 1

    def _placeholders(self, word: str, known: Collection[str]) -> str:
        """The longest name wins, so that `TT-1-80` is TT-1 less 80."""
        for end in reversed([i for i, letter in enumerate(f"{word}-") if letter == "-"]):
            name, rest = word[:end], word[end:]
            if name in known or name in _SYNTAX:
                if name in known and name not in self.names:
                    self.names.append(name)
                placeholder = f"_{self.names.index(name)}" if name in known else name
                return placeholder + _WORD.sub(lambda later: self._placeholders(later[0], known), rest)
        raise Invalid("unknown_name", f"there is no signal {quote(word)}", suggest(word, known))
