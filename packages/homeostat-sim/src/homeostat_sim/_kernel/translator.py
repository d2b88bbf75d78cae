"""Compiles a numerical routine from its Python source, so that both back ends run the one text.

A `float` or `bool` becomes a vector with one element per lane, and an `int` is the same in all lanes. Lanes may take
different branches: a mask says which are active, and a branch is skipped when none is.

A routine may use assignment, `if`, `while`, `for` over a `range`, `break`, `continue` and `return`; + - * /,
comparisons, `and`, `or`, `not` and `a if c else b`; abs, min, max, floor and sqrt; its workspace's fields; constants;
and other routines, whose first argument is the workspace. A `for` over a constant tuple is unrolled. An `int` is
assigned once.
"""

import ast
import builtins
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from itertools import count, pairwise
from typing import Any, NamedTuple

from homeostat_sim._kernel.syntax import bytecode_of, calls_a_routine, may_jump, names_in, return_type, syntax_of
from homeostat_sim._kernel.types import INTRINSICS, Types
from homeostat_sim._program.routine import Array, Count, IntegerTable, Scalar, Workspace, declared

_ON_FLOATS = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
_ON_INTS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}
_COMPARISONS = {  # for floats, and for ints
    ast.Lt: ("olt", "slt"),
    ast.LtE: ("ole", "sle"),
    ast.Gt: ("ogt", "sgt"),
    ast.GtE: ("oge", "sge"),
    ast.Eq: ("oeq", "eq"),
    ast.NotEq: ("une", "ne"),
}
_SHORT = 100  # lines
_CONTEXT = "ptr %memory, ptr %scratch, ptr %fields, ptr %equations"


class _Code(NamedTuple):
    """A value that is known only when the routine runs. All others are plain Python objects."""

    kind: str  # float, bool, int, array or table; a `float*` or `bool*` is a variable
    text: str


@dataclass
class RoutineText:
    kind: type[Workspace]
    absent: frozenset[str]
    types: Types
    names: dict[tuple[Any, ...], str] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)
    inlined: dict[str, int] = field(default_factory=dict)  # the lines of each function that is copied into its callers

    def define(self, function: Callable[..., Any], arguments: Sequence[Any]) -> str:
        """The name of `function`, compiled for these constant arguments. The first to be defined is `run`."""
        key = (function, *(a.kind if isinstance(a, _Code) else a for a in arguments))
        if not self.names:
            self.texts += self.types.intrinsics()
        if key not in self.names:
            self.names[key] = name = f"@{function.__name__}{len(self.names)}" if self.names else "@run"
            self.texts.append(_Function(self, function).text(name, arguments))
        return self.names[key]


class _Loop(NamedTuple):
    """Where `continue` and `break` lead, and the variables that gather the lanes which took them."""

    next: str
    end: str
    continued: str
    broken: str


class _Function:
    def __init__(self, module: RoutineText, function: Callable[..., Any]) -> None:
        self.module, self.types, self.masked = module, module.types, module.types.width > 1
        self.tree, self.globals = syntax_of(function), vars(builtins) | function.__globals__
        self.returns = return_type(function)
        self.llvm = {"float": self.types.real, "bool": self.types.flag, "int": "i64", "array": "ptr", "None": "void"}
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.serial, self.copied = count(), 0
        self.names: dict[str, Any] = {}
        self.fields: dict[str, _Code] = {}
        self.loops: list[_Loop] = []
        self.mask = self.variable("bool")
        self.result = self.variable("bool" if self.returns == "None" else self.returns)

    def text(self, name: str, arguments: Sequence[Any]) -> str:
        workspace, *parameters = (argument.arg for argument in self.tree.args.args)
        self.names[workspace] = _Code("workspace", "")
        self.activate("%mask")
        signature = [_CONTEXT, f"{self.types.flag} %mask"]
        for parameter, argument in zip(parameters, arguments, strict=True):
            if isinstance(argument, _Code):
                signature.append(f"{self.llvm[argument.kind]} %the_{parameter}")
                self.assign(ast.Name(parameter), _Code(argument.kind, f"%the_{parameter}"))
            else:
                self.names[parameter] = argument
        self.block(self.tree.body)
        self.begin("exit")
        result = "" if self.returns == "None" else self.load(self.returns, self.result)
        linkage, inline = "" if name == "@run" else "internal ", ""
        if linkage and len(self.tree.body) <= 4 and (size := len(self.lines) + self.copied) < _SHORT:
            self.module.inlined[name], inline = size, "alwaysinline "
        head = f"define {linkage}{self.llvm[self.returns]} {name}({', '.join(signature)}) {inline}nounwind {{"
        return "\n".join([head, *self.entry, *self.lines, f"ret {self.llvm[self.returns]} {result}\n}}"])

    # Statements

    def block(self, statements: Sequence[ast.stmt]) -> None:
        end = self.label()
        for statement in statements:
            self.statement(statement)
            if self.masked and may_jump(statement) and statement is not statements[-1]:
                self.go_on_if(self.any(self.active()), end)
        self.begin(end)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                self.value(value)
            case ast.Assign([target], value):
                self.assign(target, self.value(value))
            case ast.AugAssign(target, op, value):
                self.assign(target, self.arithmetic(op, self.value(target), self.value(value)))
            case ast.If(test, body, orelse):
                self.branch(self.value(test), body, orelse)
            case ast.While(test, body, []):
                with self.loop(jumps=True) as loop:
                    condition = self.flag(self.value(test))
                    self.gather(loop.broken, self.both(self.active(), self.negated(condition)))
                    self.activate(staying := self.both(self.active(), condition))
                    self.go_on_if(self.any(staying), loop.end)
                    self.block(body)
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), limits), body, []):
                if (ends := [self.value(limit) for limit in limits]) != [0]:
                    self.count_through(name, list(map(self.integer, ends)), body)
            case ast.For(target, items, body, []):
                for item in self.value(items):
                    self.assign(target, item, constant=True)
                    self.block(body)
            case ast.Return(value):
                if value:
                    self.store(self.returns, self.result, self.value(value))
                self.jump("exit", None)
            case ast.Break():
                self.jump(self.loops[-1].end, self.loops[-1].broken)
            case ast.Continue():
                self.jump(self.loops[-1].next, self.loops[-1].continued)
            case _:
                raise SyntaxError(f"a routine cannot hold `{ast.unparse(node)}`")

    def assign(self, target: ast.expr, value: Any, constant: bool = False) -> None:
        if isinstance(target, ast.Tuple):
            for each, item in zip(target.elts, value, strict=True):
                self.assign(each, item, constant)
        elif not isinstance(target, ast.Name):
            self.store("float", self.place(target), value)
        elif constant or (kind := _kind(value)) not in {"float", "bool"}:
            self.names[target.id] = value
        else:
            if _kind(self.names.get(target.id)) != f"{kind}*":
                self.names[target.id] = _Code(f"{kind}*", self.variable(kind))
            self.store(kind, self.names[target.id].text, value)

    def branch(self, test: Any, body: Sequence[ast.stmt], orelse: Sequence[ast.stmt]) -> None:
        if not isinstance(test, _Code):
            self.block(body if test else orelse)
            return
        before, condition, after = self.active(), self.flag(test), self.variable("bool")
        self.put(after, "zeroinitializer")
        for holds, statements in ((condition, body), (self.negated(condition), orelse)):
            self.activate(lanes := self.both(before, holds))
            if statements:
                self.go_on_if(self.any(lanes), skip := self.label())
                self.block(statements)
                self.begin(skip)
            self.gather(after, self.active())
        self.activate(self.load("bool", after) if any(map(may_jump, [*body, *orelse])) else before)

    def count_through(self, name: str, limits: list[str], body: Sequence[ast.stmt]) -> None:
        first, stop, step = ["0", *limits, "1"] if len(limits) == 1 else [*limits, "1"][:3]
        counter, jumps = self.variable("int"), any(map(may_jump, body))
        self.lines.append(f"store i64 {first}, ptr {counter}")
        with self.loop(jumps) as loop:
            self.names[name] = index = _Code("int", self.load("int", counter))
            self.go_on_if(self.let(f"icmp {'sgt' if int(step) < 0 else 'slt'} i64 {index.text}, {stop}"), loop.end)
            if jumps:
                self.go_on_if(self.any(self.active()), loop.end)
            self.lines.append(f"store i64 {self.let(f'add nsw i64 {index.text}, {step}')}, ptr {counter}")
            self.block(body)

    @contextmanager
    def loop(self, jumps: bool) -> Iterator[_Loop]:
        loop, before = _Loop(self.label(), self.label(), self.variable("bool"), self.variable("bool")), self.active()
        self.put(loop.broken, "zeroinitializer")
        self.begin(head := self.label())
        self.put(loop.continued, "zeroinitializer")
        self.loops.append(loop)
        yield self.loops[-1]
        self.loops.pop()
        self.begin(loop.next)
        self.gather(loop.continued, self.active())
        self.activate(self.load("bool", loop.continued) if jumps else before)
        self.lines.append(f"br label %{head}\n{loop.end}:")
        self.gather(loop.broken, self.active())
        self.activate(self.load("bool", loop.broken) if jumps else before)

    def jump(self, label: str, waiting: str | None) -> None:
        """One lane goes there. Of several, the active ones wait until the others arrive."""
        if not self.masked:
            self.lines.append(f"br label %{label}\n{self.label()}:")
        elif waiting:
            self.gather(waiting, self.active())
        self.activate("zeroinitializer")

    # Expressions

    def value(self, node: ast.expr) -> Any:
        if not any(isinstance(self.names.get(name), _Code) for name in names_in(node)):
            return eval(bytecode_of(node), self.globals, self.names)
        match node:
            case ast.Name(name):
                kind, text = self.names[name]
                return _Code(kind[:-1], self.load(kind[:-1], text)) if kind.endswith("*") else self.names[name]
            case ast.Tuple(items):
                return [self.value(item) for item in items]
            case ast.Attribute(_, name) if name in self.module.absent:
                return 0
            case ast.Attribute(_, name) if (found := self.field(name)).kind != "float*":
                return found
            case ast.Subscript(table, index) if (found := self.value(table)).kind == "table":
                at = self.let(f"getelementptr i64, ptr {found.text}, i64 {self.integer(self.value(index))}")
                return _Code("int", self.load("int", at))
            case ast.Attribute() | ast.Subscript():
                return _Code("float", self.load("float", self.place(node)))
            case ast.BinOp(left, op, right):
                return self.arithmetic(op, self.value(left), self.value(right))
            case ast.UnaryOp(ast.USub(), operand):
                return _Code("float", self.let(f"fneg {self.types.real} {self.real(self.value(operand))}"))
            case ast.UnaryOp(ast.Not(), operand):
                return _Code("bool", self.negated(self.flag(self.value(operand))))
            case ast.BoolOp(op, operands):
                values = [self.eager(operand) for operand in operands]
                if isinstance(op, ast.And) and any(value is False for value in values):
                    return False
                flags = list(map(self.flag, values))
                word = "and" if isinstance(op, ast.And) else "or"
                return _Code("bool", reduce(lambda a, b: self.let(f"{word} {self.types.flag} {a}, {b}"), flags))
            case ast.Compare(left, ops, rights):
                sides = list(map(self.value, [left, *rights]))
                if sides == [0, 0]:  # an absent count
                    return isinstance(ops[0], ast.Eq | ast.LtE | ast.GtE)
                pairs = zip(ops, pairwise(sides), strict=True)
                return _Code("bool", reduce(self.both, [self.compare(type(op), *pair) for op, pair in pairs]))
            case ast.IfExp(test, body, orelse):
                return self.select(self.flag(self.value(test)), self.eager(body), self.eager(orelse))
            case ast.Call(ast.Attribute(_, "evaluate")):
                self.lines.append(f"call void %equations(ptr %memory, ptr %scratch, {self.types.flag} {self.active()})")
                return None
            case ast.Call(ast.Name(name), arguments, []):
                return self.call(name, [self.value(argument) for argument in arguments])
        raise SyntaxError(f"a routine cannot hold `{ast.unparse(node)}`")

    def eager(self, node: ast.expr) -> Any:
        """An operand that Python might skip, and that is always computed here."""
        if any(isinstance(inner, ast.Call) and calls_a_routine(inner) for inner in ast.walk(node)):
            raise SyntaxError(f"the call in `{ast.unparse(node)}` needs an `if` statement")
        return self.value(node)

    def call(self, name: str, arguments: list[Any]) -> _Code:
        real = self.types.real
        if name in INTRINSICS:
            callee = f"@llvm.{INTRINSICS[name]}.{self.types.suffix}"
            return _Code("float", self.let(f"call {real} {callee}({real} {self.real(arguments[0])})"))
        if name in {"min", "max"}:  # as in Python, a NaN comes through only from the first argument
            beats = ast.Lt if name == "min" else ast.Gt
            return reduce(lambda a, b: self.select(self.compare(beats, b, a), b, a), arguments)  # type: ignore[no-any-return]
        function = self.globals[name]
        numbers = {float: self.real, int: self.integer, bool: self.flag}
        arguments = [_Code(_kind(a), numbers[type(a)](a)) if type(a) in numbers else a for a in arguments[1:]]
        passed = "".join(f", {self.llvm[a.kind]} {a.text}" for a in arguments if isinstance(a, _Code))
        returns, callee = return_type(function), self.module.define(function, arguments)
        text = f"call {self.llvm[returns]} {callee}({_CONTEXT}, {self.types.flag} {self.active()}{passed})"
        self.copied += self.module.inlined.get(callee, 0)
        if returns != "None":
            return _Code(returns, self.let(text))
        self.lines.append(text)
        return _Code(returns, "")

    def arithmetic(self, op: ast.operator, a: Any, b: Any) -> Any:
        if [a, b] == [0, 0] and _kind(a) == _kind(b) == "int":
            return 0
        if _kind(a) == _kind(b) == "int":
            return _Code("int", self.let(f"{_ON_INTS[type(op)]} nsw i64 {self.integer(a)}, {self.integer(b)}"))
        return _Code("float", self.let(f"{_ON_FLOATS[type(op)]} {self.types.real} {self.real(a)}, {self.real(b)}"))

    def compare(self, op: type[ast.cmpop], a: Any, b: Any) -> str:
        on_floats, on_ints = _COMPARISONS[op]
        if not _kind(a) == _kind(b) == "int":
            return self.let(f"fcmp {on_floats} {self.types.real} {self.real(a)}, {self.real(b)}")
        holds, flag = self.let(f"icmp {on_ints} i64 {self.integer(a)}, {self.integer(b)}"), self.types.flag
        return self.let(f"select i1 {holds}, {flag} {self.types.true}, {flag} zeroinitializer")

    def select(self, flag: str, a: Any, b: Any) -> _Code:
        real = self.types.real
        return _Code(
            "float", self.let(f"select {self.types.flag} {flag}, {real} {self.real(a)}, {real} {self.real(b)}")
        )

    def real(self, value: Any) -> str:
        if not isinstance(value, _Code):
            return self.types.number(value)
        if value.kind == "int":
            number = self.let(f"sitofp i64 {value.text} to double")
            return self.types.gather(self.let, lambda lane: number)
        return self.select(value.text, 1, 0).text if value.kind == "bool" else value.text

    def flag(self, value: Any) -> str:
        if not isinstance(value, _Code):
            return self.types.true if value else "zeroinitializer"
        return value.text if value.kind == "bool" else self.compare(ast.NotEq, value, 0)

    def integer(self, value: Any) -> str:
        if _kind(value) != "int":
            raise SyntaxError(f"an index or a count must be an int, not {value}")
        return value.text if isinstance(value, _Code) else str(value)

    # Memory

    def field(self, name: str) -> _Code:
        """Each is looked up once, on entry."""
        if name not in self.fields:
            fields = declared(self.module.kind)
            self.entry.append(f"%{name}.at = getelementptr i64, ptr %fields, i64 {list(fields).index(name)}")
            self.entry.append(f"%{name}.entry = load i64, ptr %{name}.at")
            base = "i64, ptr %fields" if isinstance(fields[name], IntegerTable) else f"{self.types.cell}, ptr %memory"
            self.entry.append(f"%{name}.start = getelementptr {base}, i64 %{name}.entry")
            kind = {Count: "int", IntegerTable: "table", Array: "array", Scalar: "float*"}[type(fields[name])]
            self.fields[name] = _Code(kind, f"%{name}.entry" if kind == "int" else f"%{name}.start")
        return self.fields[name]

    def place(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return self.field(node.attr).text
        assert isinstance(node, ast.Subscript)
        array, index = self.value(node.value), self.integer(self.value(node.slice))
        return self.let(f"getelementptr {self.types.cell}, ptr {array.text}, i64 {index}")

    def variable(self, kind: str) -> str:
        name = f"%v{next(self.serial)}"
        self.entry.append(f"{name} = alloca {self.llvm[kind]}\nstore {self.llvm[kind]} zeroinitializer, ptr {name}")
        return name

    def load(self, kind: str, place: str) -> str:
        return self.let(f"load {self.llvm[kind]}, ptr {place}{', align 8' if kind == 'float' else ''}")

    def store(self, kind: str, place: str, value: Any) -> None:
        """In the active lanes only."""
        text, llvm = self.real(value) if kind == "float" else self.flag(value), self.llvm[kind]
        if self.masked:
            text = self.let(f"select {self.types.flag} {self.active()}, {llvm} {text}, {llvm} {self.load(kind, place)}")
        self.lines.append(f"store {llvm} {text}, ptr {place}{', align 8' if kind == 'float' else ''}")

    # Masks. With one lane, whatever runs is active.

    def active(self) -> str:
        return self.load("bool", self.mask) if self.masked else "true"

    def activate(self, lanes: str) -> None:
        self.put(self.mask, lanes)

    def put(self, variable: str, lanes: str) -> None:
        if self.masked:
            self.lines.append(f"store {self.types.flag} {lanes}, ptr {variable}")

    def gather(self, variable: str, lanes: str) -> None:
        if self.masked:
            self.put(variable, self.let(f"or {self.types.flag} {self.load('bool', variable)}, {lanes}"))

    def both(self, a: str, b: str) -> str:
        return b if a == "true" else self.let(f"and {self.types.flag} {a}, {b}")

    def negated(self, flag: str) -> str:
        return self.let(f"xor {self.types.flag} {flag}, {self.types.true}")

    def any(self, lanes: str) -> str:
        return self.types.any(self.let, lanes)

    # Text

    def label(self) -> str:
        return f"b{next(self.serial)}"

    def begin(self, label: str) -> None:
        self.lines.append(f"br label %{label}\n{label}:")

    def go_on_if(self, condition: str, otherwise: str) -> None:
        label = self.label()
        self.lines.append(f"br i1 {condition}, label %{label}, label %{otherwise}\n{label}:")

    def let(self, expression: str) -> str:
        name = f"%v{next(self.serial)}"
        self.lines.append(f"{name} = {expression}")
        return name


def _kind(value: Any) -> str:
    return value.kind if isinstance(value, _Code) else type(value).__name__
