"""Other people's models, from the folder of reference files."""

import numpy as np
import oracle
import pytest

import deepcover_lab as dc

CIFAR_MEAN, CIFAR_DEVIATION = np.array([125.307, 122.95, 113.865]), np.array([62.9932, 62.0887, 66.7048])
MNIST = "mnist_test.npz", {"scale": 1 / 255}
CIFAR = "cifar10_test_first1000.npz"
PUBLIC = {  # file: data, options, accuracy, omega
    "mnist_tecs1_mlp.h5": (*MNIST, 97.46, 0),
    "mnist_lenet5.h5": (*MNIST, 98.97, 0),
    "mnist_convnet_keras3.keras": (*MNIST, 99.18, 0),
    "mnist_marabou_sigmoid_mlp.h5": (*MNIST, 95.41, 0),
    "cifar10_lenet.h5": (
        CIFAR,
        {"scale": 1 / CIFAR_DEVIATION, "offset": -CIFAR_MEAN / CIFAR_DEVIATION},
        74.6,
        0.005,
    ),
    "cifar10_resnet8.h5": (CIFAR, {"scale": 1}, 88.1, 0.005),
    "har_dense_reshape.h5": ("har_sample.csv", {"first_label": 1}, 95.33, 0),
}


@pytest.fixture(scope="module", params=["n1", "n10"])
def paper(request, shared):
    return dc.Subject(
        shared / f"models/paper/{request.param}.keras", shared / "data/mnist_test.npz", scale=1 / 255
    )


def check_as_png_files(subject, witnesses):
    oracle.check(subject.model, witnesses, lambda images: np.array([*map(oracle.through_png, images)]) / 255)
    assert all(w.labels[0] == subject.y[w.start] and w.distance <= 0.1 for w in witnesses)


@pytest.mark.parametrize("name", ["SS", "SV", "VS", "VV"])
def test_cover_finds_random_pairs_that_survive_a_png_round_trip(paper, name):
    rng = np.random.default_rng(0)
    layers = [paper.adjacent[number % len(paper.adjacent)] for number in range(25)]
    found = [
        dc.cover(paper, name, *((layer, rng.integers(paper.layer(layer).size)) for layer in two))
        for two in layers
    ]
    assert all(found) and sum(witness.decisive for witness in found) >= (24 if name == "SS" else 20)
    check_as_png_files(paper, found)


def test_a_whole_sweep_beats_the_papers_table(paper):
    suite = dc.generate(paper, "SS", workers=1)
    assert suite.total == {"n1": 3490, "n10": 23602}[paper.name] and suite.coverage >= 0.999
    check_as_png_files(paper, suite.witnesses[::10])


def test_goals_reach_their_shares(paper):
    assert dc.generate(paper, "SS", goal="adversarial", sample=60, workers=1).adversarial_share >= 0.9
    assert dc.generate(paper, "SS", goal="decisive", sample=200, workers=1).decisive_share >= 0.99


@pytest.mark.parametrize("file", PUBLIC)
def test_public_models_open_with_their_accuracy_and_yield_witnesses(shared, file):
    data, options, accuracy, omega = PUBLIC[file]
    subject = dc.Subject(shared / "models/public" / file, shared / "data" / data, **options)
    assert 100 * subject.accuracy == pytest.approx(accuracy, abs=0.005)
    suite = dc.generate(subject, dc.SS(omega), layers=subject.layers[:3], sample=8, workers=1)
    assert suite.coverage > 0.5  # LeNet-5 has dead channels
    oracle.check(subject.model, suite.witnesses, lambda x: x * subject.scale + subject.offset)


def test_strict_pairs_of_a_first_convolution_are_covered_or_proven_dead(shared):
    lenet = dc.Subject(shared / "models/public/mnist_lenet5.h5", shared / "data" / MNIST[0], **MNIST[1])
    suite = dc.generate(lenet, "SS", layers=lenet.layers[:2], sample=40, workers=1)
    assert suite.settled > 0.9 and all(gap.stuck for gap in suite.not_found)
    suite = dc.generate(lenet, "SS", fill=suite, workers=1, **suite.settings | {"effort": 20})
    assert suite.settled == 1 and all("is never positive" in gap.reason for gap in suite.uncoverable)
    check_as_png_files(lenet, suite.witnesses)


def test_moving_x1_frees_a_first_convolution_whose_blank_patches_lie_on_zero(shared):
    path, data = shared / "models/public/mnist_convnet_keras3.keras", np.load(shared / "data" / MNIST[0])
    convnet = dc.Subject(path, data["x"][:2000], data["y"][:2000], **MNIST[1])
    suite = dc.generate(convnet, "SS", layers=convnet.layers[:2], sample=40, effort=0, workers=1)
    assert suite.covered >= 36 and sum(w.decisive and w.moved for w in suite.witnesses) >= 15
    check_as_png_files(convnet, suite.witnesses)


def test_the_public_regressor_yields_witnesses(shared):
    subject = dc.Subject(shared / "models/public/omlt_relu_regressor.keras", np.linspace(-2, 2, 101))
    oracle.check(subject.model, dc.generate(subject, dc.SV(dc.Absolute(0.001))).witnesses)
