"""Rust: `cargo test`, whose own output is the report."""

import posixpath
import shlex

from homeostat_bench._authoring.toolchains.commands import Commands, CommitFiles
from homeostat_bench._system.programs import find_program

_REPORT = ".report.cargo.txt"


def commands(base: CommitFiles, setup: str | None) -> list[Commands]:
    """With the default features, and then with all, behind which the new tests may lie."""
    find_program("cargo", "It runs this project's tests. Install it, or give --setup and --cmd.")
    manifest = base.topmost("Cargo.toml")
    if manifest is None:
        return []
    folder = posixpath.dirname(manifest)
    enter = f"cd {shlex.quote(folder)} && " if folder else ""
    # `--tests` leaves out doctests, which a change writes itself and whose names hold line numbers.
    test = f"{enter}cargo test --workspace --tests --no-fail-fast --color never"
    return [
        Commands(
            f"cargo test{flag}",
            setup or f"{enter}cargo fetch",
            f"{test}{flag} > {_REPORT} 2>&1",
            posixpath.join(folder, _REPORT),
            runs_more_tests=bool(flag),
        )
        for flag in (("", " --all-features") if "features" in base.toml(manifest) else ("",))
    ]
