"""The choice of a sandbox."""

from homeostat_bench._core.workspace import Sandbox
from homeostat_bench._sandboxes.confinement import Confinement
from homeostat_bench._sandboxes.none import NoSandbox


def sandbox_for(confinement: Confinement | None) -> Sandbox:
    """Raises `BenchError` where no sandbox can be had. It never falls back to none."""
    if confinement is None:
        return NoSandbox()
    from homeostat_bench._sandboxes.bubblewrap import Bubblewrap  # its proxy is slow to import

    return Bubblewrap(confinement)
