"""Every proof is held against all the inputs of a small grid, or many of a continuous range, as Keras runs them."""

import itertools
import math

import keras
import networks
import numpy as np
import oracle
import pytest
from keras import layers

import deepcover_lab as dc
from deepcover_lab.proofs import setting
from deepcover_lab.proofs.prover import Proven

CRITERIA = [
    dc.SS(),
    dc.SS(omega=0.5),
    dc.SV(),
    dc.SV(g=dc.Boundary()),
    dc.VS(),
    dc.VS(g=dc.Absolute(0.4)),
    dc.VV(),
    dc.DS(),
    dc.DV(),
    dc.DV(g=dc.Absolute(0.3), h=dc.Linf(0.3)),
]


def chain(shape, *stack):
    return keras.Sequential([keras.Input(shape), *stack, layers.Dense(2, name="out")])


def dense():
    return chain((2,), layers.Dense(4, "relu", name="a"), layers.Dense(3, "relu", name="b"))


def leaky_and_capped():
    first = layers.Dense(4), layers.PReLU(name="a")  # its random leaks have either sign
    return chain((2,), *first, layers.Dense(3), layers.ReLU(max_value=0.4, negative_slope=1.5, name="b"))


def pooled():
    first = (
        layers.Conv1D(1, 2, padding="same", activation="relu", name="a"),
        layers.MaxPooling1D(3, 1, "same"),
    )
    second = layers.Conv1D(1, 2, activation="relu", name="b"), layers.AveragePooling1D(2, 1), layers.Flatten()
    return chain((4, 1), *first, *second)


def residual():
    x = keras.Input((3,))
    first = layers.ReLU(name="a")(layers.BatchNormalization()(layers.Dense(3)(x)))
    joined = layers.ReLU(name="c")(
        layers.Add()([first, layers.Dense(3)(layers.Dense(3, "relu", name="b")(first))])
    )
    return keras.Model(x, layers.Dense(2, name="out")(layers.Concatenate()([joined, x])))


class World:
    """A model, some of the points as its data, and each layer's u at every point."""

    def __init__(self, model, points, top, seed, radius):
        rng, shape = np.random.default_rng(seed), model.inputs[0].shape[1:]
        data, scale, offset = (
            points[rng.choice(len(points), 5)],
            (-1) ** seed * 3 / top,
            -((-1) ** seed) * 1.5,
        )
        self.subject = dc.Subject(
            model,
            data.reshape(-1, *shape),
            scale=scale,
            offset=offset,
            value_range=(0, top),
            head="regression",
        )
        self.u = {
            name: u.astype(float) for name, (u, _) in oracle.run(model, points * scale + offset).items()
        }
        self.ranges = oracle.ranges_on(model, data * scale + offset)
        near = np.abs(points[:, None] - data).max(axis=2) <= radius * top
        self.scopes = {"everywhere": np.ones((1, 1), bool), "near the data": near @ near.T}
        self.near, self.radius = near.any(axis=1), radius

    def changes(self, g, layer, neurons):
        """(points, points): do all these neurons change so, from the first point to the second?"""
        a, b = self.u[layer][:, None, neurons], self.u[layer][None, :, neurons]
        if g is None:
            return oracle.flipped(a, b).all(axis=2)
        if isinstance(g, dc.Ratio):
            changed = (a != b) & ((abs(a) >= g.s * abs(b)) | (abs(b) >= g.s * abs(a)))
        elif isinstance(g, dc.Absolute):
            changed = abs(a - b) >= g.d
        else:
            changed = (b < self.ranges[layer][0][neurons]) | (b > self.ranges[layer][1][neurons])
        return (changed & ~oracle.flipped(a, b)).all(axis=2)

    def covering(self, criterion, condition, decision):
        name, options, u = criterion.name, criterion.options, self.u[condition.layer]
        g1, g2 = (
            options.get(key, options.get("g")) if kind == "V" else None
            for key, kind in zip(("g1", "g2"), name)
        )
        allowed = (
            max(len(condition.neurons), math.floor(options["omega"] * u.shape[1])) if name[0] == "S" else 0
        )
        holds = oracle.flipped(u[:, None], u[None]).sum(axis=2) <= allowed
        if name[0] != "D":
            holds &= self.changes(g1, condition.layer, list(condition.neurons))
        elif criterion.h:
            holds &= np.abs(u[:, None] - u[None]).max(axis=2) <= criterion.h.d
        return holds & self.changes(g2, decision.layer, list(decision.neurons))

    def check_pairs(self, prover, criterion, rng, count):
        """The proofs of some pairs, and how many pairs that nothing covers near the data had none."""
        proofs, missed = [], 0
        for source, target in rng.choice(self.subject.adjacent, count).tolist():
            condition, decision = (
                dc.Feature(
                    n, tuple(sorted(set(rng.choice(self.u[n].shape[1], 1 + (rng.random() < 0.2)).tolist())))
                )
                for n in (source, target)
            )
            found, covering = (
                prover.pair(criterion, condition, decision),
                self.covering(criterion, condition, decision),
            )
            if isinstance(found, Proven):
                assert not (covering & self.scopes[found.proof.scope]).any(), (
                    criterion,
                    condition,
                    decision,
                    found,
                )
                assert found.proof.reason(criterion, self.radius)
                proofs.append(found.proof)
            else:
                missed += not (covering & self.scopes["near the data"]).any()
        return proofs, missed

    def check_stuck_neurons(self, prover):
        proofs, starts = [], self.subject.profile.starts
        for layer, u in starts.u.items():
            for neuron in np.flatnonzero(np.ptp((u >= 0) * 1, axis=0) == 0).tolist():
                if isinstance(found := prover.stuck(layer, neuron, starts), Proven):
                    proof, values = found.proof, self.u[layer][:, neuron]
                    values = values if proof.scope == "everywhere" else values[self.near]
                    never_positive = proof.claim == "never positive"
                    assert (
                        values.max() <= proof.bound < 0 if never_positive else values.min() >= proof.bound > 0
                    )
                    proofs.append(proof)
        return proofs


def grid(inputs, top):
    return np.array([*itertools.product(range(top + 1), repeat=inputs)])


@pytest.fixture(params=["splitting", "MILP"])
def method(request, monkeypatch):
    monkeypatch.setattr(setting, "FEW_INPUTS", 8 if request.param == "splitting" else 0)
    return request.param


@pytest.mark.parametrize(
    "make, top, radius", [(dense, 11, 0.2), (leaky_and_capped, 11, 0.2), (pooled, 3, 0.4), (residual, 5, 0.2)]
)
def test_no_two_inputs_of_a_grid_cover_a_proven_pair(make, top, radius, method, prover_of):
    proofs, missed, model = [], 0, make()
    for seed in range(2 if method == "splitting" else 1):
        world = World(
            networks.randomised(model, seed), grid(model.inputs[0].shape[1], top), top, seed, radius
        )
        prover, rng = prover_of(world.subject, radius), np.random.default_rng(seed)
        proofs += world.check_stuck_neurons(prover)
        for criterion in CRITERIA:
            proven, left = world.check_pairs(prover, criterion, rng, 4 if method == "splitting" else 2)
            proofs, missed = proofs + proven, missed + left
    assert {proof.scope for proof in proofs} == {"everywhere", "near the data"}
    assert method in {proof.method for proof in proofs}
    assert method == "MILP" or missed < len(proofs) / 3  # by default a MILP gets only small cases


def test_dense_sampling_breaks_no_proof_on_continuous_inputs(method, prover_of):
    points = (grid(2, 24) / 24).astype("float32")
    points[1:-1] = np.clip(points[1:-1] + networks.normal(0, len(points) - 2, (2,)) / 50, 0, 1)
    world = World(networks.randomised(dense(), 3), points, 1, 3, 0.15)
    prover, rng = prover_of(world.subject, 0.15), np.random.default_rng(0)
    proofs = [proof for criterion in CRITERIA for proof in world.check_pairs(prover, criterion, rng, 3)[0]]
    assert method in {proof.method for proof in proofs + world.check_stuck_neurons(prover)}


def ascend(weights, neuron, side, low, high, rng):
    """The highest `side * u` that a long climb reaches, from one random point of each box."""
    x, best = rng.uniform(low, high), -np.inf
    for step in range(300):
        v, slopes = x, np.eye(x.shape[1])
        for kernel, bias in zip(weights[::2], weights[1::2]):
            u, leaning = v @ kernel + bias, slopes @ kernel
            v, slopes = np.maximum(u, 0), leaning * (u > 0)[:, None]
        best = max(best, (side * u[:, neuron]).max())
        x = np.clip(x + 0.3 * 0.98**step * (high - low) * np.sign(side * leaning[..., neuron]), low, high)
    return best


@pytest.mark.parametrize("inputs, wanted", [(4, "splitting"), (10, "MILP")])
def test_long_gradient_searches_pass_no_proven_bound(inputs, wanted, prover_of):
    rng, model, methods = np.random.default_rng(0), networks.dense(0, (inputs,), (8, 8), 12), set()
    x = rng.uniform(-1, 1, (12, inputs)).astype("float32")
    subject = dc.Subject(model, x, value_range=(-1, 1))
    prover, starts, boxes = prover_of(subject), subject.profile.starts, x.repeat(8, axis=0)
    for depth, (layer, u) in enumerate(starts.u.items(), 1):
        for neuron in np.flatnonzero(np.ptp((u >= 0) * 1, axis=0) == 0).tolist():
            if isinstance(found := prover.stuck(layer, neuron, starts), Proven):
                side, reach = -np.sign(u[0, neuron]), 2 if found.proof.scope == "everywhere" else 0.2
                low, high = np.clip([boxes - reach, boxes + reach], -1, 1)
                highest = ascend(model.get_weights()[: 2 * depth], neuron, side, low, high, rng)
                assert highest <= side * found.proof.bound < 0
                methods.add(found.proof.method)
    assert wanted in methods
