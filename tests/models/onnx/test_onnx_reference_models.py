import numpy as np
import onnx
import pytest
from onnx_oracle import Oracle

import deepcover_lab as dc

MEAN = np.array([0.485, 0.456, 0.406])[:, None, None]
# The data, the subject's options, and the accuracy that the files are known to have.
CASES = {
    "acasxu_1_1": ("acasxu_uniform", {"head": "lowest"}, None),
    "acasxu_2_7": ("acasxu_uniform", {"head": "lowest"}, None),
    "taxinet": (None, {"head": "regression"}, None),
    "cifar_base": ("cifar10_test_first1000", {"scale": 1 / 255 / 0.225, "offset": -MEAN / 0.225}, 0.611),
    "mnist_cnn": ("mnist_test", {"scale": 1 / 255}, 0.978),
    "mnist_2x10": ("mnist_test", {"scale": 1 / 255}, 0.922),
    "mnist_sigmoid": ("mnist_test", {"scale": 1 / 255}, 0.840),
}


def data(shared, name):
    if name is None:
        return np.random.default_rng(0).random((200, 8, 16, 1), np.float32), None
    with np.load(shared / "data" / f"{name}.npz") as arrays:
        x, y = arrays["x"][:1000], arrays["y"][:1000] if "y" in arrays else None
    return np.moveaxis(x, -1, 1) if "cifar" in name else x, y


@pytest.mark.parametrize("name", CASES)
def test_a_published_file_has_its_accuracy_and_gives_true_witnesses(shared, name):
    source, options, accuracy = CASES[name]
    path = shared / "models" / "onnx" / f"{name}.onnx"
    subject = dc.Subject(path, *data(shared, source), **options)
    assert subject.accuracy == accuracy
    assert (subject.profile.lp_obstacle(subject.layers[-1]) is None) == ("sigmoid" not in name)
    suite = dc.generate(subject, dc.SS(0.01), sample=2, workers=1)

    def prepare(x):
        return x * options.get("scale", 1) + options.get("offset", 0)

    Oracle(onnx.load(path), prepare, lowest="acas" in name).check(suite.witnesses)


def test_acas_xu_is_the_same_from_onnx_as_from_keras(shared):
    x, _ = data(shared, "acasxu_uniform")
    one = dc.Subject(shared / "models" / "onnx" / "acasxu_1_1.onnx", x, head="lowest")
    other = dc.Subject(shared / "models" / "acasxu" / "acasxu_1_1.keras", x)
    assert (one.predictions == other.predictions).all()
    totals = [[subject.wiring(*two).total for two in subject.adjacent] for subject in (one, other)]
    assert totals[0] == totals[1] == [2500] * 5 + [250]
    suites = [dc.generate(subject, dc.SS(), sample=8, workers=1) for subject in (one, other)]
    assert abs(len(suites[0].witnesses) - len(suites[1].witnesses)) <= 2 < len(suites[0].witnesses)
