"""Saving, resuming, and workers that die."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

import deepcover_lab as dc
from deepcover_lab.coverage import saving
from deepcover_lab.coverage.sweep import generating as sweep, run, workers

OPTIONS = {"goal": "decisive", "progress": False}


@pytest.fixture(scope="module")
def subject():
    return dc.example("cancer")


@pytest.fixture(scope="module", autouse=True)
def many_units():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweep, "MAX_UNIT", 12)
        patch.setattr(run, "SHOW_EVERY_S", 0)
        yield


@pytest.fixture(scope="module")
def suite(subject, many_units):
    return dc.generate(subject, "SS", workers=1, **OPTIONS)


@pytest.fixture
def temporary_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path_factory.mktemp("temporary")))
    return folder


def assert_same(one, other):
    assert one.to_frame().equals(other.to_frame()) and np.array_equal(one.inputs, other.inputs)
    assert (one.criterion, one.totals, one.options) == (other.criterion, other.totals, other.options)
    assert [(w.flipped, w.truth) for w in one.witnesses] == [(w.flipped, w.truth) for w in other.witnesses]


def once_started(action):
    """A progress function that acts once, as soon as some work has come back."""
    waiting = [action]
    return lambda so_far: waiting.pop()() if so_far.covered and waiting else None


def pool_workers(parent=None):
    return [
        child for child in psutil.Process(parent).children() if "LokyProcess" in " ".join(child.cmdline())
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda s: dc.generate(s, dc.SV(dc.Boundary(), omega=0.25), sample=20, radius=0.02),
        lambda s: dc.generate(s, dc.DS(dc.L2(0.5))),
        lambda s: dc.measure(s, "VV", features=[("hidden1", [0, 1]), ("hidden2", 3)]),
        lambda s: dc.compare(s, "SS", 0, 0),
    ],
)
def test_a_saved_suite_opens_whole(subject, make, tmp_path):
    made = make(subject)
    made.save(tmp_path / "suite")
    loaded = dc.load_suite(tmp_path / "suite")
    assert_same(loaded, made)
    assert loaded.summary == made.summary and loaded.metadata.columns == subject.columns
    assert [loaded.chosen(*t[:2]) for t in made.totals] == [made.chosen(*t[:2]) for t in made.totals]
    assert not made.covered or loaded.replay(subject.model).holds.all()
    assert [path.name for path in tmp_path.iterdir()] == ["suite"]


def test_saving_replaces_nothing_but_a_suite_and_keeps_it_private(subject, suite, tmp_path):
    np.savez(tmp_path / "data.npz", x=subject.x)
    with pytest.raises(dc.InputError, match="not a suite"):
        suite.save(tmp_path / "data.npz")
    assert list(np.load(tmp_path / "data.npz")) == ["x"] and len(list(tmp_path.iterdir())) == 1
    path = tmp_path / "run.npz"
    suite.save(path)
    path.chmod(0o600)
    mode = path.stat().st_mode
    suite.save(path)
    assert path.stat().st_mode == mode


def test_another_runs_file_is_refused_and_left_alone(subject, suite, tmp_path):
    path = tmp_path / "run.npz"
    suite.save(path)
    saved = path.read_bytes()
    other_model = dc.example("cancer")
    other_model.model.layers[-1].bias.assign_add([0.1, 0])
    cases = {
        "another model": (dc.Subject(other_model.model, subject.x, subject.y), "SS", {}),
        "other data": (dc.Subject(subject.model, subject.x[1:], subject.y[1:]), "SS", {}),
        "its criterion is SS": (subject, "SV", {}),
        "its radius is 0.1, not 0.2": (subject, "SS", {"radius": 0.2}),
    }
    for message, (tested, criterion, options) in cases.items():
        with pytest.raises(dc.InputError, match=message):
            dc.generate(tested, criterion, path=path, **OPTIONS, **options)
        assert path.read_bytes() == saved


def test_a_newer_format_a_cut_off_file_and_a_strangers_file_are_refused(subject, suite, tmp_path):
    suite.save(tmp_path / "run.npz")
    arrays = dict(np.load(tmp_path / "run.npz"))
    header = json.loads(arrays["header"].tobytes()) | {"version": 3}
    np.savez(
        tmp_path / "newer.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), "uint8")}
    )
    (tmp_path / "cut.npz").write_bytes((tmp_path / "run.npz").read_bytes()[:-200])
    np.savez(tmp_path / "data.npz", x=subject.x)
    for name, message in {
        "newer": "format 3.*Upgrade",
        "cut": "damaged",
        "data": "not a DeepCover Lab suite",
    }.items():
        before = (tmp_path / f"{name}.npz").read_bytes()
        with pytest.raises(dc.InputError, match=message):
            dc.generate(subject, "SS", path=tmp_path / f"{name}.npz", **OPTIONS)
        assert (tmp_path / f"{name}.npz").read_bytes() == before


def test_a_run_killed_outright_carries_on_and_leaves_no_worker(subject, suite, tmp_path):
    script = """
        import time
        import deepcover_lab as dc
        from deepcover_lab.coverage.sweep import run
        from deepcover_lab.coverage.sweep import generating as sweep

        def wait_to_be_killed(so_far):
            if so_far.covered:
                print("ready", flush=True)
                time.sleep(600)

        sweep.MAX_UNIT, run.SHOW_EVERY_S, run.SAVE_EVERY_S = 12, 0, 0
        dc.generate(dc.example("cancer"), "SS", goal="decisive", path="run.npz", workers=2, progress=wait_to_be_killed)
    """
    (tmp_path / "no_main_guard.py").write_text(textwrap.dedent(script))
    with subprocess.Popen(
        [sys.executable, "no_main_guard.py"], cwd=tmp_path, stdout=subprocess.PIPE
    ) as script_run:
        assert script_run.stdout.readline() == b"ready\n"
        children = pool_workers(script_run.pid)
        script_run.kill()
    assert len(children) == 2
    for _ in range(300):
        if not (children := [c for c in children if c.is_running() and c.status() != psutil.STATUS_ZOMBIE]):
            break
        time.sleep(0.1)
    assert not children
    shown = []
    assert 0 < (saved := dc.load_suite(tmp_path / "run.npz").covered) < suite.covered
    assert_same(
        dc.generate(subject, "SS", goal="decisive", path=tmp_path / "run.npz", progress=shown.append), suite
    )
    assert shown[0].covered == saved


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_costs_nothing_and_says_so(subject, suite, tmp_path, temporary_folder):
    import resource

    path, limits = tmp_path / "run.npz", resource.getrlimit(resource.RLIMIT_FSIZE)
    fill_the_disk = once_started(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1])))
    try:
        with pytest.warns(UserWarning, match="could not be saved"):
            finished = dc.generate(
                subject, "SS", goal="decisive", path=path, workers=1, progress=fill_the_disk
            )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_same(finished, suite)
    assert 0 < dc.load_suite(path).covered < suite.covered and list(tmp_path.iterdir()) == [path]
    assert finished.file is None and not list(temporary_folder.iterdir())


def test_a_sweep_whose_folder_is_lost_is_saved_elsewhere(subject, suite, tmp_path, temporary_folder):
    (folder := tmp_path / "gone").mkdir()
    remove = once_started(lambda: shutil.rmtree(folder))
    with pytest.warns(UserWarning, match="so it is saved as") as warned:
        finished = dc.generate(subject, path=folder / "run.npz", workers=1, progress=remove)
    assert len(warned) == 1 and list(temporary_folder.iterdir()) == [finished.file]
    assert_same(dc.load_suite(finished.file), suite)


@pytest.mark.parametrize("refusals", [2, 7], ids=["for a moment", "for a whole save"])
def test_a_file_held_open_costs_nothing(
    subject, suite, tmp_path, temporary_folder, monkeypatch, recwarn, refusals
):
    path, left, replace = tmp_path / "run.npz", [], Path.replace

    def held_open(draft, target):
        if target == path and left:
            raise PermissionError(13, left.pop())
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", held_open)
    monkeypatch.setattr(saving, "PAUSES_S", (0,) * 5)
    monkeypatch.setattr(run, "next_time", lambda *_: 0)
    hold = once_started(lambda: left.extend(["Access is denied"] * refusals))
    assert dc.generate(subject, path=path, workers=1, progress=hold).file == path and not left
    assert_same(dc.load_suite(path), suite)
    assert sum("could not be saved" in str(warning.message) for warning in recwarn) == (refusals > 5)
    assert not list(temporary_folder.iterdir())


def test_a_second_writer_is_refused_while_a_sweep_has_the_path(subject, suite, tmp_path):
    path, refused = tmp_path / "run.npz", []

    def meanwhile():
        for write in (lambda: dc.generate(subject, path=path), lambda: suite.save(path)):
            with pytest.raises(dc.InputError, match="Another run is writing"):
                write()
        refused.append(True)

    dc.generate(subject, path=path, progress=once_started(meanwhile), cancelled=lambda: bool(refused))
    assert refused and not dc.load_suite(path).complete
    assert_same(dc.generate(subject, path=path, workers=1), suite)


def test_a_suite_copied_onto_the_path_meanwhile_is_not_overwritten(
    subject, suite, tmp_path, temporary_folder
):
    suite.save(tmp_path / "finished.npz")
    copied = []
    copy = once_started(lambda: copied.append(shutil.copy(tmp_path / "finished.npz", tmp_path / "run.npz")))
    with pytest.warns(UserWarning, match="something else has written"):
        stopped = dc.generate(
            subject, path=tmp_path / "run.npz", progress=copy, cancelled=lambda: bool(copied)
        )
    assert dc.load_suite(tmp_path / "run.npz").complete
    assert dc.load_suite(stopped.file).covered == stopped.covered > 0


def test_a_call_that_names_no_goal_keeps_the_files(subject, tmp_path):
    path, shown = tmp_path / "run.npz", []
    options = {"sample": 12, "path": path, "workers": 1}
    dc.generate(subject, goal="closest", progress=shown.append, cancelled=lambda: len(shown) > 1, **options)
    with pytest.raises(dc.InputError, match="its goal is 'closest', not 'decisive'"):
        dc.generate(subject, goal="decisive", **options)
    assert not dc.load_suite(path).complete
    assert_same(dc.generate(subject, **options), dc.generate(subject, goal="closest", sample=12))


def test_gaps_are_tried_at_a_larger_radius_and_a_stop_forgets_none(subject, tmp_path):
    near = dc.generate(subject, goal="closest", radius=0.002, sample=20, effort=0)
    further = {"fill": near, "path": tmp_path / "run.npz"} | near.settings | {"radius": 0.2}
    stopped = dc.generate(subject, cancelled=lambda: True, **further)
    assert stopped.to_frame().equals(near.to_frame()) and not dc.load_suite(stopped.file).complete
    assert stopped.remaining == len(near.not_found) > 0 == stopped.pending
    finished = dc.generate(subject, **further)
    assert finished.complete and finished.covered > near.covered
    assert_same(dc.generate(subject, fill=stopped, **stopped.settings), finished)


def test_a_dead_worker_costs_nothing_and_says_so(subject, suite):
    kill_one = once_started(lambda: pool_workers()[0].kill())
    with pytest.warns(UserWarning, match="worker was lost"):
        assert_same(dc.generate(subject, "SS", goal="decisive", workers=2, progress=kill_one), suite)
    assert not pool_workers()


def test_any_executor_gives_the_same_suite(subject, suite):
    with ThreadPoolExecutor(3) as executor:
        assert_same(dc.generate(subject, "SS", executor=executor, **OPTIONS), suite)


def test_dask_survives_a_killed_worker_and_gets_the_job_only_a_few_times(subject, suite, monkeypatch):
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        sent, submit = [], client.submit

        def counting(function, *args, **kwargs):
            sent.append(isinstance(args[1], workers.Job))
            return submit(function, *args, **kwargs)

        victim = next(iter(client.run(os.getpid).values()))
        monkeypatch.setattr(client, "submit", counting)
        kill_one = once_started(lambda: os.kill(victim, signal.SIGKILL))
        assert_same(dc.generate(subject, "SS", goal="decisive", executor=client, progress=kill_one), suite)
    assert not psutil.pid_exists(victim)
    assert len(sent) >= 18 and 2 <= sum(sent) <= 8
