import keras
import networks
import numpy as np
import oracle
import pytest
from keras import layers

import deepcover_lab as dc
from deepcover_lab.network.patch import patch_around
from deepcover_lab.search import local


def pooled():
    first = layers.Conv2D(12, 3, padding="same", activation="relu", name="a")
    stack = [first, layers.MaxPooling2D(), layers.Conv2D(4, 3, strides=2, activation="relu", name="b")]
    return keras.Sequential([keras.Input((30, 30, 1)), *stack, layers.Flatten(), layers.Dense(3, name="out")])


def skipping():
    x = keras.Input((30, 30, 1))
    first = layers.Conv2D(10, 3, padding="same", activation="relu6")(x)
    inner = layers.PReLU(name="a")(
        layers.BatchNormalization()(layers.DepthwiseConv2D(3, padding="same")(first))
    )
    joined = layers.ReLU(name="b")(layers.AveragePooling2D(2)(layers.Add()([first, layers.Dense(10)(inner)])))
    return keras.Model(x, layers.Dense(3, name="out")(layers.GlobalAveragePooling2D()(joined)))


@pytest.fixture(scope="module", params=[pooled, skipping])
def subject(request):
    pixels = np.random.default_rng(0).integers(0, 256, (60, 30, 30, 1), "uint8")
    return dc.Subject(networks.randomised(request.param(), 0), pixels, scale=1 / 128, offset=-1)


def test_a_patch_computes_what_the_whole_network_does_and_holds_all_that_moves(subject):
    rng, x = np.random.default_rng(0), subject.runner.scaling(subject.x[:2])
    for decision in [0, subject.layer("b").size - 1, *rng.integers(subject.layer("b").size, size=6)]:
        patch = patch_around(subject.network, "a", "b", np.array([decision]))
        moved = x.copy()
        moved[:, patch.inputs[patch.movable]] += rng.normal(size=patch.movable.sum())
        before, whole = (subject.network.run(given, "ab") for given in (x, moved))
        small = patch.network.run(moved[:, patch.inputs], "ab")
        for name, neurons in patch.neurons.items():
            np.testing.assert_allclose(small[name], whole[name][:, neurons], atol=1e-4)
        np.testing.assert_allclose(
            *(np.delete(u["a"], patch.neurons["a"], axis=1) for u in (before, whole)), atol=1e-6
        )
        assert decision in patch.neurons["b"] and len(patch.inputs) < x.shape[1] / 3


def test_causes_found_on_patches_hold_on_the_model(subject):
    suite = dc.generate(subject, goal="decisive", layers=["a", "b"], sample=4, progress=False, workers=1)
    assert any(witness.decisive for witness in suite.witnesses)
    assert max(np.count_nonzero(w.x2 != subject.x[w.start]) for w in suite.witnesses if w.decisive) <= 100
    oracle.check(subject.model, suite.witnesses, lambda x: x / 128 - 1)


def test_patches_of_one_form_compute_one_function_and_most_places_share_it(subject):
    rng, by_form = np.random.default_rng(0), {}
    for decision in rng.integers(subject.layer("b").size, size=40):
        patch = patch_around(subject.network, "a", "b", np.array([decision]))
        by_form.setdefault(patch.form, []).append(patch)
    for first, *others in by_form.values():
        x = rng.normal(size=(2, len(first.inputs)))
        for other in others:
            np.testing.assert_equal(other.network.run(x, "ab"), first.network.run(x, "ab"))
    has_own_leaks = any(isinstance(layer, layers.PReLU) for layer in subject.model.layers)
    assert has_own_leaks or max(map(len, by_form.values())) > 10


@pytest.mark.parametrize("criterion", [dc.SS(0.002), dc.SV(dc.Boundary(), omega=0.002)])
def test_attempts_at_many_places_run_as_one_batch_and_hold_at_each(criterion, monkeypatch):
    pixels, places = np.random.default_rng(0).integers(0, 256, (60, 30, 30, 1), "uint8"), []
    subject, cropped = (
        dc.Subject(networks.randomised(pooled(), 0), pixels, scale=1 / 128, offset=-1),
        local._cropped,
    )
    monkeypatch.setattr(local, "_cropped", lambda *a: places.append(len(set(a[-1][:, 0]))) or cropped(*a))
    suite = dc.generate(subject, criterion, layers=["a", "b"], sample=30, progress=False, workers=1)
    assert suite.covered > 15 and (max(places) == 1 if criterion.needs_reference else max(places) > 5)
    oracle.check(
        subject.model,
        suite.witnesses,
        lambda x: x / 128 - 1,
        oracle.ranges_on(subject.model, pixels / 128 - 1),
    )
