"""describe, schema, examples and guide, and the manual's page that is generated with them."""

import json
import re
from functools import cache
from pathlib import Path

import jsonschema
import pytest
import yaml

from homeostat_cli.render import scenario
from homeostat_eval import CHECKS, load_tasks, score
from homeostat_sim.authoring import convert
from homeostat_sim.reading import Document
from support.command import as_json, homeostat
from support.pages import ROOT

EXAMPLES = {page.name: page.text for page in scenario.reference().examples()}
SNIPPETS = {
    page.name: snippet
    for page in scenario.reference().topics()
    for snippet in re.findall(r"```yaml\n(.*?)```", page.text, re.DOTALL)
    if snippet not in EXAMPLES.values()
}


@cache
def validator():
    schema = json.loads(homeostat("schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_every_definition_and_parameter_has_a_doc():
    definitions = as_json("describe")["definitions"]
    assert {each["name"] for each in definitions if each["category"] == "check"} == set(CHECKS)
    for each in definitions:
        assert each["doc"], each["name"]
        assert f"{each['name']} ({each['category']})" in scenario.describe(each["name"]).text
        for member in each["keys"] + each["ports"] + each["signals"]:
            assert member["doc"], (each["name"], member["name"])


def test_describe_gives_defaults_as_a_file_spells_them():
    (loop,) = as_json("describe", "Temperature-Loop")["definitions"]
    defaults = {key["name"]: key["default"] for key in loop["keys"]}
    assert [defaults[name] for name in ("sp", "Ti", "mode", "span")] == ["80", "10min", "AUTO", "[0, 200]"]
    assert ".pid.Kc" in loop["facts"]["events may target"]


def test_describe_finds_shared_names_groups_and_ports():
    assert [each["category"] for each in as_json("describe", "fouling")["definitions"]] == ["fault", "degradation"]
    assert "radar_level" in homeostat("describe", "sensors").stdout
    assert "flow_loop (template)" in homeostat("describe", "pressure").stdout


@pytest.mark.parametrize(
    ("command", "typed", "meant"),
    [("describe", "flowloop", "flow_loop"), ("examples", "casade", "cascade"), ("guide", "wirng", "wiring")],
)
def test_a_misspelt_name_gets_the_nearest(command, typed, meant):
    assert f"`{meant}`" in homeostat(command, typed, code=1).stderr
    assert f"`{meant}`" in as_json(command, typed, code=1)["errors"][0]["fix"]


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_holds_its_checks_and_fits_the_schema(name):
    text = homeostat("examples", name).stdout
    assert text.startswith("# ")
    report = as_json("diagnose", "-", stdin=text)
    assert report["warnings"] == []
    assert report["passed"] == report["total"] > 0
    validator().validate(yaml.safe_load(text))
    assert json.loads(convert(Document.parse(text), "json", checks=CHECKS)) == yaml.safe_load(text)


@pytest.mark.parametrize("name", SNIPPETS)
def test_the_guides_scenarios_run(name):
    report = as_json("diagnose", "-", stdin=SNIPPETS[name])
    assert report["warnings"] == report["symptoms"] == []
    validator().validate(yaml.safe_load(SNIPPETS[name]))


# The two large plants have none of the units that tasks ask for, and running them once for each task takes a minute.
SHIPPED = {name: text for name, text in (EXAMPLES | SNIPPETS).items() if name not in {"tennessee_eastman", "column_a"}}


@pytest.mark.slow
@pytest.mark.parametrize("text", SHIPPED.values(), ids=SHIPPED)
def test_nothing_shipped_answers_a_task(text, tasks):
    document = Document.parse(text)
    assert not [task.id for task in tasks if score(task, document).success]


@pytest.fixture(scope="module")
def tasks():
    return load_tasks("all")


@pytest.mark.slow
def test_the_guide_is_filled_in_and_covers_the_checks():
    for topic in as_json("guide")["topics"]:
        assert "{{" not in homeostat("guide", topic["name"]).stdout
    assert all(f"| `{kind}` |" in as_json("guide", "checks")["text"] for kind in CHECKS)


@pytest.mark.parametrize(
    ("meant", "typed"),
    [
        ("duration:", "length:"),
        ("sp: 35", "params: {sp: 35}"),
        ("sp: 35", "sp: high"),
        ("std: 0.4", "std: -1"),
        (", tau: 5min", ""),
        ("40min", "'0:40'"),
        ("kind: feasible", "kind: possible"),
        ("stat: mean", "stat: average"),
    ],
)
def test_the_schema_rejects_mistakes(meant, typed):
    assert not validator().is_valid(yaml.safe_load(EXAMPLES["first_loop"].replace(meant, typed)))


@pytest.mark.slow
def test_the_commands_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/sim/commands.md").read_text(encoding="utf-8"), re.DOTALL)
    for line in script.splitlines():
        command, _, file = line.partition(" > ")
        printed = homeostat(*command.split()[1:]).stdout
        if file:
            Path(file).write_text(printed)
    assert "the same plant" in printed
