"""Adds to a task file and changes its prompts in place, so that the user's comments and layout stay."""

import json
import os
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from homeostat_bench._core.errors import BenchError
from homeostat_bench._system.files import write_atomically

_HEADER = """\
# Drafted from the repository's history by `homeostat bench init`. Keep this file private.
#
# A commit message may give the fix away, or say too little. Make each prompt the request that you
# would have made, keep the names that its tests rely on, then remove its `draft: true`.
"""


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def add_task(
    file: Path,
    repo: Path,
    model: str,
    task: Mapping[str, object],
    *,
    section: str = "coding",
    header: str = _HEADER,
    rules: Path | None = None,
) -> None:
    """At the end of its `section`. A new file gets the `header`, the `repo`, the `model` and the `rules`."""
    places = {
        key: os.path.relpath(path, file.parent.resolve()) for key, path in (("repo", repo), ("rules", rules)) if path
    }
    text = _read(file) if file.exists() else header + _dump({"version": 1, "model": model, **places})
    tasks = _value(yaml.compose(text), section)
    if tasks is None:
        _write(file, f"{text}{section}:\n{_dump([task])}")
    elif isinstance(tasks, yaml.SequenceNode) and not tasks.flow_style:
        end, entry = tasks.end_mark.index, textwrap.indent(_dump([task]), " " * _indent_of(text, tasks))
        _write(file, f"{text[:end]}\n{entry}{text[end:]}")
    else:
        raise BenchError(f"{file}: tasks can be added only to a `{section}` list whose items start with `- `.")


def add_to_list(file: Path, key: str, values: Sequence[str]) -> None:
    """To a list at the top of the file, which may be absent or a single value."""
    text = _read(file)
    root = yaml.compose(text)
    node = _value(root, key)
    items = node.value if isinstance(node, yaml.SequenceNode) else [node] if node else []
    old = [item.value for item in items if item.value]
    if set(values) <= set(old):
        return
    line = f"{key}: {json.dumps(list(dict.fromkeys([*old, *values])), ensure_ascii=False)}"
    assert root
    starts = {name.value: name.start_mark.index for name, _ in root.value}
    if node is None:
        _write(file, f"{text[: starts['coding']]}{line}\n{text[starts['coding'] :]}")
    else:
        last = node if getattr(node, "flow_style", True) else items[-1]
        _write(file, text[: starts[key]] + line + text[last.end_mark.index :])


def add_key(file: Path, key: str, value: object) -> None:
    """At the top of the file, unless it is there."""
    text = _read(file)
    root = yaml.compose(text)
    if root and _value(root, key) is None:
        start = next(name.start_mark.index for name, _ in root.value if name.value == "coding")
        _write(file, text[:start] + _dump({key: value}) + text[start:])


def set_prompt(file: Path, name: str, prompt: str) -> None:
    text = _read(file)
    tasks = _value(yaml.compose(text), "coding")
    task = next(one for one in (tasks.value if tasks else ()) if getattr(_value(one, "id"), "value", None) == name)
    key, old = next(((key, value) for key, value in task.value if key.value == "prompt"), (None, None))
    if task.flow_style or key is None or old is None or old.start_mark.index < key.start_mark.index:
        raise BenchError(f"{file}: the prompt of {name} cannot be replaced. Give it a `prompt:` line of its own.")
    new = textwrap.indent(_dump({"prompt": prompt}), " " * key.start_mark.column).lstrip()
    rest = text[old.end_mark.index :]
    _write(file, text[: key.start_mark.index] + new + (rest if old.style in ("|", ">") else rest.partition("\n")[2]))


def _value(mapping: yaml.Node | None, key: str) -> yaml.Node | None:
    entries = mapping.value if isinstance(mapping, yaml.MappingNode) else ()
    return next((value for name, value in entries if name.value == key), None)


def _indent_of(text: str, tasks: yaml.SequenceNode) -> int:
    dash = text.rindex("-", 0, tasks.value[0].start_mark.index)
    return dash - text.rfind("\n", 0, dash) - 1


def _dump(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


def _read(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig").removesuffix("\n") + "\n"
        yaml.compose(text)
    except (UnicodeDecodeError, yaml.YAMLError):
        raise BenchError(f"{file} can be added to only as plain YAML in UTF-8. Name a new file with --tasks.") from None
    return text


def _write(file: Path, text: str) -> None:
    write_atomically(file.resolve(), text.encode())
