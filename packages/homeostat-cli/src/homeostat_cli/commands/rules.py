"""`homeostat rules`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.console import Exit, JsonFlag, fail, ids, print_json, warn
from homeostat_cli.text import counted, printable

if TYPE_CHECKING:
    from homeostat_rules import Project, RuleSet

app = typer.Typer(help="Keep a team's rules, serve them to agents, and hold changes to them.", no_args_is_help=True)

RulesOption = Annotated[
    Path | None,
    typer.Option("--rules", metavar="DIR", help="The rules' folder. Default: HOMEOSTAT_RULES, or .homeostat/rules."),
]


@contextmanager
def reporting_errors() -> Iterator[None]:
    from homeostat_cli.render.rules import problem_text
    from homeostat_rules import RulesError

    try:
        yield
    except RulesError as error:
        fail(problem_text(error.problems))
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}. Check its name and permissions.")


def _load(folder: Path | None, *, go_on: bool = False) -> tuple["Project", "RuleSet"]:
    """With `go_on`, bad files are reported, and the command works with the others."""
    from homeostat_cli.render.rules import problem_text
    from homeostat_rules import find_project, load_rules

    with reporting_errors():
        project = find_project(".", folder)
    found = load_rules(project.folder)
    if found.problems:
        (warn if go_on and found.rules else fail)(problem_text(found.problems))
    return project, found


@app.command("import")
def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="CLAUDE.md, AGENTS.md, *.mdc and the like.")],
    folder: RulesOption = None,
) -> None:
    """Split instruction files into rules. No file is changed or overwritten."""
    from homeostat_cli.render.rules import shown
    from homeostat_rules import find_project, import_rules

    with reporting_errors():
        project = find_project(".", folder)
        done = import_rules(files, project)
    for rule in done.written[:40]:
        print(f"  {printable(rule.id)}")
    if len(done.written) > 40:
        print("  ...")
    known = f"; it already had {done.known:,} more" if done.known else ""
    print(f"Wrote {counted(len(done.written), 'rule')} to {shown(project.folder)}{known}.")
    if any(not (rule.paths or rule.always) for rule in done.written):
        print("A rule with neither `paths` nor `always: true` is served only where its words come up.")


@app.command()
def select(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="A prompt, or some code.", show_default=False)] = "",
    paths: Annotated[
        list[str] | None, typer.Option("--path", metavar="P", help="A file that is worked on. May be repeated.")
    ] = None,
    folder: RulesOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the rules that an agent would get, best first."""
    from homeostat_cli.render import rules as render
    from homeostat_rules import Index

    project, found = _load(folder, go_on=True)
    from_root = []
    for path in paths or ():
        if (relative := project.relative(path.replace("\\", "/"))) is None:
            fail(f"--path: {path} is outside {project.root}. Run this in that file's repository.", Exit.USAGE)
        from_root.append(relative)
    chosen = Index(found.rules).select(text, from_root)
    if as_json:
        print_json(render.selection_json(chosen, found.problems))
    else:
        print(printable(render.selection_text(chosen, found, has_request=bool(text or paths))))
    raise typer.Exit(Exit.INVALID if found.problems else 0)


@app.command()
def check(
    base: Annotated[
        str | None, typer.Option(metavar="REV", help="Also take the commits since this branch left REV.")
    ] = None,
    folder: RulesOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Hold the working tree's change to the rules. Exits with 3 if one is broken.

    It executes the commands of `run` checks, so use it only with rules that you trust.
    """
    from homeostat_cli.render import rules as render
    from homeostat_rules import check_working_tree

    project, found = _load(folder, go_on=True)
    with reporting_errors():
        outcomes = check_working_tree(found.rules, project, base)
    if as_json:
        print_json(render.outcomes_json(outcomes, found.problems))
    else:
        print(printable(render.outcomes_text(outcomes, found.rules)))
    undecided = render.undecided(outcomes, found.rules)
    if undecided:
        warn(render.problem_text(undecided))
    if any(outcome.status == "broken" for outcome in outcomes.values()):
        raise typer.Exit(Exit.CHECK_FAILED)
    raise typer.Exit(Exit.INVALID if found.problems or undecided else 0)


@app.command()
def export(
    to: Annotated[list[str], typer.Option(metavar="A,B", help="Any of claude, agents, cursor and copilot.")],
    only_check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and exit with 3 if a file is stale.")
    ] = False,
    folder: RulesOption = None,
) -> None:
    """Write the rules as the files that agents load. Your own text is never touched."""
    from homeostat_cli.render.rules import shown
    from homeostat_rules import TARGETS, apply_export, plan_export

    targets = [name.lower() for name in ids(to) or ()]
    if not targets or not set(targets) <= set(TARGETS):
        fail(f"--to takes any of {', '.join(TARGETS)}, with commas between. For Codex, use agents.", Exit.USAGE)
    project, found = _load(folder)
    with reporting_errors():
        changes = plan_export(found.rules, project, targets)
        if not only_check:
            apply_export(changes)
    for path, content in changes:
        print(printable(f"{'Stale:' if only_check else 'Removed' if content is None else 'Wrote'} {shown(path)}"))
    if changes and only_check:
        fail(f"Run `homeostat rules export --to {','.join(targets)}`.", Exit.CHECK_FAILED)
    if not changes:
        print(f"The exports of {counted(len(found.rules), 'rule')} are up to date.")


@app.command("eval")
def evaluate(
    file: Annotated[Path, typer.Argument(metavar="CASES.yaml", help="Requests, each with the rules that it needs.")],
    floors: Annotated[
        list[str] | None,
        typer.Option("--min", metavar="MEASURE=X", help="Exit with 3 below this, as in hit@5=0.8. May be repeated."),
    ] = None,
    folder: RulesOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Score selection on cases whose right rules are known. It needs no model."""
    from homeostat_cli.render import rules as render
    from homeostat_rules import load_cases, score_selection

    least = [_floor(text) for text in floors or ()]
    _, found = _load(folder)
    with reporting_errors():
        score = score_selection(found.rules, load_cases(file, found.rules))
    if as_json:
        print_json(render.score_json(score))
    else:
        print(printable(render.score_text(score)))
    below = [f"{name} is {score.measures[name]:.4g}, below {x:g}." for name, x in least if score.measures[name] < x]
    if below:
        fail("\n".join(below), Exit.CHECK_FAILED)


def _floor(text: str) -> tuple[str, float]:
    from homeostat_rules import MEASURES

    name, _, value = (part.strip() for part in text.lower().partition("="))
    if name not in MEASURES or not value.replace(".", "", 1).isdecimal() or float(value) > 1:
        fail(f"--min takes one of {', '.join(MEASURES)} and a number from 0 to 1, as in hit@5=0.8.", Exit.USAGE)
    return name, float(value)
