"""How a data set is written: workers, failures, kills and resuming."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from homeostat_sim import DatasetError, write_dataset
from homeostat_sim._dataset import inputs, member, processes, write

FAMILY = {
    "duration": "2h",
    "dt": 10,
    "family": {"plants": 5, "histories": 2},
    "units": [{"id": "TIC-101", "template": "temperature_loop", "tau": {"uniform": [500, 700]}}],
    "exogenous": [{"target": "TIC-101.feed_temp", "source": {"kind": "file", "path": "../feed.csv", "column": "T"}}],
    "faults": [{"target": "TIC-101", "every": "2h", "kinds": ["sensor_bias", "sensor_noise"]}],
    "output": {"every": "1min"},
}


def saved(folder, scenario=FAMILY):
    (folder / "scenarios").mkdir(exist_ok=True)
    (folder / "feed.csv").write_text("time_s,T\n0,25\n3600,28\n7200,24\n")
    (folder / "scenarios" / "family.json").write_text(json.dumps(scenario))
    return folder / "scenarios" / "family.json"


def contents(folder):
    """Every file that a reader sees."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_bytes() for path in paths if path.parts[0] != ".state"}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def scenario(tmp_path):
    return saved(tmp_path)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    assert write_dataset(saved(folder), folder / "data", workers=1).written == 10
    return contents(folder / "data")


def sabotage(folder, statement):
    """Makes each new Python process with `folder` on its path run a statement as it begins plant 3, history 0."""
    (folder / "sitecustomize.py").write_text(
        "import os, time\n"
        "from homeostat_sim._dataset import member\n"
        "def load(document, plant, history, real=member.load):\n"
        f"    if (plant, history) == (3, 0): {statement}\n"
        "    return real(document, plant=plant, history=history)\n"
        "member.load = load\n"
    )


@pytest.mark.slow
def test_a_crashed_worker_costs_its_member_until_the_next_run(tmp_path, scenario, expected, monkeypatch):
    sabotage(tmp_path, "os.kill(os.getpid(), 9)")
    monkeypatch.syspath_prepend(tmp_path)
    before = set(psutil.Process().children())
    result = write_dataset(scenario, tmp_path / "data", workers=2)
    assert set(psutil.Process().children()) <= before
    assert [(each.plant, each.history, each.problem.code) for each in result.failures] == [(3, 0, "worker_died")]
    assert result.written == 9
    assert write_dataset(scenario, tmp_path / "data", workers=1).resumed == 9
    assert contents(tmp_path / "data") == expected


@pytest.mark.slow
def test_a_killed_script_leaves_no_worker_and_is_carried_on(tmp_path, scenario, expected):
    """The script has no `__main__` guard, and one of its workers is in the middle of a member."""
    sabotage(tmp_path, "time.sleep(600)")
    out, script = tmp_path / "data", tmp_path / "script.py"
    script.write_text(f"import homeostat_sim\nhomeostat_sim.write_dataset({str(scenario)!r}, {str(out)!r}, workers=2)")
    with subprocess.Popen([sys.executable, script], env=os.environ | {"PYTHONPATH": str(tmp_path)}) as writer:
        try:
            wait_until(lambda: len(list(out.glob(".state/receipts/*"))) == 9 or writer.poll() is not None)
            workers = psutil.Process(writer.pid).children()
            with pytest.raises(DatasetError, match="another process is writing"):
                write_dataset(scenario, out)
        finally:
            writer.kill()
    assert len(workers) == 2
    wait_until(lambda: not any(map(alive, workers)))
    assert json.loads((out / "manifest.json").read_bytes())["complete"] is False
    assert write_dataset(scenario, out, workers=1).resumed == 9
    assert contents(out) == expected


@pytest.mark.slow
def test_a_kill_before_any_change_to_the_folder_loses_and_doubles_nothing(tmp_path, scenario, monkeypatch):
    out, snapshots, replace = tmp_path / "data", [], Path.replace

    def snapshot_first(path, target):
        snapshots.append(shutil.copytree(out, tmp_path / f"killed-{len(snapshots)}"))
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", snapshot_first)
        write_dataset(scenario, out, plants=1, workers=1)
    assert len(snapshots) == 1 + 2 * 5 + 8 + 1  # the manifest, two members, the small tables, the manifest
    resumed = [write_dataset(scenario, folder, plants=1, workers=1).resumed for folder in snapshots]
    assert resumed == [0] * 6 + [1] * 5 + [2] * 9
    assert all(contents(folder) == contents(out) for folder in snapshots)


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker_writes_the_same_bytes(tmp_path, scenario, expected):
    import dask
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "8s"}),  # how long it may call on the dead worker
        LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path / "dask", **options) as cluster,
    ):
        victim = psutil.Process(cluster.workers[0].pid)

        def progress(done, total):
            if done == 1:
                (tmp_path / "feed.csv").unlink()  # the cluster must not need this disk
            if done == 3:
                victim.send_signal(signal.SIGKILL)

        result = write_dataset(scenario, tmp_path / "data", scheduler=cluster.scheduler_address, progress=progress)
        assert not alive(victim)
    assert not result.failures
    assert contents(tmp_path / "data") == expected


@pytest.mark.slow
def test_a_data_set_grows_and_mends_lost_files(tmp_path, scenario, expected):
    out, seen = tmp_path / "data", []
    write_dataset(scenario, out, plants=4, histories=1, workers=1)
    (out / "truth" / "p0000001-h000000.parquet").unlink()
    (out / "labels" / "p0000002-h000000.parquet").write_bytes(b"PAR1")
    write_dataset(scenario, out, workers=1, progress=lambda *counts: seen.append(counts))
    assert seen == [(done, 10) for done in range(2, 11)]
    assert contents(out) == expected


def test_failed_plants_are_recorded_with_their_draws_and_the_rest_written(tmp_path):
    root = {"id": "y", "op": "formula", "formula": "sqrt(x - t)", "inputs": {"x": "x", "t": "t"}}
    custom = [{"id": "x", "op": "constant", "value": {"choice": [5, 50]}}, {"id": "t", "op": "clock"}, root]
    result = write_dataset({"duration": 10, "custom": custom}, tmp_path, plants=6, workers=1)
    members = pd.read_parquet(result.tables["members"]).merge(pd.read_parquet(result.tables["draws"]))
    assert 0 < result.written < 6
    assert members.ok.equals(members["custom[x].value"] == 50)
    assert members[~members.ok].plant.tolist() == [failure.plant for failure in result.failures]
    assert members[~members.ok].error.str.contains("y became NaN at 6s").all()
    assert pd.read_parquet(result.tables["truth"]).plant.unique().tolist() == members[members.ok].plant.tolist()
    manifest = json.loads((tmp_path / "manifest.json").read_bytes())
    assert (manifest["complete"], manifest["written"], manifest["failed"]) == (True, result.written, 6 - result.written)

    custom[0]["value"] = 5  # where nothing was written, a mended scenario may use the same folder
    assert write_dataset({"duration": 10, "custom": custom}, tmp_path.with_suffix(".2")).written == 0
    custom[0]["value"] = 50
    assert write_dataset({"duration": 10, "custom": custom}, tmp_path.with_suffix(".2")).written == 1


def test_a_full_disk_stops_the_run_and_fails_no_member(tmp_path, scenario, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(member.Sink, "write", full)
    with pytest.raises(OSError, match="No space"):
        write_dataset(scenario, tmp_path / "data", workers=1)
    assert list(contents(tmp_path / "data")) == ["manifest.json"]


def edit_manifest(folder, **changes):
    path = folder / "data" / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda folder: saved(folder, FAMILY | {"seed": 1}), {}, "differs in `seed`"),
        (lambda folder: (folder / "feed.csv").write_text("time_s,T\n0,25\n7200,25\n"), {}, "feed.csv has changed"),
        (lambda folder: None, {"twins": True}, "without twins"),
        (lambda folder: None, {"histories": 1}, "--plants 1 --histories 2"),
        (lambda folder: edit_manifest(folder, versions={"numpy": "1.0"}), {}, "begun with numpy 1.0"),
        (lambda folder: edit_manifest(folder, format="homeostat-dataset/2"), {}, "Upgrade"),
        (lambda folder: edit_manifest(folder, replayed_sha256=None), {}, "is damaged"),
    ],
)
def test_members_that_would_not_belong_are_refused(tmp_path, scenario, change, options, words):
    write_dataset(scenario, tmp_path / "data", plants=1, workers=1)
    change(tmp_path)
    before = contents(tmp_path / "data")
    with pytest.raises(DatasetError, match=words):
        write_dataset(scenario, tmp_path / "data", workers=1, **options)
    assert contents(tmp_path / "data") == before


def test_comments_checks_and_the_size_are_no_change(tmp_path, scenario):
    write_dataset(scenario, tmp_path / "data", plants=1, workers=1)
    other = FAMILY | {"family": {"plants": 2, "histories": 2}, "expect": []}
    scenario.write_text("# tidied\n" + json.dumps(other, indent=1))
    result = write_dataset(scenario, tmp_path / "data", workers=1)
    assert (result.written, result.resumed) == (4, 2)


def test_a_file_that_changes_during_the_run_stops_it(tmp_path, scenario):
    def progress(done, total):
        if done == 1:
            (tmp_path / "feed.csv").write_text("time_s,T\n0,25\n7200,25\n")

    with pytest.raises(DatasetError, match=r"feed\.csv missing or different"):
        write_dataset(scenario, tmp_path / "data", workers=1, progress=progress)
    assert len(list((tmp_path / "data" / "truth").iterdir())) == 1


def test_a_worker_of_another_release_stops_the_run(tmp_path, scenario, monkeypatch):
    monkeypatch.setattr(inputs, "_own_versions", lambda: {"homeostat-sim": "9"})
    with pytest.raises(DatasetError, match="a worker has homeostat-sim 9"):
        write_dataset(scenario, tmp_path / "data", workers=1)


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_a_folder_with_other_files_is_left_alone(tmp_path, scenario, name):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / name).write_text("{}")
    with pytest.raises(DatasetError, match="new or empty folder"):
        write_dataset(scenario, tmp_path / "data")
    assert [path.name for path in (tmp_path / "data").iterdir()] == [name]


@pytest.mark.parametrize("options", [{"plants": 0}, {"histories": 1.5}, {"workers": 2, "scheduler": "unused://"}])
def test_bad_arguments_are_refused(tmp_path, scenario, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        write_dataset(scenario, tmp_path / "data", **options)


def test_hidden_files_that_are_not_ours_are_kept(tmp_path, scenario):
    mine = tmp_path / "data" / ".state" / "work" / "notes.txt"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    write_dataset(scenario, tmp_path / "data", plants=1, histories=1, workers=1)
    assert list(mine.parent.iterdir()) == [mine]


@pytest.mark.parametrize(("cores", "workers", "started"), [(3, None, 3), (128, None, 8), (128, 9, 9)])
def test_many_cores_do_not_start_as_many_workers(tmp_path, scenario, monkeypatch, cores, workers, started):
    def count(job, members, scratch, count):
        raise InterruptedError(count)

    monkeypatch.setattr(write, "available_cores", lambda: cores)
    monkeypatch.setattr(processes, "in_processes", count)
    with pytest.raises(InterruptedError, match=f"^{started}$"):
        write_dataset(scenario, tmp_path / "data", plants=100, workers=workers)
