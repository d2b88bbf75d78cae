"""The tool that searches a repository's rules."""

import os
from pathlib import Path

from pydantic import Field

from homeostat_cli.mcp.tool import Answer, Caller, Tool


class Rules(Tool):
    """Search the rules that this repository's team has recorded for work in it. Ask before you edit,
    with what you are about to do, the files, or both.
    """

    query: str = Field("", description="The task, a topic, or some code.")
    paths: list[str] = Field([], description="The files that you will work on.")

    def run(self, caller: Caller) -> Answer:
        from homeostat_rules import find_project, search_rules

        project = find_project(caller.folder)
        if os.environ.get("HOMEOSTAT_AGENT") == "1" or not Path(project.folder).is_dir():
            return Answer("This repository has no rules.")
        inside = [relative for path in self.paths if (relative := project.relative(caller.folder / path))]
        return Answer(search_rules(project, self.query, inside) or "No rule bears on this.")
