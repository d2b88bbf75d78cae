"""`homeostat skill`."""

import sys
from typing import Annotated

import typer

from homeostat_cli.console import Exit, fail


def skill(
    install: Annotated[
        bool, typer.Option("--install", help="Write it to .claude/skills/homeostat/SKILL.md in this folder.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="With --install, replace a copy that was edited.")] = False,
) -> None:
    """Print the skill that teaches an assistant scenarios."""
    from homeostat_cli.plugin.install import SKILL_FILE, install_skill, skill_text, skill_was_edited

    if not install:
        if force:
            fail("--force goes with --install.", Exit.USAGE)
        print(skill_text(), end="")
        return
    try:
        if not force and skill_was_edited(SKILL_FILE):
            edited = f"{SKILL_FILE} has been edited."
            if not (sys.stdin.isatty() and typer.confirm(f"{edited} Replace it?", err=True)):
                fail(f"{edited} It was left as it is; add --force to replace it.")
        install_skill(SKILL_FILE)
    except OSError as error:
        fail(f"Cannot write {SKILL_FILE}: {error.strerror}. Run this in your project's folder.")
    print(f"Installed {SKILL_FILE}")
