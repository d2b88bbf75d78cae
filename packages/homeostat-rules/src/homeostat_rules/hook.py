"""The Claude Code hook that serves rules. Run as a module, it answers the event on standard input.

It starts anew for every prompt, read and edit, so it imports only what the event needs.
"""

import json
import os
import sys
from collections.abc import Mapping

from homeostat_rules._folder import Project, find_project, is_within

__all__ = ["context_for", "hook_settings"]

_EDITS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_WITHOUT_A_FILE = ("SessionStart", "SubagentStart", "UserPromptSubmit")


def hook_settings(python: str = sys.executable) -> dict[str, object]:
    """Claude Code settings that serve rules without the plugin. `python` must have this package."""
    import shlex

    # -P keeps the project's own modules from hiding ours. No failure may block work, as exit code 2 would.
    command = f"{shlex.quote(python)} -P -m homeostat_rules.hook || exit 1"
    hooks = [{"type": "command", "command": command, "timeout": 60}]
    events: dict[str, object] = {name: [{"hooks": hooks}] for name in _WITHOUT_A_FILE}
    return {"hooks": events | {"PostToolUse": [{"matcher": "|".join(("Read", *_EDITS)), "hooks": hooks}]}}


def context_for(event: Mapping[str, object], characters: int = 8_000) -> str:
    """What to tell the agent about one of Claude Code's events, in about so many characters. It never raises."""
    if os.environ.get("HOMEOSTAT_AGENT") == "1":
        return ""
    if event.get("hook_event_name") == "PostToolUse" and event.get("tool_name") == "Bash":
        return ""
    try:
        project = find_project(str(event.get("cwd") or "."))
        return _context(event, project, characters) if os.path.isdir(project.folder) else ""
    except Exception as error:  # whatever the event or the rules hold, the user's work goes on
        print(f"homeostat: no rules were served: {error!r}", file=sys.stderr)
        return ""


def _context(event: Mapping[str, object], project: Project, characters: int) -> str:
    from homeostat_rules._cache import prepared, remove_old_files
    from homeostat_rules._conversation import Conversation
    from homeostat_rules._select import Match, shortlist

    name, text, file = event.get("hook_event_name"), _text_of(event), _file_of(event)
    path = project.relative(file) if file else None
    if name not in _WITHOUT_A_FILE and not (name == "PostToolUse" and path):
        return ""
    if file and is_within(os.path.realpath(file), os.path.realpath(project.folder)):
        return ""  # a rule may quote what it forbids
    library, parts, broken = prepared(project.folder), [], []

    # A subagent has the session's id, and none of its context.
    with Conversation(f"{event.get('agent_id') or ''}{event.get('session_id') or ''}") as conversation:
        if name == "SessionStart" and event.get("source") != "resume":  # compaction loses what was served
            conversation.told.clear()
            remove_old_files()
        if path and event.get("tool_name") != "Read":
            from homeostat_rules._edits import broken_rules, new_lines

            lines = new_lines(event, file, path)
            text = "\n".join(line.text for line in lines)
            for rule, paragraph in broken_rules(library, path, lines, conversation):
                if len(paragraph) < characters:
                    parts.append(paragraph)
                    broken.append(Match(rule, 1, "path"))
                    characters -= len(paragraph) + 2
        ranked = library.rules.rank(text.replace(project.root + os.sep, ""), [path] if path else [])
        parts.append(conversation.serve([*broken, *shortlist(ranked)], characters))
    return "\n\n".join(filter(None, parts))


def _text_of(event: Mapping[str, object]) -> str:
    match event:
        case {"prompt": str(text)} | {"tool_response": {"file": {"content": str(text)}}}:
            return text
    return ""


def _file_of(event: Mapping[str, object]) -> str:
    match event.get("tool_input"):
        case {"file_path": str(name)} | {"notebook_path": str(name)}:
            return os.path.join(str(event.get("cwd") or "."), name)
    return ""


def answer(event: Mapping[str, object], context: str) -> None:
    if context:
        output = {"hookEventName": event.get("hook_event_name"), "additionalContext": context}
        print(json.dumps({"hookSpecificOutput": output}))


def read_event() -> Mapping[str, object]:
    """From standard input. Exits with 1 if there is none."""
    try:
        event = json.loads(sys.stdin.buffer.read())
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        sys.exit("This is a hook. It expects a Claude Code event, as JSON, on standard input.")
    return event


if __name__ == "__main__":
    import gc

    gc.disable()  # it would walk the index again and again, in a process that is about to end
    answer(given := read_event(), context_for(given))
