import keras
import networks
import numpy as np
import oracle
import pytest
from keras import layers

import deepcover_lab as dc
from deepcover_lab.proofs.bounds import Bounds, intervals
from deepcover_lab.proofs.budget import Budget
from deepcover_lab.proofs.cone import cone_of


def strided(seed):
    stack = [
        keras.Input((7, 7, 2)),
        layers.ZeroPadding2D(2),
        layers.Conv2D(4, 2, 2, groups=2),
        layers.PReLU(name="c1"),
        layers.MaxPooling2D(3, 2, "same"),
        layers.Dense(3, "relu6", name="d"),
        layers.Flatten(),
        layers.Dense(2, name="out"),
    ]
    return networks.randomised(keras.Sequential(stack), seed)


@pytest.fixture(scope="module", params=[networks.convolutional, networks.residual, strided])
def sampled(request):
    """A network, a box, and what Keras computes at its corners and within it."""
    model, rng = request.param(0), np.random.default_rng(0)
    shape = model.inputs[0].shape[1:]
    middle = 4 * networks.normal(0, 1, shape).reshape(1, -1)
    x = middle + np.clip(rng.normal(0, 0.6, (200, middle.size)), -0.3, 0.3)
    network = dc.Subject(model, x.reshape(-1, *shape), scale=1).network
    return network, (middle - 0.3, middle + 0.3), x, {n: u for n, (u, _) in oracle.run(model, x).items()}


def test_a_cone_computes_its_neurons_from_their_receptive_field_alone(sampled):
    network, _, x, u = sampled
    for name in network.layers:
        neurons = np.unique([0, u[name].shape[1] // 2])
        cone = cone_of(network, {name: neurons})
        computed = cone.network.run(x[:, cone.inputs], [name])[name][:, cone.places(name, neurons)]
        assert computed == pytest.approx(u[name][:, neurons], abs=1e-4)
    assert len(cone_of(network, {next(iter(network.layers)): np.array([0])}).inputs) <= 18


def test_bounds_hold_every_value_and_lines_are_tighter_than_intervals(sampled):
    network, box, _, u = sampled
    for name in network.layers:
        cone = cone_of(network, {name: np.arange(u[name].shape[1])})
        ends = tuple(end[:, cone.inputs].astype(float) for end in box)
        loose, bounds = intervals(cone, ends, Budget(1e12)), Bounds(cone, ends, Budget(1e12))
        bounds.tighten(cone.network.layers[name].u, np.ones(loose[0].shape, bool))
        low, high = bounds.u(name)
        assert (low - 1e-4 <= u[name]).all() and (u[name] <= high + 1e-4).all()
        assert (loose[0] <= low + 1e-9).all() and (high <= loose[1] + 1e-9).all()
    assert (high - low).sum() < 0.95 * (loose[1] - loose[0]).sum()
