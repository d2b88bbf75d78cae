"""Has an assistant attempt tasks, one at a time in an empty folder, and saves each as it completes."""

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from homeostat_bench import BenchError, Budget, Reply, Stopped, lock_folder, scratch_folder
from homeostat_cli.workflows import attempt_store as store
from homeostat_cli.workflows import tools
from homeostat_cli.workflows.attempt_assistants import Writer
from homeostat_cli.workflows.attempt_plan import Attempt, Plan, Selection, plan
from homeostat_cli.workflows.attempt_store import CONDITIONS, Record
from homeostat_cli.workflows.drafts import Drafts
from homeostat_cli.workflows.recognise import is_scenario, sections

_CODE_BLOCK = re.compile(r"^( *)(`{3,}|~{3,})[^\n`]*\n(.*?)^ *\2", re.M | re.S)


@dataclass
class Progress:
    """Where an invocation stands."""

    plan: Plan
    budget: Budget
    made: list[tuple[Attempt, Record]] = field(default_factory=list)
    denied: Counter[str] = field(default_factory=Counter)
    """How often the assistant was refused each tool."""
    warnings: list[str] = field(default_factory=list)
    stopped: Stopped | None = None

    @property
    def remaining(self) -> int:
        return len(self.plan.remaining) - len(self.made)


def run(
    selection: Selection,
    *,
    budget_usd: float,
    call_cap_usd: float | None,
    timeout_s: float,
    on_attempt: Callable[[Progress], None],
) -> Progress:
    """What is wrong before anything is spent raises `BenchError`. Whatever ends the work later is `stopped`."""
    with lock_folder(selection.out):
        left = plan(selection)
        if left.remaining:
            selection.writer.prepare([name for name in CONDITIONS if any(o.condition == name for o in left.remaining)])
            left = plan(selection)  # now that the plugin is known
        progress = Progress(left, left.budget(budget_usd, call_cap_usd))
        try:
            for folder in {one.folder for one in left.remaining}:
                (folder / store.RECORDS).mkdir(parents=True, exist_ok=True)
            for one in left.remaining:
                progress.budget.require("coding")
                progress.made.append((one, _make(one, progress, timeout_s)))
                on_attempt(progress)
        except Stopped as stop:
            progress.stopped = stop
        except KeyboardInterrupt:
            progress.stopped = Stopped("interrupted", "Interrupted.")
        except (BenchError, OSError) as error:
            progress.stopped = Stopped("setup", str(error))
        return progress


def _make(one: Attempt, progress: Progress, timeout_s: float) -> Record:
    writer = progress.plan.selection.writer
    with scratch_folder() as root:
        drafts = Drafts.create(root, (page.text for page in tools.reference().examples()))
        assistant, request = writer.start(one.task.prompt, one.condition, drafts)
        ending = "Cut short", "The next invocation starts this attempt over."
        try:
            reply = progress.budget.ask(assistant, replace(request, timeout_s=timeout_s), "coding")
            ending = f"Answer ({reply.error or 'finished'})", reply.text
        finally:
            store.save_transcript(one.folder, one.task.id, _transcript(one, request.prompt, drafts, ending))
        if not writer.saw_everything(drafts):
            raise Stopped("setup", "The hook that captures first drafts did not run, so this attempt is not kept.")
        drafts.look()
        final = _final(drafts, reply.text)
        first = drafts.first or final
    progress.denied.update(reply.denied)
    progress.warnings += [warning for warning in reply.warnings if warning not in progress.warnings]
    record = _record(one, writer, reply)
    store.save(one.folder, record, first, final)
    return record


def _final(drafts: Drafts, answer: str) -> bytes:
    """The scenario that the assistant left, also where it put it in another place than it was told."""
    blocks = [_dedent(body, indent).encode(errors="replace") for indent, _, body in _CODE_BLOCK.findall(answer)]
    blocks = blocks[::-1] or [*filter(is_scenario, [answer.encode(errors="replace")])]
    # An answer may also quote just the lines that it changed.
    checked = drafts.last_handed_in()
    parts = sections(checked) - {"duration"}
    whole = [block for block in blocks if is_scenario(block) and not sections(block) <= parts]
    places = (drafts.answer(), *reversed(drafts.others()), *whole, checked, *blocks)
    return next((content for content in places if content.strip()), b"")


def _dedent(body: str, indent: str) -> str:
    return "".join(line.removeprefix(indent) for line in body.splitlines(keepends=True))


def _record(one: Attempt, writer: Writer, reply: Reply) -> Record:
    return Record(
        task=one.task.id,
        prompt_hash=store.prompt_hash(one.task),
        condition=one.condition,
        assistant=writer.name,
        model=writer.model,
        at=datetime.now(UTC).replace(microsecond=0),
        cost_usd=None if writer.first_guess_usd is None else reply.cost_usd,
        turns=reply.turns,
        duration_ms=reply.duration_ms,
        tokens=reply.tokens,
        error=reply.error,
        session_id=reply.session_id,
        cli_version=reply.version,
        plugin=writer.plugin if one.condition == "after" else None,
        plugin_version=reply.plugin_version,
    )


def _transcript(one: Attempt, prompt: str, drafts: Drafts, ending: tuple[str, str]) -> str:
    def spelt(value: object) -> str:
        return f"\n{value}" if isinstance(value, str) and "\n" in value else f" {json.dumps(value, ensure_ascii=False)}"

    calls = [
        (f"Tool: {tool}", "\n".join(f"{name}:{spelt(value)}" for name, value in arguments.items()))
        for tool, arguments in drafts.calls()
    ]
    parts = [f"# {one.task.id}: {one.condition}, repeat {one.repeat}"]
    for heading, text in [("Prompt", prompt), *calls, ending]:
        # A fence longer than any in the text keeps it text in a Markdown viewer.
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
        parts.append(f"## {heading}\n\n{fence}text\n{text.rstrip() or '(nothing)'}\n{fence}")
    return "\n\n".join(parts) + "\n"
