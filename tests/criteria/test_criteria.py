import json

import numpy as np
import pytest
from skimage.metrics import structural_similarity

import deepcover_lab as dc
from deepcover_lab.criteria.parts import from_json, to_json
from deepcover_lab.network.graph import Layer

VARIED = [
    dc.SS(0.005),
    dc.SV(dc.Absolute(0.5)),
    dc.VS(dc.Boundary()),
    dc.VV(),
    dc.DS(dc.L2(3)),
    dc.DV(h=dc.SSIM(0.1)),
]


@pytest.mark.parametrize("criterion", VARIED, ids=repr)
def test_a_criterion_prints_as_its_call_and_survives_json(criterion):
    assert (
        eval(repr(criterion), {name: getattr(dc, name) for name in dc.__all__ if name[0].isupper()})
        == criterion
    )
    assert from_json(json.loads(json.dumps(to_json(criterion)))) == criterion


@pytest.mark.parametrize(
    "make",
    [
        lambda: dc.SS(omega=2),
        lambda: dc.SS(omega=float("nan")),
        lambda: dc.SV(g=2),
        lambda: dc.DS(h=dc.Ratio(2)),
        lambda: dc.Ratio(0.5),
        lambda: dc.Ratio(float("inf")),
        lambda: dc.Absolute(-1),
        lambda: dc.L2("far"),
    ],
)
def test_bad_options_are_refused(make):
    with pytest.raises(dc.InputError):
        make()


def test_ssim_equals_scikit_images():
    a = np.random.default_rng(0).normal(size=(12, 10, 3))
    b = a + np.random.default_rng(1).normal(0, 0.3, a.shape)
    expected = structural_similarity(a, b, channel_axis=-1, data_range=np.ptp([a, b]))
    distance = dc.SSIM(1).between(a.reshape(1, -1), b.reshape(1, -1), Layer("maps", a.shape, "relu", 0, 0))
    assert distance[0] == pytest.approx(1 - expected)
