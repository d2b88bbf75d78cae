"""Go: `go test`, whose own JSON is the report."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from homeostat_bench._authoring.toolchains.commands import Commands, CommitFiles
from homeostat_bench._system.programs import find_program

_REPORT = ".report.go.json"


def commands(base: CommitFiles, setup: str | None) -> list[Commands]:
    find_program("go", "It runs this project's tests. Install it, or give --setup and --cmd.")
    module = base.topmost("go.mod")
    if module is None:
        return []
    folder = posixpath.dirname(module)
    enter = f"cd {shlex.quote(folder)} && " if folder else ""
    # In a workspace, `./...` stops at the border of each module.
    packages = "$(go list -m -f '{{.Path}}/...')" if "go.work" in base.paths else "./..."

    def test(*flags: str) -> str:
        return f"{enter}go test {shlex.join(['-json', '-count=1', *flags])} {packages} > {_REPORT}"

    def narrowed(files: Sequence[str], names: Sequence[str]) -> str:
        functions = sorted({re.split("[/ ]", name.partition("::")[2])[0] for name in names})
        return test("-run", f"^({'|'.join(functions)})$") if functions else test()

    report = posixpath.join(folder, _REPORT)
    return [Commands("go test", setup or f"{enter}go mod download", test(), report, narrowed=narrowed)]
