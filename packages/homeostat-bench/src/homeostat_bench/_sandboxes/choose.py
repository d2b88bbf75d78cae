"""The choice of a sandbox."""

import sys

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import Sandbox
from homeostat_bench._sandboxes.confinement import WITHOUT, Confinement
from homeostat_bench._sandboxes.none import NoSandbox


def sandbox_for(confinement: Confinement | None) -> Sandbox:
    """Raises `BenchError` where no sandbox can be had. It never falls back to none."""
    if confinement is None:
        return NoSandbox()
    if sys.platform != "linux":
        raise BenchError(f"The sandbox needs Linux. Run in a Linux machine or container, or under WSL 2. {WITHOUT}")
    # Their proxy is slow to import.
    from homeostat_bench._sandboxes.bubblewrap import Bubblewrap
    from homeostat_bench._sandboxes.container import Containers

    return Containers(confinement).of(confinement.image) if confinement.image else Bubblewrap(confinement)
