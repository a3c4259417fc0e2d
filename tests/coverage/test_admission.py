"""No witness counts on trust."""

import warnings
from dataclasses import replace

import keras
import numpy as np
import oracle
import pytest
from keras import layers
from networks import dense, normal, randomised

import deepcover_lab as dc

X = normal(0, 80, (5,))
SETTINGS = {"mean": 0.0, "variance": 1.0, "scale": 1.0, "shift": 0.0, "epsilon": 1e-3, "slope": 0.1}


def model_with(seed, mean, variance, scale, shift, epsilon, slope):
    stack = [
        keras.Input((5,)),
        layers.Normalization(mean=[mean] * 5, variance=[variance] * 5, name="standard"),
        layers.Rescaling([scale] * 5, name="scaled"),
        layers.Lambda(lambda x: x + shift, name="shifted"),
        layers.Dense(5, name="d1"),
        layers.BatchNormalization(epsilon=epsilon, name="normal"),
        layers.LeakyReLU(slope, name="h1"),
        layers.Dense(4, "relu", name="h2"),
        layers.Dense(3, name="out"),
    ]
    return randomised(keras.Sequential(stack), seed)


@pytest.fixture(scope="module")
def made():
    return dc.generate(dc.Subject(model_with(0, **SETTINGS), X), "SS", layers=["h1", "h2"], goal="closest")


@pytest.mark.parametrize("change", [*SETTINGS, 0, 1, 2, 3])
def test_no_stale_witness_counts_after_any_one_change(made, change, tmp_path):
    rng = np.random.default_rng(list(str(change).encode()))
    changed = {change: SETTINGS[change] + rng.uniform(0.01, 0.8)} if change in SETTINGS else {}
    model = model_with(0, **SETTINGS | changed)
    if not changed:
        variable = model.trainable_weights[rng.integers(6)]
        values = variable.numpy()
        values.flat[rng.integers(values.size)] += 10 ** rng.uniform(-2, 0)
        variable.assign(values)
    subject = dc.Subject(model, X)
    # As if the digest had missed the change, so that the replay alone must catch it.
    disguised = replace(made, metadata=replace(made.metadata, fingerprint=subject.fingerprint))
    disguised.save(path := tmp_path / "run.npz")
    stopped = made.settings | {"cancelled": lambda: True}
    with pytest.raises(dc.InputError, match="another model"):
        made.confirmed_on(subject)
    for take in (
        lambda: dc.load_suite(path, subject),
        lambda: dc.generate(subject, fill=disguised, **stopped),
        lambda: dc.generate(subject, path=path, **stopped),
    ):
        with warnings.catch_warnings(action="ignore"):
            try:
                witnesses = take().witnesses
            except dc.InputError as error:
                assert "another model" in str(error)
                continue
        oracle.check(model, witnesses)


def test_an_edited_witness_is_left_out_and_its_pair_is_searched_again(tmp_path):
    subject = dc.Subject(dense(0, (5,)), X)
    suite = dc.generate(subject, goal="closest", radius=0.05)
    far = next(w for w in dc.generate(subject, goal="adversarial", radius=0.5).witnesses if w.distance > 0.1)
    others = [w for w in suite.witnesses if (w.condition, w.decision) != (far.condition, far.decision)]
    same_twice, boastful = (
        replace(others[0], x2=others[0].x1),
        replace(others[1], decisive=not others[1].decisive),
    )
    edited = [same_twice, boastful, replace(far, distance=0.01), *others[2:]]
    gaps = [gap for gap in suite.not_found if (gap.condition, gap.decision) != (far.condition, far.decision)]
    replace(suite, witnesses=edited, not_found=gaps).save(path := tmp_path / "run.npz")
    with pytest.warns(UserWarning, match="1 that no longer hold and 1 that are not legal"):
        loaded = dc.load_suite(path, subject)
    assert loaded.pending == 2 and loaded.witnesses[0].decisive == others[1].decisive
    with pytest.warns(UserWarning, match="left out"):
        resumed = dc.generate(subject, radius=0.05, path=path)
    assert resumed.complete and resumed.distances.max() <= 0.05
    oracle.check(subject.model, resumed.witnesses)


def test_a_rebuilt_model_takes_over_the_suite_under_its_own_names(tmp_path):
    def rebuilt():
        stack = [keras.Input((5,)), layers.Dense(5, "relu"), layers.Dense(4, "relu"), layers.Dense(2)]
        return dc.Subject(randomised(keras.Sequential(stack), 0), X)

    first, second, path = rebuilt(), rebuilt(), tmp_path / "run.npz"
    made = dc.generate(first, goal="closest", radius=0.02, path=path)
    resumed = dc.generate(second, radius=0.02, path=path, cancelled=lambda: True)
    assert first.layers != second.layers and made.not_found and resumed.complete
    assert {r.decision.layer for r in resumed.outcomes} == set(second.layers[1:])
    assert np.array_equal(resumed.inputs, made.inputs)
