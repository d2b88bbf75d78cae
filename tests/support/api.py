"""The public interface as facts, one on each line, so that an addition adds lines and a break removes one.

In the tests folder, `uv run python -m support.api` adds the new facts to fixtures/api. It never removes a line.
"""

import dataclasses
import enum
import functools
import importlib
import inspect
import pkgutil
import re
import sys
import types
import typing
from pathlib import Path

import typer.main

PROMISED = Path(__file__).parents[1] / "fixtures" / "api"
PACKAGES = ("sim", "eval", "stats", "bench", "cli")
_EXPORTED_LATER = ("Fixture",)  # what was promised of it through attributes still stands


def promised(package):
    return set((PROMISED / f"{package}.txt").read_text("utf-8").splitlines())


def current(package):
    if package == "cli":
        from homeostat_cli.main import app

        return set(_command(typer.main.get_command(app), "homeostat"))
    return {
        fact
        for module in _modules(package)
        for name in module.__all__
        for fact in _thing(f"{module.__name__}.{name}", getattr(module, name), ())
    }


def broken(package):
    """The promises that no longer hold. To require fewer arguments breaks none."""
    now = current(package)
    required = {path: set(names.split()) for path, _, names in (fact.partition(" requires ") for fact in now) if names}

    def is_relaxed(fact):
        path, _, names = fact.partition(" requires ")
        return bool(names) and path in required and required[path] <= {*names.split(), "nothing"}

    return sorted(fact for fact in promised(package) - now if not is_relaxed(fact))


def _modules(package):
    top = importlib.import_module(f"homeostat_{package}")
    inner = [found.name for found in pkgutil.iter_modules(top.__path__) if not found.name.startswith("_")]
    modules = [top, *(importlib.import_module(f"{top.__name__}.{name}") for name in inner)]
    return [module for module in modules if hasattr(module, "__all__")]


@functools.cache
def _exported():
    """The public name of each exported class."""
    things = [(name, getattr(module, name)) for p in PACKAGES[:-1] for module in _modules(p) for name in module.__all__]
    return {thing: name for name, thing in things if inspect.isclass(thing)}


def _command(command, path):
    yield path
    hints = _hints(inspect.unwrap(command.callback)) if command.callback else {}
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    yield f"{path} requires {' '.join(param.opts[0] for param in command.params if param.required) or 'nothing'}"
    for position, argument in enumerate(arguments):
        yield f"{path} argument {position} is {argument.name}"
    for option in (param for param in command.params if param not in arguments):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"{path} {flag} {'is a switch' if option.is_flag else 'takes a value'}"
            if option.default is not None:
                yield f"{path} {flag} = {getattr(option.default, 'value', option.default)}"
            for hint in _alternatives(hints.get(option.name)):
                choices = [member.value for member in hint] if isinstance(hint, enum.EnumType) else []
                yield from (f"{path} {flag} accepts {choice}" for choice in choices)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _command(inner, f"{path} {name}")


def _thing(path, thing, above):
    yield path
    if inspect.isclass(thing) and _is_ours(thing):
        bases = [base for base in thing.__mro__[1:] if base in _exported() or base.__module__ == "builtins"]
        yield from (f"{path} is a {base.__name__}" for base in bases if base is not object)
        if not getattr(thing, "_is_protocol", False) and inspect.isfunction(thing.__init__):
            yield from _parameters(path, inspect.signature(thing))
        yield from _members(path, thing, above)
    elif inspect.isfunction(thing):
        yield from _function(path, thing, above)


def _parameters(path, signature):
    parameters = [p for p in signature.parameters.values() if p.name not in ("self", "cls") and p.name[0] != "_"]
    required = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    yield f"{path}() requires {' '.join(required) or 'nothing'}"
    for position, parameter in enumerate(parameters):
        named = f"{path}({parameter.name})"
        yield named
        if parameter.kind <= parameter.VAR_POSITIONAL:
            yield f"{named} is at position {position}"
        if parameter.default is not parameter.empty:
            yield f"{named} = {re.sub(r' at 0x[0-9a-f]+', '', repr(parameter.default))}"


def _function(path, function, above):
    yield from _parameters(path, inspect.signature(function))
    yield from _typed(f"{path}()", _hints(function).get("return"), above)


def _members(path, kind, above):
    above = (*above, kind)
    for base in filter(_is_ours, kind.__mro__):
        fields = _hints(base) | _assigned(base)
        for name in {*fields, *vars(base)}:
            if not re.fullmatch(r"(?!model_)[a-zA-Z]\w*|__(getitem|iter|len|contains|enter|call|add)__", name):
                continue
            member, inner = inspect.getattr_static(kind, name, None), f"{path}.{name}"
            getter = getattr(member, "fget", None) or getattr(member, "func", None)
            function = getattr(member, "__func__", member)
            yield inner
            if getter:
                yield from _typed(inner, _hints(getter).get("return"), above)
            elif inspect.isfunction(function) and name not in fields:
                yield from _function(inner, function, above)
            elif fields.get(name):
                yield from _typed(inner, fields[name], above)


def _assigned(kind):
    """The attributes that a plain class sets when it is made."""
    start = vars(kind).get("__init__")
    if not inspect.isfunction(start) or dataclasses.is_dataclass(kind) or getattr(kind, "_is_protocol", False):
        return {}
    return {
        name: _hints(start).get(name) for name in re.findall(r"self\.(\w+)(?::[^=\n]+)? = ", inspect.getsource(start))
    }


def _typed(path, hint, above):
    """What a value may be, and all that it leads to. A class that is not exported is known only by its members."""
    for one in _alternatives(hint):
        origin, arguments = typing.get_origin(one), typing.get_args(one)
        if origin is typing.Literal:
            yield from (f"{path} may be {value!r}" for value in arguments)
        elif origin and origin.__name__ != "ndarray":
            yield f"{path} may be {origin.__name__}"
            inside = [argument for argument in arguments if argument is not ... and not isinstance(argument, list)]
            for argument in inside:
                yield from _typed(f"{path}[]", argument, above)
        elif inspect.isclass(one) and _is_ours(one) and (one not in _exported() or one.__name__ in _EXPORTED_LATER):
            if one not in above:
                yield from _members(path, one, above)
        elif one is not None:
            yield f"{path} may be {getattr(origin or one, '__name__', one)}"


def _alternatives(hint):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Annotated, typing.ClassVar):
        return _alternatives(arguments[0])
    return [one for part in arguments for one in _alternatives(part)] if origin in _UNIONS else [hint]


_UNIONS = (typing.Union, types.UnionType)


def _hints(thing):
    return {name: _resolved(hint, thing) for name, hint in inspect.get_annotations(thing).items()}


def _resolved(hint, owner):
    try:
        holder = types.SimpleNamespace(__annotations__={"it": hint})
        return typing.get_type_hints(holder, vars(sys.modules[owner.__module__]))["it"]
    except (NameError, TypeError):  # It names a type from an extra, which only the type checker imports.
        return None


def _is_ours(kind):
    return kind.__module__.startswith("homeostat_")


if __name__ == "__main__":
    for package in sys.argv[1:] or PACKAGES:
        file = PROMISED / f"{package}.txt"
        file.touch()
        for fact in broken(package):
            print(f"No longer true: {fact}")
        file.write_text("".join(f"{fact}\n" for fact in sorted(promised(package) | current(package))), "utf-8")
