"""Install Homeostat by each route, away from the checkout, and run each installation's main job.

uv run scripts/installs.py                 every route; the git ones install the last commit
uv run scripts/installs.py alone lowest    only these
uv run scripts/installs.py --python 3.13   on another Python
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NEEDS = {
    "sim": [],
    "eval": ["sim"],
    "stats": [],
    "rules": [],
    "bench": ["stats", "rules"],
    "cli": ["sim", "eval", "stats", "rules", "bench"],
}

# Each library's main job. Importing every module first finds an undeclared dependency wherever it hides.
IMPORT_ALL = """
import importlib, pkgutil, homeostat_{0} as package
for module in pkgutil.walk_packages(package.__path__, "homeostat_{0}."):
    try:
        importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        extras = dict(
            sim=("pandas", "pyarrow", "matplotlib", "distributed", "gymnasium", "casadi"),
            eval=("homeostat_bench", "homeostat_stats", "inspect_ai", "matplotlib"),
        )
        if error.name not in extras.get("{0}", ()):
            raise
"""
JOBS = {
    "sim": """
from homeostat_sim import export, simulate, visibility
run = simulate("solutions/bias_hidden_by_loop.yaml")
assert abs(run["FIC-101.cv"][-500:].mean() - 47) < 0.1
assert [label.signal for label in visibility(run) if label.at] == ["FIC-101.out"]
assert len(export("solutions/product_quality.yaml", "run").files) == 4
""",
    "eval": """
from homeostat_eval import load_tasks, score_folder
assert [result.final.success for result in score_folder("solutions", load_tasks("all"))] == [True] * 21
""",
    "stats": """
from homeostat_stats import Measure, Report, compare
comparison = compare([Measure("score", range(20), range(1, 21), unit="score", higher_is_better=True)])
assert comparison["score"].verdict == "better" and "<svg" in Report(comparison).to_html()
""",
    "rules": """
import importlib.util
from homeostat_rules import Check, Index, Rule, check_change, load_rules, write_rule
write_rule("rules", Rule("log", "Record events with log.event.", check=Check("forbid", "print")))
rules = load_rules("rules").rules
assert Index(rules).select("Record a refund") and not importlib.util.find_spec("numpy")
assert check_change(rules, "+++ b/a.py\\n@@ -0,0 +1 @@\\n+print(1)")["log"].status == "broken"
""",
    "bench": """
from pathlib import Path
from homeostat_bench import Reply, load_tasks, plan_runs, report, run, write_example
class Scripted:
    def ask(self, request):
        verdict = {"score": 2} if "score" in (request.schema or {}).get("properties", {}) else {"verdict": "ok"}
        return Reply(text="Cents.", cost_usd=0.01, session_id="s", structured={**verdict, "reason": "Right."})
plan = plan_runs(load_tasks(write_example(Path("demo"))), repeats=1)
done = run(plan, budget_usd=50, assistants=dict.fromkeys(["before", "after", "judge"], Scripted()))
assert len(done.rows) == 10 and not done.stopped and "coding_solved" in report(plan.out).to_table()
""",
}
COMMANDS = """
homeostat eval run solutions | grep '9 of 9'
homeostat run solutions/twin_manual.yaml --out twins --format parquet --plot twins.png
homeostat examples family > family.yaml
homeostat dataset family.yaml --out data --plants 2 --histories 1
homeostat validate family.yaml
homeostat schema > schema.json
homeostat guide
homeostat skill --install
homeostat bench init --example example
homeostat bench run --tasks example/tasks.yaml --dry-run
homeostat eval compare solutions solutions --html report.html
homeostat mcp < /dev/null
homeostat run --help
for mistake in run "convert family.yaml" "dataset family.yaml" "run family.yaml --format xls"; do
    homeostat $mistake && exit 1 || [ $? = 2 ]
done
"""


class Routes:
    """Each public method is a route."""

    def __init__(self, folder: Path, python: str) -> None:
        self.folder, self.python = folder, python

    def tool(self) -> None:
        place = self._place()
        homes = {"UV_TOOL_DIR": str(place / "tools"), "UV_TOOL_BIN_DIR": str(place / "env" / "bin")}
        _run(place, "uv", "tool", "install", "--python", self.python, f"git+{ROOT.as_uri()}", **homes)
        _commands(place)

    def pip(self) -> None:
        self._with_pip(f"git+{ROOT.as_uri()}")

    def folder_with_pip(self) -> None:
        _run(self.folder, "git", "clone", ROOT, clone := self.folder / "clone")
        self._with_pip(clone)

    def wheels(self) -> None:
        _commands(self._install("cli"))

    def alone(self) -> None:
        for name in JOBS:
            _job(self._install(name), name)

    def lowest(self) -> None:
        for name in JOBS:
            _job(self._install(name, lowest=True), name)
        _commands(self._install("cli", lowest=True))

    def own_tests(self) -> None:
        self._own_tests(self._wheels)

    def own_tests_from_git(self) -> None:
        url = f"git+{ROOT.as_uri()}#subdirectory=packages/homeostat-"
        self._own_tests({name: f"homeostat-{name} @ {url}{name}" for name in NEEDS})

    def _own_tests(self, sources: Mapping[str, object]) -> None:
        """Each package's own tests, with its extras but without the siblings that it does not need."""
        tools = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]["dev"]
        for name in NEEDS:
            extras = [each for rs in _project(name).get("optional-dependencies", {}).values() for each in rs]
            more = [each for each in (*tools, *extras) if not each.startswith("homeostat")]
            place = self._install(name, more=more, sources=sources)
            tests = ROOT / "packages" / f"homeostat-{name}" / "tests"
            _run(place, "env/bin/python", "-m", "pytest", "-q", tests, PATH=_path(place))

    @cached_property
    def _wheels(self) -> dict[str, Path]:
        for name in NEEDS:
            _run(ROOT, "uv", "build", "--wheel", "--package", f"homeostat-{name}", "--out-dir", self.folder / "dist")
        return {name: next((self.folder / "dist").glob(f"homeostat_{name}-*.whl")) for name in NEEDS}

    def _place(self) -> Path:
        place = Path(tempfile.mkdtemp(dir=self.folder))
        shutil.copytree(ROOT / "tests" / "evals" / "solutions", place / "solutions")
        return place

    def _with_pip(self, source: object) -> None:
        place = self._place()
        _run(place, "uv", "venv", "--seed", "--python", self.python, "env")
        _run(place, "env/bin/pip", "install", "--no-compile", source)
        _commands(place)

    def _install(
        self, name: str, lowest: bool = False, more: Sequence[str] = (), sources: Mapping[str, object] | None = None
    ) -> Path:
        place, names = self._place(), [name, *NEEDS[name]]
        wanted: list[object] = [*((sources or self._wheels)[each] for each in names), *more]
        if lowest:  # uv takes the lowest version only of what it is asked for by name
            projects = [_project(each) for each in names]
            lists = [project["dependencies"] for project in projects]
            lists += _project("sim")["optional-dependencies"].values() if name == "cli" else []
            wanted += ["--resolution=lowest-direct", *(r for rs in lists for r in rs if not r.startswith("homeostat"))]
        _run(place, "uv", "venv", "--python", self.python, "env")
        cutoff = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["uv"]["exclude-newer"]
        _run(place, "uv", "pip", "install", "--python", "env", "--exclude-newer", cutoff, *wanted)
        return place


def _project(name: str) -> dict:
    return tomllib.loads((ROOT / "packages" / f"homeostat-{name}" / "pyproject.toml").read_text())["project"]


def _job(place: Path, name: str) -> None:
    _run(place, "env/bin/python", "-c", IMPORT_ALL.format(name) + JOBS[name], PATH=_path(place))


def _commands(place: Path) -> None:
    _run(place, "bash", "-exo", "pipefail", "-c", COMMANDS, PATH=_path(place))


def _path(place: Path) -> str:
    """Without the checkout's own environment, whose `homeostat` would stand in for a missing one."""
    others = [entry for entry in os.environ["PATH"].split(os.pathsep) if not Path(entry).is_relative_to(ROOT)]
    return os.pathsep.join([str(place / "env" / "bin"), *others])


def _run(cwd: Path, *command: object, **environment: str) -> None:
    inherited = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONPATH")}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=inherited | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-1500:]}{done.stderr[-3000:]}")


def main() -> None:
    known = [name for name in vars(Routes) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("routes", nargs="*", help=", ".join(known))
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    if unknown := set(options.routes) - set(known):
        parser.error(f"no such route: {', '.join(unknown)}")
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        routes = Routes(Path(folder), options.python)
        for name in options.routes or known:
            start = time.perf_counter()
            try:
                getattr(routes, name)()
                print(f"ok      {name} ({time.perf_counter() - start:.0f} s)", flush=True)
            except RuntimeError as error:
                failed = True
                print(f"FAILED  {name}: {error}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
