"""Columns and classes in another order than the model's."""

import numpy as np
import pandas as pd
import pytest
from networks import dense, normal

import deepcover_lab as dc


@pytest.fixture(scope="module")
def cancer():
    return dc.example("cancer")


@pytest.fixture(scope="module")
def frame(cancer):
    return pd.DataFrame(cancer.x, columns=cancer.columns)


def test_columns_picks_a_tables_inputs_by_name(cancer, frame, tmp_path):
    shuffled = frame.assign(patient=7, label=cancer.y).iloc[:, ::-1].rename(columns=str.upper)
    shuffled.to_csv(tmp_path / "rows.csv", index=False)
    for x in (shuffled, tmp_path / "rows.csv"):
        subject = dc.Subject(cancer.model, x, columns=cancer.columns)
        np.testing.assert_allclose(subject.x, cancer.x, rtol=1e-6)
        assert subject.accuracy == cancer.accuracy
    with pytest.raises(dc.InputError, match=f"input '{cancer.columns[3]}' must be one column"):
        dc.Subject(cancer.model, frame.drop(columns=cancer.columns[3]), columns=cancer.columns)


def test_a_normalization_layer_gives_swapped_columns_away(cancer, frame):
    swapped = frame.iloc[:, [0, 1, 3, 2, *range(4, 30)]]
    with pytest.raises(dc.InputError, match="not in the order.*'mean area' has.*'mean perimeter' would fit"):
        dc.Subject(cancer.model, swapped)


def test_a_suite_replays_by_name_on_a_model_with_its_columns_in_another_order():
    frame = pd.DataFrame(normal(0, 60, [12])).add_prefix("c")
    suite = dc.generate(dc.Subject(dense(0), frame), sample=3)
    mirrored = dense(0)
    mirrored.layers[1].kernel.assign(mirrored.get_weights()[0][::-1])
    assert suite.replay(dc.Subject(mirrored, frame.iloc[:, ::-1])).holds.all()


def test_two_swapped_classes_are_refused_though_the_accuracy_is_far_above_chance():
    digits = dc.example("mnist")
    y = np.array([0, 1, 3, 2, 4, 5, 6, 7, 8, 9])[digits.y]
    with pytest.raises(
        dc.InputError, match=r"98.0% if its outputs stand for the labels \['0', '1', '3', '2'"
    ):
        dc.Subject(digits.model, digits.x, y, scale=1 / 255)
    mended = dc.Subject(digits.model, digits.x, y.astype(str), scale=1 / 255, class_names=[*"0132456789"])
    assert mended.accuracy == digits.accuracy
