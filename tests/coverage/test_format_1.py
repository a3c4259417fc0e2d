"""The files in format_1/ were written by release ea14887, from the subjects below; toy.npz earlier still."""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import oracle
import pytest
from networks import convolutional, dense

import deepcover_lab as dc
from deepcover_lab.coverage.admission import fits
from deepcover_lab.coverage.suite_file import is_suite

FILES = Path(__file__).with_name("format_1")


def picture(model=None):
    x = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 1), "uint8")
    return dc.Subject(model or convolutional(1), x, scale=1 / 64, offset=-2)


def categories():
    rng = np.random.default_rng(0)
    raw = np.c_[rng.normal(size=(100, 2)), np.eye(3)[rng.integers(0, 3, 100)]]
    return dc.Subject(dense(0, (5,), (5, 4)), ((raw - raw.mean(0)) / raw.std(0)).astype("f4"))


def stuck():
    model = dense(0, (4,), (5, 4))
    model.get_layer("h1").bias.assign_add([-50, 0, 0, 0, 0])
    return dc.Subject(model, np.random.default_rng(0).normal(size=(60, 4)).astype("f4"), fixed=[3])


@cache
def subject_of(name):
    own = {"picture": picture, "categories": categories, "stuck": stuck, "toy": lambda: dc.example("toy")}
    return own[name]() if name in own else dc.example("cancer") if name == "table" else subject_of("table")


@pytest.mark.parametrize("name", ["toy", "picture", "table", "unfinished", "measured", "stuck", "categories"])
def test_a_file_opens_whole_and_survives_being_saved_again(name, tmp_path):
    with np.load(FILES / f"{name}.npz") as arrays:
        header, saved, inputs = json.loads(arrays["header"].tobytes()), arrays["witnesses"], arrays["inputs"]
        reasons = [header["texts"][number] for number in arrays["not_found"][:, 2]]
    dc.load_suite(FILES / f"{name}.npz").save(tmp_path / "again.npz")
    for path in (FILES / f"{name}.npz", tmp_path / "again.npz"):
        suite = dc.load_suite(path)
        assert header["version"] == 1 and len(suite.not_found) == len(reasons)
        assert name == "toy" or [gap.reason for gap in suite.not_found] == reasons
        assert np.array_equal([(w.x1, w.x2) for w in suite.witnesses], inputs[saved["inputs"]])
        for field in ("decisive", "adversarial", "distance", "labels", "truth"):
            assert np.array_equal([getattr(w, field) for w in suite.witnesses], saved[field])
        assert all(w.older_rule and w.influence is None for w in suite.witnesses)
        assert fits(path, subject_of(name)) and suite.replay(subject_of(name).model).holds.all()


@pytest.mark.parametrize("name", ["picture", "table", "unfinished", "stuck"])
def test_a_sweep_resumes_with_its_own_goal_and_gets_the_present_flags(name, tmp_path):
    subject, path = subject_of(name), shutil.copy(FILES / f"{name}.npz", tmp_path)
    old = dc.load_suite(path)
    new = dc.generate(subject, old.criterion, sample=old.options["sample"], path=path)
    assert (
        new.complete
        and old.complete == (name != "unfinished")
        and new.settings == old.settings | {"effort": 1}
    )
    kept = {(w.condition, w.decision): w.x2 for w in new.witnesses}
    assert all(np.array_equal(kept[w.condition, w.decision], w.x2) for w in old.witnesses)
    assert name != "stuck" or new.uncoverable  # its gaps have met no proof yet, so they are tried again
    assert not any(w.older_rule for w in dc.load_suite(path).witnesses)
    oracle.check(subject.model, new.witnesses, lambda x: x * subject.scale + subject.offset)


def test_the_model_tells_which_pairs_were_chosen_and_how_many_there_are():
    alone, with_model = (dc.load_suite(FILES / "measured.npz", s) for s in (None, subject_of("table")))
    first = alone.totals[0]
    assert len(alone.chosen(*first[:2])) < len(with_model.chosen(*first[:2])) == first.pairs
    alone, with_model = (dc.load_suite(FILES / "table.npz", s) for s in (None, subject_of("table")))
    assert alone.coverage_interval is None and "sample only" in alone.coverage_note
    assert with_model.all_pairs == dc.measure(subject_of("table")).total


def test_a_tables_changed_labels_are_not_handed_out_for_training():
    table, digits = (dc.load_suite(FILES / f"{name}.npz") for name in ("table", "picture"))
    assert table.adversarial_share == 1 and table.summary["error_inputs"] == 0
    assert len(table.training_data()[1]) == len({w.x1.tobytes() for w in table.witnesses})
    assert len(digits.training_data()[1]) == len(digits.inputs)


def test_rows_that_cannot_exist_are_left_out_and_searched_anew(tmp_path):
    subject, path = subject_of("categories"), shutil.copy(FILES / "categories.npz", tmp_path)
    real = {row.tobytes() for row in subject.x[:, 2:]}
    assert any(w.x2[2:].tobytes() not in real for w in dc.load_suite(path).witnesses)
    with pytest.warns(UserWarning, match="not legal"):
        resumed = dc.generate(subject, path=path)
    assert resumed.complete and {w.x2[2:].tobytes() in real for w in resumed.witnesses} == {True}


def test_a_file_is_not_taken_for_another_models_or_other_datas(tmp_path):
    model, mine = convolutional(1), subject_of("picture")
    model.get_layer("out").bias.assign_add([1e-5, 0, 0])
    fewer = dc.Subject(mine.model, mine.x[:-1], scale=1 / 64, offset=-2)
    path = shutil.copy(FILES / "picture.npz", tmp_path)
    for message, other in {"another model": picture(model), "other data": fewer}.items():
        with pytest.raises(dc.InputError, match=message):
            dc.generate(other, dc.SS(omega=0.1), sample=8, path=path)
    assert Path(path).read_bytes() == (FILES / "picture.npz").read_bytes()
    table = subject_of("table")
    retrained = dc.Subject(dense(0, (30,), [table.layer(n).size for n in table.layers[:2]], 2), table.x)
    assert not fits(path, fewer) and not fits(path, table) and not fits(FILES / "table.npz", retrained)
    np.savez(tmp_path / "data.npz", x=mine.x)
    assert is_suite(FILES / "picture.npz")
    assert not any(
        is_suite(path) or fits(path, mine) for path in (tmp_path, tmp_path / "data.npz", __file__, "no")
    )
