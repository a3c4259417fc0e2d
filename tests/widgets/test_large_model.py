from types import SimpleNamespace

import numpy as np

import deepcover_lab as dc
from deepcover_lab.models.keras.backend import keras

SIDE, CHANNELS = 80, 24


def test_each_page_of_a_thinned_layer_shows_the_models_own_values_and_a_click_picks_its_neuron():
    keras.utils.set_random_seed(0)
    wide = keras.layers.Conv2D(CHANNELS, 1, activation="relu", name="wide")
    rest = [
        keras.layers.Conv2D(1, 1, activation="relu", name="narrow"),
        keras.layers.GlobalAveragePooling2D(),
    ]
    model = keras.Sequential([keras.Input((SIDE, SIDE, 3)), wide, *rest, keras.layers.Dense(2)])
    x = np.random.default_rng(0).normal(size=(2, SIDE, SIDE, 3)).astype("f4")
    subject = dc.Subject(model, x)
    witness = dc.measure(subject, dc.SS(omega=1), layers=["wide", "narrow"], sample=50).witnesses[0]
    lab = dc.lab(subject, witness=witness)
    lab.wait()
    signs = lab.explore.answer.signs
    pager, u = (
        signs.pagers["condition"],
        (witness.x1 @ wide.kernel.numpy()[0, 0] + wide.bias.numpy()).ravel(),
    )

    seen = []
    for page in range(len(pager.options)):
        pager.index = page
        lab.wait()
        panels, images = (
            signs.heatmap.figure.select_one({"name": name}).data for name in ("panels", "images")
        )
        numbers, values = panels["numbers"][0], images["value"][0]
        np.testing.assert_allclose(values[numbers >= 0], u[numbers[numbers >= 0]], atol=1e-5)
        seen += numbers[numbers >= 0].tolist()
    assert len(pager.options) > 1
    assert sorted(seen) == np.arange(u.size).reshape(SIDE, SIDE, CHANNELS)[::2, ::2].ravel().tolist()

    middle = [panels[edge][0] + 3.5 * panels["cell"][0] for edge in ("left", "top")]
    signs.heatmap._click(SimpleNamespace(x=middle[0], y=middle[1], modifiers=None))
    assert lab.condition == dc.Feature("wide", (numbers[3, 3],))
    lab.close()
