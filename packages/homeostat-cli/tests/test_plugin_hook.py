"""The plugin's hook and launcher, without Claude Code."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeostat_cli.plugin.install import write_launcher
from homeostat_cli.plugin.recognise import TOP_LEVEL_KEYS, is_scenario
from homeostat_cli.render import scenario
from support.drafts import FLOW, SOLUTIONS, good, homeostat, invalid

OTHER_YAML = [
    "name: CI\non: [push]\njobs:\n  test:\n    steps:\n      - id: a\n        template: x\n",
    "apiVersion: apps/v1\nkind: Deployment\nspec:\n  template:\n    id: a\n",
    "version: 2\nmodels:\n  - name: orders\n    id: 1\n",
    "units: metric\nduration: 10s\nseed: 1\n",
    "variant: fcos\nsystemd: {}\nunits:\n  - {id: a, template: b}\n",
    "service: api\nprovider: aws\ncustom:\n  id: a\n  op: b\n",
    '{"name": "app", "config": {"duration": 5, "units": [{"id": 1, "template": "a"}]}}',
    "id: mine\ntitle: A task\nlevel: 1\nprompt: |\n  Use template: flow_loop\nexpect: []\n",
    "- units\n- duration\n",
    "",
]
BROKEN_SCENARIOS = [
    invalid(FLOW),
    invalid(FLOW).replace("\n", "\r"),
    "duration: 1h\nunit:\n  - {id: A, template: flow_loop}\n",
    "units:\n  - {id: A, template: flow}\n",
    "Duration: 1h\nUnits:\n\t- {id: A, template: mixer\n",
    '{"duration": "1h", "units": [{"id": "A", "template": "mixer"},]',
    f"```yaml\n{invalid(FLOW)}```\n",
]


@pytest.fixture(autouse=True)
def away_from_our_own_rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def hook(folder, env=None, **tool_input):
    event = {"hook_event_name": "PostToolUse", "cwd": str(folder), "tool_input": tool_input}
    done = homeostat("plugin", "hook", input=json.dumps(event), env={"HOMEOSTAT_AGENT": None, **(env or {})})
    assert (done.exit_code, done.stderr) == (0, "")
    return done.stdout and json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize("text", OTHER_YAML)
def test_it_is_silent_on_other_files(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    assert hook(tmp_path, file_path="a.yaml") == ""


@pytest.mark.parametrize("text", BROKEN_SCENARIOS)
def test_it_reports_a_broken_scenario(tmp_path, text):
    (tmp_path / "a.yml").write_text(text)
    assert "a.yml: invalid" in hook(tmp_path, file_path="a.yml")
    assert hook(tmp_path, {"HOMEOSTAT_AGENT": "1"}, file_path="a.yml") == ""


def test_it_knows_every_example_and_solution_and_every_key():
    texts = [page.text for page in scenario.reference().examples()] + [file.read_text() for file in SOLUTIONS.iterdir()]
    assert all(is_scenario(text.encode()) for text in texts)
    assert set(scenario.reference().schema()["properties"]) == TOP_LEVEL_KEYS


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.binary(max_size=40), st.sampled_from([b"", b"{", b'{"units":', b"units:"]))
def test_noise_is_no_scenario(noise, start):
    assert not is_scenario(start + noise)


@pytest.mark.parametrize(
    ("command", "speaks"),
    [
        ("cat > 'my plant.yaml' <<'EOF'\n...\nEOF", True),
        ('echo x | tee -a "my plant.yaml"', True),
        ("cat 'my plant.yaml'", False),
        ("cat > 'my plant.yaml' <<'EOF'\nEOF\nhomeostat validate 'my plant.yaml'", False),
        ("echo > gone.yaml", False),
    ],
)
def test_it_sees_what_a_shell_command_wrote(tmp_path, command, speaks):
    (tmp_path / "my plant.yaml").write_text(good(FLOW))
    assert ("my plant.yaml: valid" in hook(tmp_path, command=command)) == speaks


@pytest.mark.parametrize(
    ("command", "ends_in", "speaks"),
    [
        ("(cd sub && cat > p.yaml)", ".", False),
        ("cd sub && cat > p.yaml && cd ..", ".", False),
        ("pushd sub; cat > p.yaml; popd", ".", False),
        ("env -C sub sh -c 'cat > p.yaml'", ".", False),
        ("cd sub && cat > p.yaml", ".", False),
        ("cd sub && cat > p.yaml", "sub", True),
        ("cd {root}/sub && cat > p.yaml", ".", True),
        ("(cd / && cat > {root}/sub/p.yaml)", ".", True),
    ],
)
def test_it_never_validates_another_file_of_the_same_name(tmp_path, command, ends_in, speaks):
    (tmp_path / "sub").mkdir()
    (tmp_path / "p.yaml").write_text(good(FLOW))
    (tmp_path / "sub/p.yaml").write_text(invalid(FLOW))
    said = hook(tmp_path / ends_in, command=command.format(root=tmp_path))
    assert "sub/p.yaml: invalid" in said if speaks else said == ""


def test_a_long_report_is_cut(tmp_path):
    (tmp_path / "a.yaml").write_text(good(FLOW).replace("units:\n", "units:\n" + "  - {id: A, template: no}\n" * 200))
    message = hook(tmp_path, file_path="a.yaml")
    assert len(message) < 10_000
    assert message.endswith("lists the rest.")


def test_a_session_start_leaves_another_plugin_alone(tmp_path):
    event = json.dumps({"hook_event_name": "SessionStart"})
    done = homeostat("plugin", "hook", input=event, env={"CLAUDE_PLUGIN_ROOT": str(tmp_path), "HOMEOSTAT_AGENT": None})
    assert (done.exit_code, done.output, list(tmp_path.iterdir())) == (0, "", [])


@pytest.mark.slow
def test_the_launcher_outlives_its_python(tmp_path, monkeypatch):
    def launch(*path):
        env = {"PATH": ":".join(map(str, path)), "HOME": str(tmp_path)}
        return subprocess.run([tmp_path / "a/homeostat", "skill"], env=env, capture_output=True, text=True, timeout=60)

    scripts = Path(sys.executable).parent
    monkeypatch.setattr(sys, "executable", str(tmp_path / "it's gone/python"))
    for name in "ab":
        write_launcher(tmp_path / name)
    assert launch(tmp_path / "a", scripts).stdout.startswith("---\nname: homeostat")
    lost = launch(tmp_path / "a", tmp_path / "b")
    assert lost.returncode == 1
    assert "homeostat plugin install" in lost.stderr


def test_install_needs_claude(tmp_path):
    done = homeostat("plugin", "install", env={"PATH": str(tmp_path), "CLAUDE_CONFIG_DIR": str(tmp_path)})
    assert (done.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "`claude` is not on PATH" in done.stderr
