"""With one layer damaged, how often does the trace of two versions name it? It counts, and times nothing.

python benchmarks/versions.py DATA MODEL [MODEL ...]    (Sequential models that take MNIST / 255)

A trial damages one layer's kernel, and takes a digit whose label that changes; if there is none, it draws
again. In "rounded" trials every weight is also rounded to half precision, so the versions part at once.
"""

import sys
from pathlib import Path

import numpy as np
from common import keras, print_table

import deepcover_lab as dc

TRIALS, DIGITS = 100, 500


def disturb(kernel, random):
    kernel.flat[random.choice(kernel.size, 5, replace=False)] += random.normal(0, 10 * kernel.std(), 5)


def cut_a_neuron(kernel, random):
    kernel[..., random.integers(kernel.shape[-1])] = 0


def prune(kernel, random):
    kernel[np.abs(kernel) < np.quantile(np.abs(kernel), random.uniform(0.3, 0.7))] = 0


def quantise(kernel, random):
    step = np.abs(kernel).max() / random.choice([1, 3, 7])
    kernel[...] = np.rint(kernel / step) * step


DAMAGES = (disturb, cut_a_neuron, prune, quantise)


def count_named(path, x):
    """Keras itself finds the changed labels. The trace is told nothing but the digit and the new model."""
    old = dc.Subject(path, x, scale=1 / 255)
    weights, new = old.model.get_weights(), keras.models.clone_model(old.model)
    kernels = dict(zip(old.layers, [n for n, w in enumerate(weights) if w.ndim > 1], strict=True))
    digits = (x / 255).reshape(-1, *old.model.inputs[0].shape[1:]).astype("float32")

    def labels(given):
        new.set_weights(given)
        return new.predict_on_batch(digits).argmax(axis=1)

    def half(given):
        return [w.astype("float16").astype("float32") for w in given]

    before, random = labels(weights), np.random.default_rng(0)
    is_steady = labels(half(weights)) == before
    named, trials = {"named": 0, "named, rounded": 0}, 0
    while trials < TRIALS:
        layer, damaged = str(random.choice(old.layers)), [w.copy() for w in weights]
        DAMAGES[trials % len(DAMAGES)](damaged[kernels[layer]], random)
        versions = dict(zip(named, (damaged, half(damaged))))
        changed = np.flatnonzero(np.all([labels(w) != before for w in versions.values()], axis=0) & is_steady)
        if len(changed):
            trials, number = trials + 1, random.choice(changed)
            for kind, version in versions.items():
                new.set_weights(version)
                named[kind] += dc.trace(old, number, other=new).restoring == (layer,)
    return {"model": Path(path).stem, "trials": trials} | named


if __name__ == "__main__":
    data, *paths = sys.argv[1:]
    x = np.load(data)["x"][:DIGITS]
    print_table("Trials in which the damaged layer alone is named", [count_named(path, x) for path in paths])
