"""An oracle for layers at any depth: it calls the model whole, and notes what each activation is given."""

import keras
import numpy as np


def before_activations(model, inputs):
    """For each layer with an activation of its own, the u of each of its calls, as (inputs, neurons)."""
    layers = [layer for layer in model._flatten_layers() if callable(getattr(layer, "activation", None))]
    originals, seen = [layer.activation for layer in layers], {}
    for layer, original in zip(layers, originals):

        def noting(u, name=layer.name, original=original):
            seen.setdefault(name, []).append(keras.ops.convert_to_numpy(u).reshape(len(u), -1))
            return original(u)

        layer.activation = noting
    try:
        model(inputs, training=False)
    finally:
        for layer, original in zip(layers, originals):
            layer.activation = original
    return seen


def check_signs(model, witnesses, prepare=np.stack, by_call=False):
    """Asserts SS. A layer's calls are its frames or, `by_call`, the layers `name`, `name#2` and so on."""
    assert witnesses
    both = [before_activations(model, prepare(x)) for x in zip(*((w.x1, w.x2) for w in witnesses))]

    def flipped(layer, row):
        name, _, call = layer.partition("#")
        u1, u2 = (seen[name][int(call or 1) - 1] if by_call else np.hstack(seen[name]) for seen in both)
        return set(np.flatnonzero((u1[row] >= 0) != (u2[row] >= 0)).tolist())

    for row, w in enumerate(witnesses):
        assert flipped(w.condition.layer, row) == set(w.condition.neurons), w
        assert flipped(w.decision.layer, row) >= set(w.decision.neurons), w
