"""Checks witnesses against the definitions with Keras and plain loops. It imports nothing of the product."""

import io
import math

import keras
import numpy as np
from PIL import Image


def run(model, x, replace=None, only=None):
    """Each layer's (u, v) by name, flat, or only those named. `replace` is a name and a function of its v."""
    values, tensors = {}, {}
    x = np.asarray(x, "float32").reshape(-1, *model.inputs[0].shape[1:])
    tensors[id(model.inputs[0])] = x
    for layer in model.layers:
        if isinstance(layer, keras.layers.InputLayer):
            continue
        if not isinstance(model, keras.Sequential):
            x = keras.tree.map_structure(lambda tensor: tensors[id(tensor)], layer.input)
        is_wanted = only is None or layer.name in only
        u, x = _before_activation(layer, x) if is_wanted else [], keras.ops.convert_to_numpy(layer(x))
        if replace and replace[0] == layer.name:
            x = replace[1](x.reshape(len(x), -1).copy()).reshape(x.shape)
        if not isinstance(u, list):
            values[layer.name] = keras.ops.convert_to_numpy(u).reshape(len(x), -1), x.reshape(len(x), -1)
        if only and len(values) == len(only):
            break
        if not isinstance(model, keras.Sequential):
            tensors[id(layer.output)] = x
    return values


def _before_activation(layer, x):
    if not layer.weights or not hasattr(layer, "activation"):
        return x
    config = {
        key: "zeros" if key.endswith("_initializer") else value for key, value in layer.get_config().items()
    }
    twin = type(layer).from_config(config | {"activation": None})
    twin.build(x.shape)
    twin.set_weights(layer.get_weights())
    return twin(x)


def flipped(a, b):
    return (a >= 0) != (b >= 0)


def value_changes(g, a, b, neuron, ranges):
    kind = type(g).__name__
    if kind == "Ratio":
        return a != b and (abs(a) >= g.s * abs(b) or abs(b) >= g.s * abs(a))
    if kind == "Absolute":
        return abs(a - b) >= g.d
    return b < ranges[0][neuron] or b > ranges[1][neuron]


def condition_holds(criterion, neurons, u1, u2, ranges=None):
    name, changed = type(criterion).__name__, set(np.flatnonzero(flipped(u1, u2)).tolist())
    if name[0] == "S":
        return set(neurons) <= changed and len(changed) <= max(
            len(neurons), math.floor(criterion.omega * len(u1))
        )
    if changed:
        return False
    if name[0] == "V":
        g = criterion.g1 if name == "VV" else criterion.g
        return all(value_changes(g, float(u1[n]), float(u2[n]), n, ranges) for n in neurons)
    moves = [abs(float(a) - float(b)) for a, b in zip(u1, u2)]
    sizes = {"L1": sum(moves), "L2": math.hypot(*moves), "Linf": max(moves)}
    return criterion.h is None or sizes[type(criterion.h).__name__] <= criterion.h.d


def decision_holds(criterion, neurons, u1, u2, ranges=None):
    name = type(criterion).__name__
    if name[1] == "S":
        return all(flipped(u1[n], u2[n]) for n in neurons)
    g = criterion.g2 if name == "VV" else criterion.g
    return all(
        not flipped(u1[n], u2[n]) and value_changes(g, float(u1[n]), float(u2[n]), n, ranges) for n in neurons
    )


def goes_as_far(criterion, neurons, u1, u2, u, ranges=None):
    """Does u make the change that u2 makes? One of value goes the same way, and at least as far as is asked."""
    if type(criterion).__name__[1] == "S":
        return decision_holds(criterion, neurons, u1, u)
    g = criterion.g2 if type(criterion).__name__ == "VV" else criterion.g
    for n in neurons:
        a, b, c = float(u1[n]), float(u2[n]), float(u[n])
        shrinks_past_zero = type(g).__name__ == "Ratio" and flipped(a, c)
        if (c - a) * (b - a) <= 0 or not (shrinks_past_zero or value_changes(g, a, c, n, ranges)):
            return False
    return True


def ranges_on(model, x):
    return {name: (u.min(axis=0), u.max(axis=0)) for name, (u, _) in run(model, x).items()}


def check(model, witnesses, prepare=lambda x: x, ranges=None):
    """Asserts that each witness covers its pair, and that it is right about itself."""
    assert witnesses
    ranges = ranges or {}
    for layer in {w.condition.layer for w in witnesses}:
        group = [w for w in witnesses if w.condition.layer == layer]
        padded = group + group[:1] * (
            -len(group) % 64 if group[0].x1.size < 10**4 else 0
        )  # few shapes, so little compiling
        x1, x2 = prepare(np.array([w.x1 for w in padded])), prepare(np.array([w.x2 for w in padded]))
        targets = {w.decision.layer for w in group}
        before, after = (run(model, x, only={layer, *targets, model.layers[-1].name}) for x in (x1, x2))

        def taken_from(other, group=group):
            def put_in(v):
                for row, w in enumerate(group):
                    v[row, list(w.condition.neurons)] = other[row, list(w.condition.neurons)]
                return v

            return put_in

        undone = run(model, x2, (layer, taken_from(before[layer][1])), targets)
        alone = run(model, x1, (layer, taken_from(after[layer][1])), targets)
        scores = [list(values.values())[-1][1] for values in (before, after)]
        for row, w in enumerate(group):
            a1, a2, target = before[layer][0][row], after[layer][0][row], w.decision.layer
            b1, b2, b3, b4 = (values[target][0][row] for values in (before, after, undone, alone))
            assert condition_holds(w.criterion, w.condition.neurons, a1, a2, ranges.get(layer)), w
            assert decision_holds(w.criterion, w.decision.neurons, b1, b2, ranges.get(target)), w
            disputed = sorted(set(w.flipped) ^ set(np.flatnonzero(flipped(a1, a2)).tolist()))
            # With omega a bystander may lie so near zero that rounding decides its sign.
            noise = 1e-5 * np.abs(a1).mean() * bool(getattr(w.criterion, "omega", 0))
            assert (np.minimum(np.abs(a1), np.abs(a2))[disputed] < noise).all(), w
            pair, seen = (w.criterion, w.decision.neurons), ranges.get(target)
            suffices = goes_as_far(*pair, b1, b2, b4, seen) and decision_holds(*pair, b1, b4, seen)
            assert w.decisive == (suffices and not goes_as_far(*pair, b1, b2, b3, seen)), w
            if len(w.decision.neurons) == 1:
                move, supplied = (
                    float(b[w.decision.neurons[0]] - b1[w.decision.neurons[0]]) for b in (b2, b4)
                )
                slack = 2e-5 * np.abs(b1).max() * (1 + abs(w.influence))
                assert abs(w.influence * move - supplied) <= slack + 1e-3 * abs(move), w
            if w.labels:
                labels = tuple(int(s[row].argmax() if s.shape[1] > 1 else s[row, 0] > 0.5) for s in scores)
                assert w.labels == labels, w
                assert w.adversarial == (w.truth[0] == labels[0] != labels[1] != w.truth[1]), w


def through_png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "png")
    return np.array(Image.open(file))
