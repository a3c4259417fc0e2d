"""How many pairs are settled, covered or proven uncoverable, under strict SS and the default settings.

python benchmarks/proofs.py SHARED [--parts random acasxu images] [--effort 1]

SHARED is the folder of reference models and data.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from common import keras, print_table, replay_independently, timed

import deepcover_lab as dc

OPTIONS = {"workers": 1, "progress": False}


def random_network(seed):
    """Two inputs, two or three hidden layers of four to eight, and a dozen starts."""
    rng = np.random.default_rng(seed)
    hidden = [keras.layers.Dense(int(width), "relu") for width in rng.integers(4, 9, 2 + seed % 2)]
    model = keras.Sequential([keras.Input((2,)), *hidden, keras.layers.Dense(3)])
    for weights in model.weights:
        weights.assign(rng.normal(0, 1 if weights.ndim > 1 else 0.5, weights.shape))
    return dc.Subject(model, rng.uniform(-1, 1, (12, 2)).astype("float32"), value_range=(-1, 1))


def row(name, target, subjects, effort, sample=None):
    runs = [
        timed(dc.generate, subject, "SS", sample=sample, effort=effort, **OPTIONS) for subject in subjects
    ]
    suites, total = [suite for suite, _ in runs], sum(suite.total for suite, _ in runs)
    for suite in suites:
        replay_independently(suite.subject, suite.witnesses) if suite.witnesses else None
    proven, left = (
        [r for suite in suites for r in getattr(suite, kind)] for kind in ("uncoverable", "not_found")
    )
    covered, stuck = sum(suite.covered for suite in suites), sum(bool(result.stuck) for result in left)
    return {
        "model": name,
        "pairs": total,
        "covered": f"{covered / total:.1%}",
        "uncoverable": f"{len(proven) / total:.1%}",
        "settled": f"{(covered + len(proven)) / total:.1%}",
        "target": f"{target}%",
        "open, with a stuck neuron": f"{len(left)}, {stuck}",
        "methods": ", ".join(
            f"{n} {method}" for method, n in Counter(r.method for r in proven).most_common()
        ),
        "seconds": f"{sum(seconds for _, seconds in runs):.1f}",
    }


def digits(shared, path):
    return dc.Subject(shared / "models" / path, shared / "data/mnist_test.npz", scale=1 / 255)


def settled(shared, parts, effort):
    if "random" in parts:
        yield row("20 random networks", 90, map(random_network, range(20)), effort)
    for path in sorted(shared.glob("models/acasxu/*.keras")) if "acasxu" in parts else ():
        yield row(path.stem, 92, [dc.Subject(path, shared / "data/acasxu_uniform.npz")], effort, 100)
    if "images" in parts:
        yield row("LeNet-5", 96, [digits(shared, "public/mnist_lenet5.h5")], effort, 100)
        yield row("Keras 3 convnet", 93, [digits(shared, "public/mnist_convnet_keras3.keras")], effort, 100)


if __name__ == "__main__":
    every = ["random", "acasxu", "images"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--parts", nargs="+", choices=every, default=every)
    parser.add_argument("--effort", type=float, default=1)
    given = parser.parse_args()
    print_table("Settled pairs", list(settled(given.shared, given.parts, given.effort)))
