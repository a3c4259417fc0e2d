"""Figures mean what they say, and labels are true."""

import keras
import numpy as np
import pytest
from networks import convolutional, dense, normal

import deepcover_lab as dc
from deepcover_lab.coverage.estimate import estimate
from deepcover_lab.coverage.metadata import Total

X = normal(0, 150, (4,))


@pytest.fixture(scope="module")
def model():
    return dense(3, (4,), (9, 8))


@pytest.fixture(scope="module")
def classes(model):
    return np.array(model(X)).argmax(axis=1)


@pytest.fixture(scope="module")
def digits():
    x = np.random.default_rng(0).integers(0, 256, (200, 8, 8), "uint8")
    subject = dc.Subject(dense(0, (8, 8), (8, 6)), x, scale=1 / 64, offset=-2)
    return dc.generate(subject, goal="adversarial", sample=15)


def test_a_sample_estimates_the_coverage_of_all_pairs():
    subject = dc.example("mnist")
    exact, sampled = dc.measure(subject), dc.measure(subject, sample=200)
    low, high = sampled.coverage_interval
    assert low < exact.coverage < high < sampled.covered / sampled.total and low < sampled.coverage < high
    assert (
        sampled.all_pairs == exact.total
        and "estimate" in repr(sampled)
        and "estimate" in sampled.coverage_note
    )
    assert (exact.coverage_interval, exact.coverage_note) == (None, "")
    assert dc.measure(subject, sample=10**20).summary == exact.summary


@pytest.mark.parametrize("shares", [(0.02, 0.9, 0.5), (0.5, 0.5, 0.5), (0.99, 1, 0.8), (0, 0.01, 0)])
def test_the_interval_holds_the_truth_95_times_in_100(shares):
    rng, sizes, drawn = np.random.default_rng(0), np.array([5000, 120, 40]), [50, 50, 40]
    covered = (sizes * shares).astype(int)
    totals = [Total("a", "b", n, 1, int(size)) for n, size in zip(drawn, sizes)]
    found = [estimate(rng.hypergeometric(covered, sizes - covered, drawn), totals) for _ in range(400)]
    truth = covered.sum() / sizes.sum()
    assert np.mean([low <= truth <= high for _, low, high in found]) >= 0.94
    assert np.mean([share for share, _, _ in found]) == pytest.approx(truth, abs=0.01)
    assert max(high - low for _, low, high in found) < 0.3


def test_a_changed_label_on_a_table_is_no_error_and_is_not_trained_on(model, classes):
    suite = dc.generate(dc.Subject(model, X, classes), goal="adversarial", sample=15)
    x, y = suite.training_data()
    assert suite.adversarial_inputs > 0 == suite.summary["error_inputs"]
    assert len(x) == len(suite.inputs) - suite.adversarial_inputs
    assert np.array_equal(y, np.array(model(x)).argmax(axis=1))
    counts = suite.replay(model).summary
    assert [counts[name] for name in ("mislabelled", "were_adversarial", "still_adversarial")] == [0, 0, 0]


def test_an_oracle_gives_every_input_its_label_also_after_loading(model, tmp_path):
    def rule(x):
        return np.array(model(x + np.float32(0.15))).argmax(axis=1)

    dc.generate(dc.Subject(model, X, rule(X), oracle=rule), goal="adversarial", path=tmp_path / "run.npz")
    suite = dc.load_suite(tmp_path / "run.npz")
    x, y = suite.training_data()
    assert len(x) == len(suite.inputs) and np.array_equal(y, rule(x))
    wrong = np.array(model(x)).argmax(axis=1) != y
    assert wrong.any() and np.array_equal(
        suite.replay(model).mislabelled, wrong[suite.input_numbers].any(axis=1)
    )


@pytest.mark.parametrize(
    ("given", "options"),
    [
        (lambda c: np.eye(3)[c], {}),
        (lambda c: c + 1, {"first_label": 1}),
        (lambda c: np.array(["ant", "bee", "cat"])[c], {}),
    ],
    ids=["one-hot", "from 1", "names"],
)
def test_labels_come_back_as_they_were_given(model, classes, given, options, tmp_path):
    subject = dc.Subject(model, X, given(classes), **options)
    dc.measure(subject).save(tmp_path / "run.npz")
    suite = dc.load_suite(tmp_path / "run.npz")
    x, y = suite.training_data()
    assert np.array_equal(y, given(np.array(model(x)).argmax(axis=1)))
    frame, first = suite.replay(model).to_frame(), classes[[w.start for w in suite.witnesses]]
    assert frame.label1.tolist() == frame.new_label1.tolist() == list(first + options.get("first_label", 0))
    assert frame.class1.tolist() == [subject.class_names[number] for number in first]


def with_last_layer(model, change):
    twin = keras.models.clone_model(model)
    twin.set_weights([*model.get_weights()[:-2], *map(change, model.get_weights()[-2:])])
    return twin


def test_a_model_that_always_gives_one_class_is_not_still_adversarial(digits):
    same = digits.replay(digits.subject.model)
    assert same.summary["still_adversarial"] == same.summary["were_adversarial"] > 0
    assert same.changes().empty and not same.regressed.any()
    constant = digits.replay(with_last_layer(digits.subject.model, np.zeros_like))
    assert constant.summary["still_adversarial"] == 0 < constant.summary["regressed"]


def test_a_replay_lists_each_input_whose_label_changed(digits):
    other = with_last_layer(digits.subject.model, lambda weights: weights[..., ::-1])
    changes = digits.replay(other).changes()
    before, after = (
        np.array(m(digits.inputs / 64 - 2)).argmax(axis=1) for m in (digits.subject.model, other)
    )
    assert sorted(changes.index) == np.flatnonzero(before != after).tolist() != []
    assert changes.after.tolist() == [str(label) for label in after[changes.index]]
    assert changes.regressed.tolist() == (changes.before == changes.truth).tolist()


def test_a_suite_names_the_columns_that_could_not_move(model, tmp_path):
    x = np.c_[X[:, :3], X[:, 3] > 0].astype("f4")
    subject = dc.Subject(model, x, columns=["age", "height", "weight", "smoker"], fixed=["age"])
    near = dc.generate(subject, sample=8, path=tmp_path / "run.npz")
    assert near.immovable == dc.load_suite(near.file).immovable == ("age", "smoker")
    assert "Columns 'age', 'smoker' could not move." in near.notes
    assert (
        dc.generate(subject, sample=8, radius=1).immovable == ("age",) and not dc.measure(subject).immovable
    )


def test_a_suite_holds_on_its_model_with_the_channels_first():
    model, first = convolutional(1), {"data_format": "channels_first"}
    stack = [
        keras.layers.Permute((3, 1, 2)),
        keras.layers.Conv2D(3, 3, activation="relu", **first),
        keras.layers.MaxPooling2D(**first),
        keras.layers.Conv2D(4, 2, activation="relu", **first),
        keras.layers.Flatten(**first),
        keras.layers.Dense(3, "softmax"),
    ]
    converted = keras.Sequential([keras.Input((8, 8, 1)), *stack])
    converted.set_weights(model.get_weights())
    x = normal(0, 30, (8, 8, 1))
    suite = dc.measure(dc.Subject(model, x), dc.SV(dc.Boundary(), omega=1), sample=40, reference=x[:3])
    replay = suite.replay(converted)
    assert len(suite.grouped()) == 2 and replay.holds.all() and not replay.relabelled.any()
    chosen = {pair for total in replay.suite.totals for pair in replay.suite.chosen(*total[:2])}
    assert {(w.condition, w.decision) for w in replay.suite.witnesses} <= chosen
