"""How many small faults do 200 inputs catch? Sensitive witnesses against plain inputs and stronger rivals.

python benchmarks/faults.py SHARED_FOLDER [--models n1 lenet5 har] [--mutants 400]

The mutants, the margins, FGSM and the inputs made with no pair use Keras and NumPy alone. A mutant counts as
caught if some input that the model labels rightly gets another label.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import keras, print_table, replay_independently
from scipy.stats import gmean

import deepcover_lab as dc

INPUTS, RADIUS, BATCH = 200, 0.1, 200
KINDS = ("five weights disturbed", "a neuron cut", "two neurons swapped", "a sign flipped")


class Net:
    """A copy of the model to put faults in. Inputs are in the data's units."""

    def __init__(self, subject):
        import jax

        self.subject, self.scale = subject, subject.scale
        self.copy = keras.models.clone_model(subject.model)
        self.copy.set_weights(subject.model.get_weights())
        last = self.copy.layers[-1]
        if getattr(last, "activation", None) is keras.activations.softmax:
            last.activation = keras.activations.linear
        self.weights = [np.array(variable) for variable in self.copy.trainable_variables]
        self.kernels = [n for n, weights in enumerate(self.weights) if weights.ndim > 1]
        fixed = [variable.value for variable in self.copy.non_trainable_variables]

        def logits(weights, x):
            given = (x * self.scale).reshape(-1, *self.copy.inputs[0].shape[1:])
            return self.copy.stateless_call(weights, fixed, given)[0]

        def margins(x, labels):
            scores, is_label = logits(self.weights, x), jax.nn.one_hot(labels, subject.head.classes) > 0
            return (scores * is_label).sum(axis=1) - jax.numpy.where(is_label, -np.inf, scores).max(axis=1)

        def loss(x, labels):
            scores = logits(self.weights, x)
            return keras.losses.sparse_categorical_crossentropy(labels, scores, from_logits=True).sum()

        self._logits, self.margins, self.loss_slopes = (
            jax.jit(logits),
            jax.jit(margins),
            jax.jit(jax.grad(loss)),
        )
        self.margin_slopes = jax.jit(jax.grad(lambda x, labels: margins(x, labels).sum()))

    def labels(self, x, weights=None):
        return np.asarray(self._logits(weights or self.weights, np.float32(x))).argmax(axis=1)


def mutants(net, count, rng):
    """Each kind in turn, in a layer drawn at random. A neuron is cut or swapped in a hidden layer."""
    for number in range(count):
        kind, weights = KINDS[number % 4], list(net.weights)
        place = rng.choice(net.kernels[:-1] if "neuron" in kind else net.kernels)
        kernel, bias = weights[place], weights[place + 1] = weights[place].copy(), weights[place + 1].copy()
        one, other = rng.choice(len(bias), 2, replace=False)
        if kind == KINDS[0]:
            kernel.flat[rng.choice(kernel.size, 5, replace=False)] += rng.normal(0, kernel.std(), 5)
        elif kind == KINDS[1]:
            kernel[..., one] = bias[one] = 0
        elif kind == KINDS[2]:
            kernel[..., [one, other]], bias[[one, other]] = kernel[..., [other, one]], bias[[other, one]]
        else:
            kernel.flat[rng.integers(kernel.size)] *= -1
        yield kind, weights


def sensitive_witnesses(subject, rng):
    sample = -(-3 * INPUTS // len(subject.adjacent))
    suite = dc.generate(subject, goal="sensitive", sample=sample, progress=False)
    replay_independently(subject, suite.witnesses)
    distinct = list({w.x2.tobytes(): w for w in suite.witnesses if w.sensitive}.values())
    chosen = [distinct[number] for number in rng.permutation(len(distinct))[:INPUTS]]
    return (
        np.stack([witness.x2 for witness in chosen]),
        np.array([witness.truth[1] for witness in chosen]),
        suite,
    )


def legal(subject, x, start):
    """Within the radius and the range, and on the grid of whole numbers where the data is."""
    shape = subject.x.shape[1:]
    low, high = subject.domain.low.reshape(shape), subject.domain.high.reshape(shape)
    is_whole, reach = subject.x.dtype.kind != "f", RADIUS * (high - low)
    reach = np.floor(reach) if is_whole else reach
    x = np.clip(
        np.rint(x) if is_whole else x, np.maximum(low, start - reach), np.minimum(high, start + reach)
    )
    return np.float32(x)


def fgsm(net, x, labels):
    """One step up the loss: for each input the longest, of 25 within the radius, that keeps its label.

    A full step would leave few inputs with a right label to lose.
    """
    span = (net.subject.domain.high - net.subject.domain.low).reshape(x.shape[1:])
    direction, best = np.sign(net.loss_slopes(np.float32(x), labels)) * span, np.float32(x)
    for share in np.linspace(0, RADIUS, 26)[1:]:
        moved = legal(net.subject, x + share * direction, x)
        keeps = net.labels(moved) == labels
        best[keeps] = moved[keeps]
    return best


def without_pairs(net, x, labels, band, rng):
    """Newton steps on the margin alone, from random inputs, into the band that the witnesses' margins lie in."""
    start, x, rows = np.float32(x), np.float32(x), (slice(None), *[None] * (x.ndim - 1))
    for _ in range(150):
        margins = np.asarray(net.margins(x, labels))
        if (is_done := (margins >= band[0]) & (margins <= band[1])).all():
            break
        slopes = np.asarray(net.margin_slopes(x, labels))
        free = (
            legal(net.subject, x + 1e6 * np.sign(slopes) * np.sign(np.mean(band) - margins)[rows], start) != x
        )
        slopes = slopes * free
        length = (np.mean(band) - margins) / (np.square(slopes).reshape(len(x), -1).sum(axis=1) + 1e-30)
        dither = rng.uniform(-0.5, 0.5, x.shape) * (net.subject.x.dtype.kind != "f")
        x = np.where(is_done[rows], x, legal(net.subject, x + length[rows] * slopes + dither, start))
    return x[is_done], labels[is_done]


def input_sets(net, rng):
    subject = net.subject
    x2, truth, suite = sensitive_witnesses(subject, rng)
    right = rng.permutation(np.flatnonzero(subject.predictions == subject.y))
    x, y = subject.x[right], subject.y[right]
    parts = [slice(first, first + BATCH) for first in range(0, len(x), BATCH)]
    lowest = np.argsort(np.concatenate([net.margins(np.float32(x[p]), y[p]) for p in parts]))[:INPUTS]
    band = np.percentile(net.margins(np.float32(x2), truth), [0, 100])
    no_pair = without_pairs(net, x[: 5 * INPUTS], y[: 5 * INPUTS], band, rng)
    sets = {
        "sensitive": (x2, truth),
        "plain": (x[:INPUTS], y[:INPUTS]),
        "lowest margin": (x[lowest], y[lowest]),
        "FGSM": (fgsm(net, x[:INPUTS], y[:INPUTS]), y[:INPUTS]),
        "no pair": tuple(part[:INPUTS] for part in no_pair),
    }
    return sets, suite


def subjects(shared):
    digits, public = shared / "data" / "mnist_test.npz", shared / "models" / "public"
    paper = sorted((shared / "models" / "paper").iterdir(), key=lambda path: (len(path.stem), path.stem))
    return {path.stem: (path, digits, {"scale": 1 / 255}) for path in paper} | {
        "lenet5": (public / "mnist_lenet5.h5", digits, {"scale": 1 / 255}),
        "har": (public / "har_dense_reshape.h5", shared / "data" / "har_sample.csv", {"first_label": 1}),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--mutants", type=int, default=400)
    options = parser.parse_args()
    caught, rounding, kinds, ratios = [], [], [], []
    for name, (model, data, keywords) in subjects(options.shared).items():
        if options.models and name not in options.models:
            continue
        net = Net(dc.Subject(model, data, **keywords))
        sets, suite = input_sets(net, np.random.default_rng(0))
        assert all((net.labels(x) == y).all() for x, y in sets.values())
        found = pd.DataFrame(
            {"kind": kind} | {rival: (net.labels(x, weights) != y).any() for rival, (x, y) in sets.items()}
            for kind, weights in mutants(net, options.mutants, np.random.default_rng(1))
        ).set_index("kind")
        shares, half = found.mean(), [weights.astype("float16").astype("float32") for weights in net.weights]
        ratios.append(shares["sensitive"] / shares["plain"])
        caught.append(
            {"model": name}
            | {r: f"{shares[r]:.1%}" + f" (of {len(x)})" * (len(x) < INPUTS) for r, (x, _) in sets.items()}
            | {"sensitive / plain": f"{ratios[-1]:.2f}"}
            | {"points from the margin": f"{100 * (shares['no pair'] - shares['plain']):+.1f}"}
            | {"from coverage": f"{100 * (shares['sensitive'] - shares['no pair']):+.1f}"}
        )
        by_kind = found.groupby("kind").mean()
        kinds.append({"model": name} | {k: "{:.0%}, {:.0%}".format(*by_kind.loc[k]) for k in KINDS})
        rounding.append(
            {"model": name, "witnesses that are sensitive": f"{suite.summary['sensitive_share']:.1%}"}
            | {rival: int((net.labels(x, half) != y).sum()) for rival, (x, y) in sets.items()}
        )
    print_table(f"Mutants caught, of {options.mutants}, by {INPUTS} inputs", caught)
    print(f"\nThe geometric mean of sensitive / plain is {gmean(ratios):.2f}.")
    print_table("By kind of fault: sensitive, plain", kinds)
    print_table("Labels changed by rounding the weights to half precision", rounding)


if __name__ == "__main__":
    main()
