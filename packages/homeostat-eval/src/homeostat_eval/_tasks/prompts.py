"""What an assistant is told. It is the same in every arm, and silent on what the plugin teaches."""

SCENARIO_FILE = "scenario.yaml"
OPENING = "Write a Homeostat scenario, a YAML description of a process plant, for the request below."
CLOSING = "Nobody can answer questions. The first scenario that you write or check counts as your first draft."
NO_SHELL = "You have no shell here. Of the commands below, you have those that are offered as tools.\n\n"
_COMMAND = "The `homeostat` command is installed: `homeostat --help` lists what it can look up and check."
_VERSIONS = "Every version that you save is kept with its time. The last is scored, and a good one early counts too."
_LIVE_TIME = "The score counts most, but the time that you take is measured too."


def write_scenario(request: str) -> str:
    saving = f"Save it as {SCENARIO_FILE} in the current folder."
    return f"{OPENING} {saving} {_COMMAND} {CLOSING}\n\nRequest:\n\n{request}"


def work_in_shell(
    request: str,
    answer_file: str | None,
    minutes: float,
    *,
    python: str = "python",
    has_command: bool = True,
    timed: bool = True,
) -> str:
    """Without `answer_file` the task is live, and there is nothing to save."""
    saving = f", and save your answer as {answer_file}" if answer_file else ", working"
    sentences = [
        f"Do what the request below asks{saving} in the current folder, which holds the request's files.",
        f"You have a shell, and `{python}` with NumPy, SciPy, pandas and `homeostat_sim`.",
        *([_COMMAND] if has_command else []),
        "Nobody can answer questions.",
        f"You have {minutes:g} minutes, and what is {'saved' if answer_file else 'done'} by then counts.",
        *([_VERSIONS if answer_file else _LIVE_TIME] if timed else []),
    ]
    return f"{' '.join(sentences)}\n\nRequest:\n\n{request}"


def reply_with_scenario(request: str) -> str:
    """For a model that has tools, but no folder."""
    ending = "End your last message with the whole scenario in one ```yaml code block."
    return f"{OPENING} Your tools look up the format and check a scenario. {ending} {CLOSING}\n\nRequest:\n\n{request}"
