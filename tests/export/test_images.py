import csv

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import deepcover_lab as dc
from deepcover_lab.models.keras.backend import keras


def small_model(shape, first="a"):
    keras.utils.set_random_seed(0)
    dense = keras.layers.Dense
    layers = [dense(6, "relu", name=first), dense(5, "relu", name="b"), dense(2, name="c")]
    return keras.Sequential([keras.Input(shape), keras.layers.Flatten(), *layers])


def pixels(shape):
    return np.random.default_rng(0).integers(0, 256, (60, *shape), np.uint8)


@pytest.mark.parametrize(
    ("shape", "raw"), [((6, 7), True), ((6, 7, 3), True), ((3, 6, 7), True), ((6, 7, 1), False)]
)
def test_png_files_are_still_witnesses_when_read_back(tmp_path, shape, raw):
    model, x = small_model(shape), pixels(shape)
    subject = dc.Subject(model, x, scale=1 / 255) if raw else dc.Subject(model, np.float32(x) / 255)
    suite = dc.generate(subject, layers=["a", "b"], sample=8)
    index = pd.read_csv(dc.write_images(suite, tmp_path))
    assert len(index) == suite.covered > 0
    (w1, b1), (w2, b2) = (model.get_layer(name).get_weights() for name in "ab")
    for row, witness in zip(index.itertuples(), suite.witnesses):
        read = np.stack([np.asarray(Image.open(tmp_path / name)) for name in (row.x1, row.x2)])
        read = (np.moveaxis(read, 3, 1) if shape[0] == 3 else read).reshape(2, -1)
        assert np.array_equal((read[1] / row.pixel_divisor).astype(subject.x.dtype), witness.x2.ravel())
        conditions = read / 255 @ w1 + b1
        decisions = np.maximum(conditions, 0) @ w2 + b2
        assert np.flatnonzero(np.diff(conditions >= 0, axis=0)).tolist() == [row.condition]
        assert np.diff(decisions[:, row.decision] >= 0).all()


def test_values_that_a_png_would_round_are_refused(tmp_path):
    x = np.random.default_rng(0).random((60, 8, 8, 1), np.float32)
    suite = dc.measure(dc.Subject(small_model((8, 8, 1)), x))
    with pytest.raises(dc.InputError, match="might not be witnesses"):
        dc.write_images(suite, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_table_is_written_exactly_and_its_names_are_not_formulas(tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
    subject = dc.Subject(
        small_model((3,), "=a"), x, columns=["=1+1", "@b", "c,d"], class_names=["+up", "-down"]
    )
    suite = dc.measure(subject)
    with dc.write_images(suite, tmp_path).open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert rows[0]["condition_layer"] == "'=a"
    assert {row["class1"] for row in rows} <= {"'+up", "'-down"}
    table = pd.read_csv(tmp_path / "inputs.csv")
    assert list(table) == ["'=1+1", "'@b", "c,d"]
    assert np.array_equal(table.to_numpy(np.float32)[int(rows[-1]["x2"])], suite.witnesses[-1].x2)


def test_no_other_file_is_replaced(tmp_path):
    suite = dc.measure(dc.Subject(small_model((6, 7)), pixels((6, 7)), scale=1 / 255))
    (tmp_path / "index.csv").write_text("mine")
    with pytest.raises(dc.InputError, match="nothing was written"):
        dc.write_images(suite, tmp_path)
    with pytest.raises(dc.InputError, match="not a DeepCover Lab report"):
        dc.write_report(suite, tmp_path / "index.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    dc.write_report(suite, tmp_path / "page.html", witnesses=1)
    page = dc.write_report(suite, tmp_path / "page.html", witnesses=suite.covered).read_text()
    assert f"All {suite.covered} witnesses" in page
