"""How each kind of project is set up and tested. A toolchain is one file here, and one line below."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from homeostat_bench._authoring.toolchains import go, javascript, python, rust
from homeostat_bench._authoring.toolchains.commands import Commands, CommitFiles

_BY_SUFFIX: dict[str, Callable[[CommitFiles, str | None], list[Commands]]] = {
    ".py": python.commands,
    **dict.fromkeys((".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"), javascript.commands),
    ".go": go.commands,
    ".rs": rust.commands,
}


def commands_for(base: CommitFiles, tests: Sequence[str], setup: str | None) -> list[Commands]:
    """The ways to run these test files, the likeliest first. `setup` is the user's own, if there is one."""
    suffixes = (PurePosixPath(path).suffix for path in tests)
    toolchains = Counter(_BY_SUFFIX[suffix] for suffix in suffixes if suffix in _BY_SUFFIX)
    return toolchains.most_common(1)[0][0](base, setup) if toolchains else []
