"""Drafts coding tasks from a repository's history, and keeps those that prove sound."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import count as count_from
from pathlib import Path

from homeostat_bench._authoring.causes import OF_THE_ENVIRONMENT, cause_and_advice, cause_of
from homeostat_bench._authoring.commits import Commit, candidates, distance
from homeostat_bench._authoring.editing import add_key, add_to_list
from homeostat_bench._authoring.toolchains import commands_for
from homeostat_bench._authoring.toolchains.commands import REPORT, Commands, CommitFiles
from homeostat_bench._authoring.trial import Draft, Ground, try_commit
from homeostat_bench._core.errors import BenchError, TaskFileError
from homeostat_bench._core.stop import in_parallel
from homeostat_bench._core.workspace import Image
from homeostat_bench._runner.run import require_jobs
from homeostat_bench._sandboxes.choose import sandbox_for
from homeostat_bench._study.from_file import confinement_of
from homeostat_bench._system.git import resolve_commit, top_folder
from homeostat_bench._system.reuse import keeping_for_reuse
from homeostat_bench._tasks.environment import image_named
from homeostat_bench._tasks.file import TaskFile, load_tasks
from homeostat_bench._tasks.finding import Finding
from homeostat_bench._tasks.models import CodingTask
from homeostat_bench._tasks.values import Invalid, as_host, as_seconds, require_showable, slug

DEFAULT_MODEL = "claude-sonnet-5-5"
_MOST_FAILURES = 5
_WORTH_ANOTHER_WAY = ("setup", "no-report", "no-tests", "fails-on-fix", "editable-install", "passes-on-base")


@dataclass
class _Ways:
    """How commits are set up and tested: as the user says, or as their toolchain does."""

    repo: Path
    cmd: str | None
    setup: str | None
    junit: str | None
    in_image: bool
    worked: list[str] = field(default_factory=list)
    """The names of the ways under which the tests have run."""

    def of(self, commit: Commit) -> list[Commands]:
        if self.cmd:
            report = self.junit or (REPORT if "{junit}" in self.cmd else None)
            cmd = self.cmd.replace("{files}", shlex.join(commit.tests)).replace("{junit}", report or "")
            return [Commands("", self.setup, cmd, report)] if commit.tests or "{files}" not in self.cmd else []
        base = CommitFiles(self.repo, commit.parent)
        files = commit.tests or commit.source
        if self.in_image and not self.setup:
            # An image usually has the dependencies already. A set-up that does nothing gives the bare commands.
            bare = commands_for(base, files, ":")
            ways = [replace(way, name=f"{way.name}, as the image has it", setup=None) for way in bare]
            with suppress(BenchError):  # a tool that this machine lacks
                ways += commands_for(base, files, None)
        else:
            ways = commands_for(base, files, self.setup)
        return sorted(ways, key=lambda way: way.name not in self.worked)


def draft_tasks(
    repo: Path,
    file: Path,
    *,
    count: int = 10,
    commits: int = 200,
    lines: tuple[int, int] = (10, 400),
    paths: Sequence[str] = (),
    since: date | None = None,
    cmd: str | None = None,
    setup: str | None = None,
    junit: str | None = None,
    timeout: float | str | None = None,
    model: str = DEFAULT_MODEL,
    jobs: int = 1,
    sandbox: bool = True,
    network: Sequence[str] = (),
    show: Sequence[Path] = (),
    image: str | None = None,
    on_status: Callable[[str], None] = lambda status: None,
    on_progress: Callable[[str], None] = lambda step: None,
) -> Iterator[Finding]:
    """Try the last `commits`, newest first, and yield a finding for each until `file` has `count` tasks.

    `file` and its fixtures are saved after each that passes, and a file that exists is carried on. Without `cmd`,
    the commands are worked out for Python, JavaScript, Go and Rust. In `cmd`, `{files}` stands for the commit's test
    files, and `{junit}` for the report to write; `junit` names a report that it writes elsewhere. `image` is a
    container image's name or a Dockerfile's path. `on_status` is told what is worth keeping on the screen, and
    `on_progress` what is running now.
    """
    require_jobs(jobs)
    top = top_folder(repo) if repo.is_dir() else None
    if not top or not resolve_commit(top, "HEAD"):
        raise BenchError(f"{repo} is not a git checkout with commits. Name one with --repo.")
    if junit and not cmd:
        raise BenchError("--junit names the report that --cmd writes. Give both.")
    try:
        seconds = None if timeout is None else as_seconds(timeout)
        hosts, shown = [as_host(host) for host in network], [require_showable(path) for path in show]
        wanted = _image_given(image) if image else None
    except Invalid as bad:
        raise BenchError(f"{bad.reason} {bad.fix}") from None
    earlier = _drafted_before(file, top)
    tasks = earlier.tasks if earlier else ()
    fixes = [task.fix for task in tasks if isinstance(task, CodingTask)]
    all_hosts, all_shown = (*(earlier.network if earlier else ()), *hosts), (*(earlier.show if earlier else ()), *shown)
    if earlier and wanted and (earlier.tasks or earlier.image) and str(wanted) != str(earlier.image):
        raise BenchError(f"{file} has another image, or none. Set `image:` there, or name a new file with --tasks.")
    used, memory = (earlier.image or wanted, earlier.memory) if earlier else (wanted, None)
    confinement = replace(confinement_of(top, [file], all_shown), image=used, memory=memory) if sandbox else None
    walls = sandbox_for(confinement).with_image(used)
    ground = Ground(top, walls, all_hosts, seconds, on_progress, jobs, used, earlier)
    ways = _Ways(top, cmd, setup, junit, in_image=bool(used))
    kept, failures = len(fixes), list[Finding]()
    if kept >= count:
        on_status(f"{file} has {kept} coding tasks already. A higher --count adds more.")
        return

    def to_try() -> Iterator[Commit]:
        """Those out of range come only if the range has given no task."""
        any_found = any_known = in_range = False
        for commit in candidates(top, commits, lines, paths, since.isoformat() if since else None):
            any_found = True
            if distance(commit, lines) and in_range and kept:
                return
            if not ways.of(commit):
                continue
            if distance(commit, lines) and (in_range or not any_known):
                on_status(f"No change of {lines[0]} to {lines[1]} lines gives a task, so the nearest are tried.")
            any_known, in_range = True, not distance(commit, lines)
            if commit.hash not in fixes:
                yield commit
        if not any_found:
            narrowed = ", or leave out --paths and --since" if paths or since else ""
            advice = f"Look further with --commits{narrowed}."
            raise BenchError(f"None of the last {commits} commits changes code and test files together. {advice}")
        if not any_known:
            raise BenchError("It is not clear how this project runs its tests. Say how with --cmd.")

    def draft_of(commit: Commit) -> Draft:
        return _draft(ground, commit, _unique_name(commit, file, {task.id for task in tasks}), ways, on_status)

    on_status(f"Trying recent commits that change code and tests together, to keep {count}.")
    can_work = False
    with keeping_for_reuse(), closing(in_parallel(draft_of, to_try(), jobs)) as drafts:
        for draft in drafts:
            if draft.finding.status == "ok":
                draft.save(file, top, model)
                add_to_list(file, "network", hosts)
                add_to_list(file, "show", [str(path) for path in shown])
                if used:
                    built = used.dockerfile and {"dockerfile": os.path.relpath(used.dockerfile, file.parent.resolve())}
                    add_key(file, "image", built or used.name)
                kept += 1
            yield draft.finding
            if kept >= count:
                return
            can_work |= draft.finding.code not in (*OF_THE_ENVIRONMENT, "leak")
            failures += [draft.finding] if draft.finding.code in OF_THE_ENVIRONMENT else []
            # Each further commit would take as long.
            if not can_work and (len(failures) == _MOST_FAILURES or draft.finding.code == "timeout"):
                break
        else:
            can_work |= kept > 0  # the last few commits of a file that is carried on say little
    if failures and not can_work:
        worst = failures[-1:] if failures[-1].code == "timeout" else failures
        raise BenchError(f"The tests could not be run on any commit that was tried: {cause_and_advice(worst)}")


def _image_given(text: str) -> Image:
    return Image(dockerfile=Path(text).resolve()) if Path(text).is_file() else image_named(text)


def _drafted_before(file: Path, repo: Path) -> TaskFile | None:
    if not file.exists():
        return None
    try:
        earlier = load_tasks(file, may_be_empty=True)
    except TaskFileError as error:
        raise BenchError(
            f"{file} exists already, and cannot be carried on. Mend it, or name a new file.\n{error}"
        ) from None
    if earlier.repo != repo:
        raise BenchError(f"{file} exists already, with tasks of {earlier.repo}. Name a new file with --tasks.")
    return earlier


def _unique_name(commit: Commit, file: Path, taken: set[str]) -> str:
    """Of the task and of its folder of fixtures, so that nothing that is there gets replaced."""
    name = slug(f"{commit.hash[:7]}-{commit.message.partition(chr(10))[0]}")
    names = (name if number == 1 else f"{name}-{number}" for number in count_from(1))
    return next(one for one in names if one not in taken and not (file.parent / "fixtures" / one).exists())


def _draft(ground: Ground, commit: Commit, name: str, ways: _Ways, say: Callable[[str], None]) -> Draft:
    """With the first commands under which the tests can run at all, or else the first of all."""
    tried: list[Draft] = []
    for way in ways.of(commit):
        if tried and tried[-1].finding.code == "passes-on-base" and not way.runs_more_tests:
            break
        tried.append(draft := try_commit(ground, commit, name, way))
        if draft.finding.code in ("tests", "passes-on-base") and way.name and way.name not in ways.worked:
            ways.worked.append(way.name)
            instead = (
                f" It did not work with {tried[0].way.name}: {cause_of(tried[0].finding)}" if len(tried) > 1 else ""
            )
            say(f"Testing with {way.name}.{instead}")
        if draft.finding.code not in _WORTH_ANOTHER_WAY:
            return draft
    return tried[-1] if tried[-1].finding.code == "passes-on-base" else tried[0]
