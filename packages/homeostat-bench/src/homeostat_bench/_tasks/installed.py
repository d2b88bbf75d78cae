"""Finds out whether the project under test can be imported from outside its workspace."""

import json
from contextlib import suppress

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import Workspace
from homeostat_bench._sandboxes.machine import python_modules
from homeostat_bench._system.programs import run_for_free

# From `/`, so that only what is installed is found. What the sandbox has hidden is no longer an ordinary file.
_PROBE = """\
import importlib.util, json, os, sys
def origin(name):
    try:
        return importlib.util.find_spec(name).origin
    except Exception:
        return None
standard = getattr(sys, "stdlib_module_names", ())
found = [origin(name) for name in sys.argv[1:] if name not in standard]
library = os.path.dirname(os.__file__) + os.sep
is_standard = lambda file: file.startswith(library) and "-packages" not in file
print(json.dumps([file for file in found if file and os.path.isfile(file) and not is_standard(file)]))
"""
_WITH_EACH_PYTHON = 'cd /; probe=$1; shift; for python in python3 python; do $python -c "$probe" "$@" 2>/dev/null; done'


class InstalledCopy(BenchError):
    pass


def require_no_installed_copy(workspace: Workspace) -> None:
    """The sandbox hides the copies that it knows of. This finds any other, such as one behind an import hook."""
    if not workspace.isolated or not (modules := python_modules(workspace.folder)):
        return
    done = run_for_free(["/bin/sh", "-c", _WITH_EACH_PYTHON, "sh", _PROBE, *sorted(modules)], workspace, 120)
    for line in done.stdout.splitlines():
        with suppress(ValueError):
            if copies := [file for file in json.loads(line) if not file.startswith(f"{workspace.folder}/")]:
                raise InstalledCopy(
                    f"The project can be imported from {copies[0]}, outside the workspace. That copy may hold the "
                    "fix, and the tests may use it. Uninstall it, or take its environment off PATH."
                )
