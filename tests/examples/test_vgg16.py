"""Nothing here downloads: a narrow VGG16 in the published layout stands in for the real one."""

import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import softmax

from deepcover_lab.errors import InputError
from deepcover_lab.examples import vgg16

CONVOLUTIONS = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
POOLS = (4, 9, 16, 23, 30)


@pytest.fixture
def extra(missing):
    for name in ("huggingface_hub", "safetensors", "skimage"):
        try:
            __import__(name)
        except ImportError:
            missing('needs pip install ".[vgg16]"')


def narrow_weights(rng):
    shapes = {f"features.{n}": (6, 6 if n else 3, 3, 3) for n in CONVOLUTIONS}
    shapes |= {"pre_logits.fc1": (8, 6, 2, 2), "pre_logits.fc2": (8, 8, 1, 1), "head.fc": (5, 8)}
    weights = {}
    for key, shape in shapes.items():
        weights[f"{key}.weight"] = rng.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape).astype(np.float32)
        weights[f"{key}.bias"] = rng.normal(0, 0.05, shape[0]).astype(np.float32)
    return weights


def channels_first_forward(weights, x):
    """One (channel, row, column) image through the network, in PyTorch's conventions."""

    def convolve(key, x, padding):
        kernel = weights[f"{key}.weight"]
        padded = np.pad(x, ((0, 0), (padding, padding), (padding, padding)))
        windows = sliding_window_view(padded, kernel.shape[2:], axis=(1, 2))
        u = np.einsum("irchw,oihw->orc", windows, kernel) + weights[f"{key}.bias"][:, None, None]
        return np.maximum(u, 0)

    for n in range(31):
        if n in CONVOLUTIONS:
            x = convolve(f"features.{n}", x, 1)
        elif n in POOLS:
            x = x.reshape(len(x), -1, 2, x.shape[2] // 2, 2).max(axis=(2, 4))
    x = convolve("pre_logits.fc2", convolve("pre_logits.fc1", x, 0), 0)
    return softmax(weights["head.fc.weight"] @ x.ravel() + weights["head.fc.bias"])


def test_converted_weights_compute_what_the_published_layout_does(extra, tmp_path):
    from safetensors.numpy import save_file

    rng = np.random.default_rng(0)
    weights, x = narrow_weights(rng), rng.normal(size=(2, 64, 64, 3)).astype(np.float32)
    save_file(weights, tmp_path / "narrow.safetensors")
    model = vgg16.build(tmp_path / "narrow.safetensors", side=64)
    expected = [channels_first_forward(weights, image.transpose(2, 0, 1)) for image in x]
    assert not np.allclose(*expected, rtol=1e-2), "the input must reach the output"
    np.testing.assert_allclose(model(x), expected, rtol=1e-4)
    names = [layer.name for layer in model.layers]
    assert names[:3] == ["block1_conv1", "block1_conv2", "block1_pool"]
    assert names[-6:] == ["block5_conv3", "block5_pool", "flatten", "fc1", "fc2", "predictions"]


def test_photographs_are_distinct_8_bit_images(extra):
    x = vgg16.photographs()
    assert (x.shape, x.dtype) == ((21, 224, 224, 3), np.uint8)
    assert len({image.tobytes() for image in x}) == 21


def test_a_missing_package_is_reported_with_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(InputError, match=r'pip install "\.\[vgg16\]"'):
        vgg16.arguments()
