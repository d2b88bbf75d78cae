"""What cannot go to Harbor is refused before anything is spent, and an export holds nothing that it should not."""

import os
import sys
import tarfile
import tomllib

import pytest
import yaml

from homeostat_bench import BenchError, export_to_harbor, load_tasks, plan_runs, run
from support.bench import sh
from support.harbor import write_harbor_task

IMAGE = "example.invalid/an-image:1"


@pytest.fixture(autouse=True)
def _with_an_image(shop):
    shop.data |= {"image": IMAGE, "arms": {"plain": None}}


def export(shop, **options):
    return export_to_harbor(load_tasks(shop.save()), shop.folder / "job", **{"only": ["reject-empty-cart"], **options})


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"image": None}, "no image for prices-in-cents"),
        ({"arms": {"a": {"agent": "codex", "model": "m", "prices": [1, 1]}}}, "could not be capped"),
        ({"arms": {"a": {"plugin": "some@where"}}}, "as `plugin_dir`"),
        ({"arms": {"a": {"rules": "plugin"}}, "rules": "rules"}, "`rules: file`"),
        ({"show": ["/usr/share"]}, "Put those files in the image"),
        ({"image": {"dockerfile": "Dockerfile"}}, "copies .*shop into the image"),
    ],
)
def test_what_would_differ_there_is_refused(shop, change, said):
    (shop.folder / "Dockerfile").write_text(f"FROM {IMAGE}\nCOPY --chown=1 . \\\n /src\n")
    (shop.folder / "rules").mkdir(exist_ok=True)
    (shop.folder / "rules/one.md").write_text("Keep it short.\n")
    shop.data = {key: value for key, value in (shop.data | change).items() if value}
    with pytest.raises(BenchError, match=said):
        plan_runs(load_tasks(shop.save()), harbor="podman")


@pytest.mark.parametrize(
    ("program", "said"),
    [
        (None, "`harbor` is not on PATH"),
        ("echo 0.9.1", "not Harbor 0.26.0 or later"),
        ("[ $1 = run ] && echo Podman is not installed && exit 1; echo 0.26.0", "Podman is not installed"),
    ],
)
def test_a_missing_harbor_or_engine_is_named(shop, tmp_path, monkeypatch, program, said):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    if program:
        (tmp_path / "harbor").write_text(f"#!/bin/sh\n{program}\n")
        (tmp_path / "harbor").chmod(0o755)
    shop.data["arms"] = {"any": {"command": "true"}}
    try:
        trouble = run(plan_runs(load_tasks(shop.save()), only=["cap-discounts"], harbor="podman")).stopped
    except BenchError as error:
        trouble = error
    assert said in str(trouble)
    assert not shop.rows("any")


def test_harbors_own_tasks_need_harbor_and_get_none_of_the_users_keys(shop):
    for name in ("One", "two"):
        write_harbor_task(shop.folder / "set" / name, IMAGE)
    shop.data |= {"harbor": "set", "primary": "reward"}
    file = load_tasks(shop.save())
    assert [(task.id, task.prompt) for task in file.harbor] == [("one", "Hello.\n"), ("two", "Hello.\n")]
    assert len(plan_runs(file, only=["two"], harbor="modal").remaining) == 2
    assert plan_runs(file, only=["how-to-log"]).remaining
    with pytest.raises(BenchError, match="Only Harbor can run one"):
        plan_runs(file)
    with (shop.folder / "set/two/task.toml").open("a") as settings:
        settings.write('[verifier.env]\nKEY = "${OPENAI_API_KEY}"\n')
    with pytest.raises(BenchError, match="asks for your OPENAI_API_KEY"):
        load_tasks(shop.file)
    shop.data["harbor"] = ["fixtures"]
    with pytest.raises(BenchError, match="holds no task of Harbor's"):
        load_tasks(shop.save())


@pytest.mark.slow
def test_the_agents_side_of_an_export_ends_at_the_base_and_no_file_has_a_key(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "a-long-secret")
    env = {"GATEWAY": "${MY_TOKEN}", "HEADER": "Bearer ${MY_TOKEN}", "MODE": "fast"}
    shop.data["arms"] = {"plain": {"env": env}, "other": {"command": "true"}}
    (shop.folder / "Dockerfile").write_text(f'FROM {IMAGE}\nCOPY ["needs.txt", "/"]\n')
    (shop.folder / "needs.txt").write_text("pytest\n")
    (shop.folder / ".env").write_text("a-long-secret")
    shop.data["image"] = {"dockerfile": "Dockerfile"}
    done = export(shop)
    assert done.arms == ("plain",)
    assert "without the arm `other`" in done.warnings[0]
    (agent,) = yaml.safe_load(done.job.read_text())["agents"]
    assert agent["env"] == {"GATEWAY": "${MY_TOKEN}", "HEADER": "${HEADER}", "MODE": "fast"}
    assert not any(b"a-long-secret" in file.read_bytes() for file in done.job.parent.rglob("*") if file.is_file())

    task = shop.folder / "job/tasks/reject-empty-cart"
    assert tomllib.loads((task / "task.toml").read_text())["agent"]["network_mode"] == "allowlist"
    assert sorted(path.name for path in (task / "environment").iterdir()) == ["Dockerfile", "homeostat", "needs.txt"]
    with tarfile.open(task / "environment/homeostat/checkout.tar.gz") as tar:
        tar.extractall(tmp_path / "seen", filter="data")
    every_object = sh(
        tmp_path / "seen/work/shop", "git fsck && git cat-file --batch-all-objects --batch | tr -cd [:print:]"
    )
    assert "def checkout" in every_object
    assert "ValueError" not in every_object


@pytest.mark.slow
def test_the_verifier_needs_nothing_that_it_does_not_bring_and_sets_up_afresh_each_time(shop, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    shop.cart["setup"] = f"mkdir {temporary}/db ~/db"
    export(shop)
    sh(
        shop.folder / "job/tasks/reject-empty-cart",
        f"""tar -xf tests/grader.tar.gz; tar -xf tests/homeostat/repository.tar.gz
        sed "s|/tmp/homeostat|$PWD|" tests/homeostat/tasks.yaml > tests/homeostat/here.yaml
        cp -r work/shop agent; (cd agent; git apply ../solution/fix.patch; tar -czf ../after.tar.gz * .gitignore)
        tar -cf ended.tar ./after.tar.gz; tar -cf started.tar ./task.toml; touch arm.removed
        {sys.executable} -S -m homeostat_bench._harbor.grader tests/homeostat/here.yaml . {tmp_path} {temporary}""",
    )
    assert (tmp_path / "reward.txt").read_text() == "1"


@pytest.mark.slow
def test_an_export_that_is_refused_leaves_nothing(shop):
    with pytest.raises(BenchError, match=r"has no judge\. Leave prices-in-cents"):
        export(shop, only=None)
    (shop.folder / "Dockerfile").write_text(f"FROM {IMAGE}\nCOPY shop/*.py /src/\n")
    shop.data["image"] = {"dockerfile": "Dockerfile"}
    with pytest.raises(BenchError, match=r"would hold shop/cart\.py"):
        export(shop)
    assert not (shop.folder / "job").exists()
