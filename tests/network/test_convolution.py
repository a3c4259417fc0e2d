import numpy as np
import pytest

from deepcover_lab.network import ops
from deepcover_lab.network.window import Window


def matrix_of(window, kernel):
    """(outputs, inputs), by plain loops."""
    matrix = np.zeros((len(window.taps), kernel.shape[2], window.positions + 1, kernel.shape[1]))
    for output, taps in enumerate(window.taps):
        for position, weights in zip(taps, kernel):
            matrix[output, :, position] += weights.T
    return matrix[:, :, :-1].reshape(len(window.taps) * kernel.shape[2], -1)


@pytest.mark.parametrize("seed", range(24))
def test_a_convolution_and_its_pull_back_are_one_matrix_however_they_are_tiled(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(ops, "CACHE_VALUES", rng.choice([1, 2**11, 2**20]))
    monkeypatch.setattr(ops, "MANY_PRODUCTS", 0)
    shape, size, strides = (rng.integers(*ends, 1 + seed % 2) for ends in ((6, 13), (1, 5), (1, 3)))
    window = Window.sliding(shape, size, strides, rng.choice(["same", "valid", "causal"]))
    kernel = rng.normal(size=(np.prod(size), *rng.integers(1, 7, 2)))
    op, matrix = ops.Convolution(window, kernel, rng.normal(size=kernel.shape[2])), matrix_of(window, kernel)
    x, weights = (rng.normal(size=(5, width)) for width in matrix.shape[::-1])
    np.testing.assert_allclose(op.apply([x], None), x @ matrix.T + np.tile(op.bias, len(window.taps)))
    for gradient in weights, weights * (rng.random(weights.shape) < 0.01), 0 * weights:
        np.testing.assert_allclose(op.pull(gradient, None)[0], gradient @ matrix, atol=1e-12)
