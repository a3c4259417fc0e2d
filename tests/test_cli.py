import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import keras
import nbformat
import numpy as np
import pandas as pd
import pytest
from networks import dense, normal, randomised

import deepcover_lab as dc
from deepcover_lab.cli import as_flag, commands, gates, main
from deepcover_lab.coverage.sweep import generating as sweep
from deepcover_lab.errors import Option

FILES = Path(dc.__file__).parent / "examples" / "files"
CANCER = ["--example", "cancer"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


@pytest.fixture
def digits():
    with np.load(FILES / "digits.npz") as data:
        np.save("x.npy", data["x"][:200])
        np.save("y.npy", data["y"][:200] + 1)
    return [FILES / "mnist.keras", "x.npy", "--labels", "y.npy"]


def test_measure_gives_the_librarys_figures_as_json(run):
    np.save("train.npy", dc.training_data("cancer")[0])
    code, out, _ = run("measure", *CANCER, "-c", "sv", "--g", "ratio:3", "--reference", "train.npy", "--json")
    result, suite = json.loads(out), dc.measure(dc.example("cancer"), dc.SV(dc.Ratio(3)))
    assert (code, result["covered"], result["decisive_share"]) == (0, suite.covered, suite.decisive_share)
    assert 0 < result["neighbours"][-1]["multisection"] <= 1


def test_columns_picks_a_tables_inputs_by_name(run):
    cancer = dc.example("cancer")
    pd.DataFrame(cancer.x, columns=cancer.columns).iloc[:, ::-1].to_csv("reversed.csv", index=False)
    columns = ",".join(cancer.columns)
    code, out, _ = run("measure", FILES / "cancer.keras", "reversed.csv", "--columns", columns, "--json")
    assert (code, json.loads(out)["covered"]) == (0, dc.measure(cancer).covered)


def test_fail_under_is_a_percentage(run):
    share = 100 * dc.measure(dc.example("cancer")).coverage
    assert run("measure", *CANCER, "--fail-under", share)[0] == 0
    code, out, err = run("measure", *CANCER, "--fail-under", f"{share + 0.01}%")
    assert code == 1 and "below --fail-under" in err
    assert f"{share:.2f}%" in out and "decisive" in out and "top-m" in out


def test_any_figure_can_gate_a_job_and_every_broken_limit_is_named(run):
    run("generate", *CANCER, "--sample", 10, "--goal", "adversarial", "-o", "run.npz")
    figures = json.loads(run("report", "run.npz", "--json")[1])
    exact = [f"--{way}={name}={figures[name]}" for name in gates.OF_A_SUITE for way in ("min", "max")]
    assert run("report", "run.npz", *exact)[0] == 0
    code, _, err = run("report", "run.npz", "--min", "accuracy=100%", "--max", "adversarial-inputs=0")
    assert code == 1 and "below --min accuracy=100%" in err and "above --max adversarial-inputs=0" in err
    assert run("check", "run.npz", *CANCER, *(f"--min={name}=0" for name in gates.OF_A_REPLAY))[0] == 0
    assert "0 for any model" in run("check", "run.npz", *CANCER, "--max", "still_adversarial=0")[2]


def test_a_limit_that_cannot_apply_is_refused(run):
    regressor = dense(0, (4,), outputs=1)
    regressor.save("regressor.keras")
    np.save("x.npy", normal(0, 40, (4,)))
    dc.measure(dc.Subject(regressor, "x.npy")).save("values.npz")
    dc.generate(dc.example("toy"), path="stopped.npz", cancelled=lambda: True)
    for message, *arguments in [
        ("has no adversarial_share", "measure", *CANCER, "--max", "adversarial_share=5%"),
        ("has no not_found", "report", "values.npz", "--max", "not_found=0"),
        ("unfinished", "report", "stopped.npz", "--max", "not_found=0"),
        ("a regressor", "check", "values.npz", "regressor.keras", "--max", "mislabelled=0"),
        ("a regressor", "generate", "regressor.keras", "x.npy", "--max", "error_inputs=0"),
        ("has no accuracy", "generate", "regressor.keras", "x.npy", "--min", "accuracy=1%"),
    ]:
        code, out, err = run(*arguments)
        assert (code, out) == (2, "") and message in err
    assert run("check", "values.npz", "regressor.keras", "--fail-under", 100)[0] == 0


def test_a_samples_coverage_is_printed_and_gated_as_an_estimate(run):
    code, out, err = run("measure", "--example", "mnist", "--sample", 200, "--fail-under", 25)
    assert code == 1 and "estimate for all" in out and "interval" in out and "estimated at" in err


def test_check_fails_when_a_right_label_is_lost_unless_the_user_sets_a_limit(run):
    run("generate", *CANCER, "--sample", 10, "-o", "run.npz")
    model = dc.example("cancer").model
    model.layers[-1].set_weights([weights[..., ::-1] for weights in model.layers[-1].get_weights()])
    model.save("swapped.keras")
    code, out, err = run("check", "run.npz", "swapped.keras", "--fail-under", 10, "--json")
    assert code == 1 and "regressed is 20" in err and "share is" not in err
    assert {(row["before"], row["after"]) for row in json.loads(out)["changes"]} <= {
        ("benign", "malignant"),
        ("malignant", "benign"),
    }
    assert run("check", "run.npz", "swapped.keras", "--max", "relabelled=20")[0] == 0
    dc.measure(dc.Subject(model, dc.example("cancer").x)).save("swapped.npz")
    assert "other=dc.example('cancer').model)" in run("check", "swapped.npz", *CANCER)[1]


def test_more_effort_settles_the_pairs_of_a_dead_neuron(run):
    model = dense(0, (4,), (3, 3))
    model.get_layer("h1").bias.assign_add([-50, 0, 0])
    model.save("dead.keras")
    np.save("x.npy", normal(0, 60, (4,)))
    command = ["generate", "dead.keras", "x.npy", "--goal", "closest", "--layers", "h1,h2", "-o", "run.npz"]
    before = json.loads(run(*command, "--effort", 0, "--json")[1])
    code, out, _ = run(*command, "--effort", 1, "--min", "uncoverable=3")
    assert code == 0 == before["uncoverable"] and "uncoverable: h1[0] is never positive" in out
    code, out, _ = run("report", "run.npz", "--json", "--min", "settled=100%", "--max", "open=9")
    after = json.loads(out)
    assert after["settled"] == (before["covered"] + after["uncoverable"]) / 9 > after["coverage"]
    assert code == (after["open"] > 0) and sum(gap["pairs"] for gap in after["gaps"]) == 9 - after["covered"]


def test_mutate_gives_the_librarys_score_beside_the_plain_one(run):
    run("generate", *CANCER, "--sample", 10, "--goal", "sensitive", "-o", "run.npz")
    score = dc.mutation_score(dc.example("cancer"), dc.load_suite("run.npz"), 40, 1)
    command = ["mutate", "run.npz", *CANCER, "--mutants", 40, "--seed", 1]
    code, out, _ = run(*command, "--json", "--min", f"score={score.score}")
    assert code == 0 and json.loads(out).items() >= score.summary.items() and score.survivors
    code, out, _ = run(*command, "--fail-under", 100)
    assert code == 1 and f"{score.plain:.2%}" in out and repr(score.survivors[0]) in out
    code, out, _ = run("report", *command[1:], "--json")
    assert code == 0 and json.loads(out)["mutation"].items() >= score.summary.items()
    assert f"<b>{score.score:.2%}</b>of 40 injected faults" in Path("run.html").read_text(encoding="utf-8")
    assert "Give a MODEL" in run("report", "run.npz", "--mutants", 40)[2]


def test_a_one_hot_group_reaches_the_search_and_what_cannot_move_is_named(run):
    dense(0, (4,)).save("model.keras")
    table = pd.DataFrame(np.c_[normal(0, 60, (2,)), np.eye(3)[np.arange(60) % 3, :2]], columns=[*"abcd"])
    table.to_csv("table.csv", index=False)
    command = ["generate", "model.keras", "table.csv", "--categories", "c,d", "--sample", 8]
    assert "'c', 'd' could not move" in run(*command)[1]
    assert run(*command, "--radius", 1, "-o", "run.npz")[0] == 0
    assert {tuple(row) for row in dc.load_suite("run.npz").inputs[:, 2:]} == {(0, 0), (1, 0), (0, 1)}
    assert "'e'" in run(*command, "--categories", "a,e")[2]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_stops_the_sweep_and_is_no_success(run):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        code, out, err = run("generate", "--example", "mnist", "--sample", 200, "-o", "run.npz")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (code, out) == (2, "") and "could not be saved" in err and "Stopped" in err


def test_a_suite_that_was_saved_elsewhere_is_no_success(run, monkeypatch, tmp_path):
    os.mkdir("gone")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    record = sweep.Run.record
    monkeypatch.setattr(sweep.Run, "record", lambda *a: (shutil.rmtree("gone", True), record(*a)))
    code, out, err = run("generate", *CANCER, "--sample", 5, "-o", "gone/run.npz", "--json")
    file = json.loads(out)["file"]
    assert code == 2 and file in err and dc.load_suite(file).complete


def test_output_fits_a_pipe_in_windows_code_page():
    dc.measure(dc.Subject(dense(0, (4,)), normal(0, 40, (4,)), name="模型")).save("run.npz")
    code = "import sys, deepcover_lab.cli as c; sys.exit(c.main(['report', 'run.npz']))"
    out = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert b"h1 -> h2" in out and rb"\u6a21" in out


def test_the_advice_in_a_refusal_works_as_typed(run, digits):
    assert "--first-label 1" in run("measure", *digits)[2]
    code, out, err = run("measure", *digits, "--first-label", 1)
    assert (code, out) == (2, "") and "--scale 1/127.5 and --offset -1: accuracy" in err
    code, out, _ = run("measure", *digits, "--first-label", 1, "--scale", "1/255", "--sample", 5, "--json")
    assert code == 0 and json.loads(out)["accuracy"] > 0.9


def test_the_advice_for_a_model_with_two_inputs_works_as_typed(run):
    image, size = keras.Input((16, 16), name="image"), keras.Input((2,), name="size")
    joined = keras.layers.Concatenate()([keras.layers.Flatten()(image), size])
    model = randomised(keras.Model([image, size], dense(0, (258,))(joined)), 0)
    model.save("old.keras")
    np.savez(
        "x.npz",
        image=np.random.default_rng(0).integers(0, 256, (40, 16, 16), "uint8"),
        size=normal(0, 40, (2,)),
    )
    advice = shlex.split(run("generate", "old.keras", "x.npz")[2].splitlines()[1].partition(": no labels")[0])
    assert run("generate", "old.keras", "x.npz", *advice, "--sample", 3, "-o", "run.npz")[0] == 0

    last = model.layers[-1].layers[-1]
    last.set_weights([-weights for weights in last.get_weights()])
    model.save("new.keras")
    out = run("check", "run.npz", "new.keras")[1]
    subject = dc.Subject("old.keras", "x.npz", scale={"image": 1 / 255})
    traced = eval(out.splitlines()[-1], {"dc": dc, "subject": subject})
    assert traced.restoring == (last.name,) and "adversarial " not in out


def test_messages_get_flags_and_keep_file_names():
    error = dc.InputError("No runs/top_k=3.npz; use ", Option("top_k"), " or ", Option("scale", [1, 2]), ".")
    assert str(error) == "No runs/top_k=3.npz; use top_k= or scale=[1, 2]."
    assert error.worded(as_flag) == "No runs/top_k=3.npz; use --top-k or --scale 1,2."


def test_ranges_and_fixed_columns_reach_the_search(run):
    files, limits = [FILES / "moons.keras", FILES / "moons.npz"], ["--range", "0=-9:9", "--fixed", "1"]
    assert run("generate", *files, *limits, "--sample", 5, "-o", "run.npz")[0] == 0
    suite = dc.load_suite("run.npz")
    assert suite.metadata.low[0] == -9 and {w.x1[1] == w.x2[1] for w in suite.witnesses} == {True}


def test_an_interrupted_sweep_is_saved_and_resumes(run, monkeypatch):
    record = sweep.Run.record

    def record_then_interrupt(*arguments):
        record(*arguments)
        raise KeyboardInterrupt

    command = ["generate", *CANCER, "--sample", 10, "--json"]
    with monkeypatch.context() as patch:
        patch.setattr(sweep.Run, "record", record_then_interrupt)
        code, out, err = run(*command)
    assert code == 130 and "--out interrupted-1.npz" in err
    assert dc.load_suite("interrupted-1.npz").pending == json.loads(out)["pending"] > 0
    assert run(*command, "--out", "interrupted-1.npz")[0] == 0
    assert dc.load_suite("interrupted-1.npz").complete
    assert "not an earlier result" in run("measure", *CANCER, "--out", "interrupted-1.npz")[2]


def test_check_fails_on_a_changed_model(run):
    run("generate", *CANCER, "--sample", 10, "-o", "run.npz")
    assert run("check", "run.npz", *CANCER, "--fail-under", 100)[0] == 0
    model = dc.example("cancer").model
    model.get_layer("hidden1").bias.assign_add(1.0)
    model.save("changed.keras")
    code, out, _ = run("check", "run.npz", "changed.keras", "--fail-under", 100, "--json")
    assert code == 1 and json.loads(out)["share"] < 0.5
    assert "run generate on it" in run("check", "run.npz", "changed.keras")[1]


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["generate", "--help"], {"keras", "bokeh", "pandas"}),
        (["report", "run.npz", "--images", "out"], {"keras"}),
    ],
)
def test_light_commands_load_nothing_heavy(arguments, absent):
    dc.measure(dc.example("cancer")).save("run.npz")
    code = "import sys, deepcover_lab.cli as c; assert c.main(sys.argv[1:]) == 0; print(*sys.modules)"
    assert not absent & set(
        subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split()
    )
    assert Path("run.html").exists() == Path("out/index.csv").exists() == ("report" in arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["measure"], "or --example"),
        (["measure", "no.keras", "no.npz"], "no.keras"),
        (["measure", *CANCER, "--scale", "2"], "Leave out --scale"),
        (["measure", *CANCER, "--scale", "1/0"], "not a number"),
        (["measure", *CANCER, "-c", "DS", "--omega", "0.1"], "DS has no --omega"),
        (["measure", *CANCER, "-c", "SV", "--g", "print(1)"], "not one of ratio:S"),
        (["measure", *CANCER, "-c", "SV", "--g", "boundary"], "pass --reference,"),
        (["generate", *CANCER, "--goal", "closet"], "Did you mean 'closest'"),
        (["generate", *CANCER, "--out", "nowhere/run.npz"], "cannot be saved"),
        (["generate", *CANCER, "--out", "~nobody-here/run.npz"], "cannot be saved"),
        (["measure", *CANCER, "--out", "~nobody-here/run.npz"], "cannot be saved"),
        (["measure", "~nobody-here/m.keras", "x.npy"], "There is no file"),
        (["measure", *CANCER, "--fail-under", "0.99"], "Write 99%"),
        (["generate", *CANCER, "--fail-under", "101"], "from 0 to 100"),
        (["generate", *CANCER, "--max", "adversarial_share=40"], "0.4 or 40%"),
        (["generate", *CANCER, "--max", "not_found=4%"], "is a count"),
        (["generate", *CANCER, "--min", "hold=1"], "The figures are coverage"),
        (["check", "run.npz"], "Give the MODEL"),
        (["report", __file__], "not a DeepCover Lab suite"),
    ],
)
def test_a_mistake_exits_with_2_and_names_its_cause(run, arguments, message):
    code, out, err = run(*arguments)
    assert (code, out) == (2, "") and message in err


def test_the_version_is_printed(run):
    code, out, _ = run("--version")
    assert code == 0 and out.startswith("deepcover-lab 0.")


def test_open_writes_a_notebook_in_which_names_are_text(run, monkeypatch):
    launched, name = [], 'it\'s\n%time $(a) "b".keras'
    monkeypatch.setattr(commands, "launch", lambda folder, notebook, **_: launched.append(folder / notebook))
    shutil.copy(FILES / "moons.keras", name)
    for classes in ("a'),b", "a'),b", "c,d"):
        assert run("--dir", "mine", "open", name, FILES / "moons.npz", "--class-names", classes)[0] == 0
    assert launched[0] == launched[1] != launched[2] and launched[0] == Path("mine/it-s-time-a-b.ipynb")
    variables = {}
    exec(nbformat.read(launched[0], 4).cells[1].source.removesuffix("dc.lab(subject)"), variables)
    assert variables["subject"].class_names == ("a')", "b")
