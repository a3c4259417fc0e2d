"""Public convolutional and smooth models: coverage of sampled pairs, and where the time goes.

python benchmarks/convolutions.py REFERENCE_FOLDER [--parts coverage lenet passes]
"""

import argparse
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from baseline import paper_seconds
from common import print_table, random_pairs, replay_independently, timed

import deepcover_lab as dc
from deepcover_lab.models.keras.model import KerasModel
from deepcover_lab.models.keras.running import KerasPass

MEAN, DEVIATION = np.array([125.307, 122.95, 113.865]), np.array([62.9932, 62.0887, 66.7048])
LP_LIMIT_S = 15
MNIST, CIFAR = "mnist_test.npz", "cifar10_test_first1000.npz"
MODELS = {  # file: data, scale, offset, omega, pairs from each two layers
    "mnist_lenet5.h5": (MNIST, 1 / 255, 0, 0, 200),
    "mnist_convnet_keras3.keras": (MNIST, 1 / 255, 0, 0, 60),
    "mnist_marabou_sigmoid_mlp.h5": (MNIST, 1 / 255, 0, 0, 200),
    "cifar10_lenet.h5": (CIFAR, 1 / DEVIATION, -MEAN / DEVIATION, 0.005, 200),
    "cifar10_resnet8.h5": (CIFAR, 1, 0, 0.005, 50),
}


@cache
def subject(folder, file):
    data, scale, offset, *_ = MODELS[file]
    return dc.Subject(folder / "models/public" / file, folder / "data" / data, scale=scale, offset=offset)


def coverage(folder):
    rows = []
    for file, (*_, omega, sample) in MODELS.items():
        suite, seconds = timed(
            dc.generate, subject(folder, file), dc.SS(omega), sample=sample, workers=1, progress=False
        )
        replay_independently(subject(folder, file), suite.witnesses)
        layers = ", ".join(f"{share:.0%}" for share in suite.by_layer().coverage)
        rows.append(
            {
                "model": Path(file).stem,
                "omega": omega,
                "pairs": suite.total,
                "covered": f"{suite.covered / suite.total:.1%}",
                "decisive": f"{suite.decisive_share:.0%}",
                "by layer": layers,
                "ms a pair": round(1000 * seconds / suite.total),
            }
        )
    print_table("SS on sampled pairs", rows)


def lenet(folder):
    model = subject(folder, "mnist_lenet5.h5")
    ours = np.median([timed(dc.cover, model, "SS", *pair)[1] for pair in random_pairs(model, 60)])
    seconds = paper_seconds(model, pairs=12, max_lps=1, time_limit=LP_LIMIT_S)
    textbook, cut_short = np.median(seconds), np.count_nonzero(seconds >= LP_LIMIT_S)
    print(
        f"\nLeNet-5, at the median: cover {ours:.3f} s, one textbook LP {textbook:.1f} s: {textbook / ours:.0f}x. "
        f"{cut_short} of {len(seconds)} LPs were stopped at {LP_LIMIT_S} s."
    )


def share_in_passes(search):
    """Of a second run, so that compiling is left out: the seconds, and their share in the model's passes."""
    spent = []

    def stopwatch(function):
        def wrapped(*args, **kwargs):
            result, seconds = timed(function, *args, **kwargs)
            spent.append(seconds)
            return result

        return wrapped

    search()
    with (
        patch.multiple(KerasModel, run=stopwatch(KerasModel.run), forward=stopwatch(KerasModel.forward)),
        patch.object(KerasPass, "pull", stopwatch(KerasPass.pull)),
    ):
        suite, seconds = timed(search)
    return suite, seconds, sum(spent) / seconds


def passes(folder):
    model = subject(folder, "cifar10_resnet8.h5")
    suite, seconds, share = share_in_passes(
        lambda: dc.generate(model, dc.SS(0.005), goal="closest", sample=32, method="gradient", progress=False)
    )
    print(
        f"\nResNet-8: {1000 * seconds / suite.total:.0f} ms a pair once compiled, {share:.0%} in the model's passes"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (coverage, lenet, passes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.folder)
