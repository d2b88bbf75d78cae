"""A repository that a test fills with commits, and draws tasks from."""

import shlex
import sys

import yaml

from homeostat_bench import check, draft_tasks, load_tasks, plan_runs, run
from support.bench import GIT, sh

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -q --junitxml={{junit}}"
ONE, TWO = "def f(): return 1\n", "def f(): return 2\n"
TEST_F = "from shop.a import f\ndef test_f(): assert f() == 2\n"


class Project:
    def __init__(self, folder, files=None):
        self.repo, self.file = folder / "repo", folder / "bench" / "tasks.yaml"
        sh(folder, "git init -q repo")
        self.commit(files or {"shop/__init__.py": "", "shop/a.py": ONE})

    def commit(self, files, message="Change"):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(exist_ok=True, parents=True)
            (self.repo / name).write_text(text)
        sh(self.repo, f"git add -A; {GIT} commit -qm '{message}'")

    def draft(self, cmd=PYTEST, **options):
        return list(draft_tasks(self.repo, self.file, cmd=cmd, **options))

    @property
    def tasks(self):
        return load_tasks(self.file).tasks

    def attempt(self, command):
        with self.file.open("a") as file:
            file.write(f"arms:\n  arm: {{command: {command!r}}}\n")
        (row,) = run(plan_runs(load_tasks(self.file), repeats=1)).rows
        return row, next((self.file.parent / "results/arm-transcripts").glob("*.md")).read_text()

    def edit(self, **keys):
        """Of the first task."""
        data = yaml.safe_load(self.file.read_text())
        data["coding"][0] |= keys
        self.file.write_text(yaml.safe_dump(data))

    def check(self):
        return [one for one in check(load_tasks(self.file), claude=False) if one.task]

    def solved_by(self, **commands):
        self.edit(max_feedback=0)
        with self.file.open("a") as file:
            yaml.safe_dump({"arms": {name: {"command": command} for name, command in commands.items()}}, file)
        end = run(plan_runs(load_tasks(self.file), repeats=1))
        assert end.stopped is None
        return {row.condition for row in end.rows if row.solved}
