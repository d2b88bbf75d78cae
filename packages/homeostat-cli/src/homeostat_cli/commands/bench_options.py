"""Options, endings and exit codes shared by the commands that drive an assistant."""

import json
import math
import signal
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from homeostat_cli.console import Exit, fail

if TYPE_CHECKING:
    from homeostat_bench import Stopped


class Conditions(StrEnum):
    BEFORE = "before"
    AFTER = "after"
    BOTH = "both"

    @property
    def names(self) -> tuple[Literal["before", "after"], ...]:
        return ("before",) if self is self.BEFORE else ("after",) if self is self.AFTER else ("before", "after")


def positive(value: float | None) -> float | None:
    """A callback for options. It also refuses `nan` and `inf`, which `float` accepts."""
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("must be a number above zero.")
    return value


TasksOption = Annotated[Path, typer.Option(metavar="FILE", help="The task file.")]
RepoOption = Annotated[Path | None, typer.Option(metavar="DIR", help="Use this repository, not the task file's.")]
PluginOption = Annotated[
    str | None, typer.Option(metavar="NAME@MARKETPLACE", help="The plugin to switch. Default: the one named homeostat.")
]
OutOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The results folder. Default: results/ beside the task file.")
]
JudgeOption = Annotated[str | None, typer.Option(metavar="MODEL", help="Use this judge, not the task file's.")]
JobsOption = Annotated[int, typer.Option(metavar="N", min=1, max=64, help="How many to work on at once.")]
HarborOption = Annotated[
    str | None,
    typer.Option(
        metavar="ENV",
        help="Have Harbor run it in this environment, such as podman or modal. A YAML file can give options too.",
    ),
]
SandboxFlag = Annotated[
    bool,
    typer.Option("--sandbox/--no-sandbox", help="Confine agents and tests. Without it they run as you, and see all."),
]


def dollars(amount: float) -> str:
    """Cents, or tenths of a cent for amounts that cents would hide."""
    return f"${amount:,.3f}" if amount < 1 and round(amount, 2) != round(amount, 3) else f"${amount:,.2f}"


def refused_hosts_warning(hosts: Collection[str], *, as_flag: bool = False) -> str:
    names = [host for host in hosts if host != "other"]
    where, line = "the task file", f"network: {json.dumps(names)}"
    if as_flag:
        where, line = "the command", f"--network {','.join(names)}"
    return (
        f"warning: The sandbox refused the agent these hosts: {', '.join(hosts)}. To allow them, add this to {where} "
        f"and start a new folder. Leave out any from which the answers could be had.\n    {line}"
    )


def exit_code(stopped: "Stopped") -> Exit:
    """4 when running the same command later will carry on, and 1 when something needs mending first."""
    codes = {"interrupted": Exit.INTERRUPTED, "auth": Exit.INVALID, "setup": Exit.INVALID}
    return codes.get(stopped.cause, Exit.STOPPED_EARLY)


@contextmanager
def bench_errors() -> Iterator[None]:
    """Turn the bench's errors into exit codes, and let TERM and HUP clean up as Ctrl-C does."""
    from homeostat_bench import BenchError

    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    usual = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # not under nohup
    for number in usual:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except BenchError as error:
        fail(str(error))
    except KeyboardInterrupt:
        fail("Interrupted.", Exit.INTERRUPTED)
    finally:
        for number in usual:
            signal.signal(number, signal.SIG_DFL)
