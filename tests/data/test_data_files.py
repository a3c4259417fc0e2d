import gzip

import numpy as np
import pandas as pd
import pytest

from deepcover_lab.data.reading import read_data
from deepcover_lab.errors import InputError

X = np.random.default_rng(0).integers(0, 256, (6, 2, 3), dtype="uint8")
Y = np.array([0, 1, 2, 2, 1, 0], "uint8")


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def test_every_form_gives_the_same_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    np.save("y.npy", Y)
    np.savez("plain.npz", x=X, y=Y)
    np.savez("mixed.npz", X=X, labels=Y)
    np.savez_compressed("keras.npz", x_train=X[:1], y_train=Y[:1], x_test=X, y_test=Y)
    (tmp_path / "a-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(X)))
    (tmp_path / "a-labels-idx1-ubyte").write_bytes(idx(Y))
    frame = pd.DataFrame(X.reshape(6, -1)).assign(digit=Y)
    frame.to_csv("indexed.csv")
    frame.to_csv("bare.csv", index=False)
    frame.digit.to_csv("y.csv")
    forms = [
        (X.tolist(), list(Y)),
        (X, frame.digit),
        (X, frame[["digit"]]),
        (frame, "digit"),
        (frame.assign(remark="fine"), "digit"),
        ("x.npy", "y.npy"),
        ("x.npy", "y.csv"),
        ("x.npy", "a-labels-idx1-ubyte"),
        ("plain.npz", None),
        ("mixed.npz", None),
        ("keras.npz", None),
        ("a-images-idx3-ubyte.gz", None),
        ("indexed.csv", "digit"),
        ("bare.csv", "digit"),
    ]
    for x, y in forms:
        data = read_data(x, y, input_shape=(2, 3))
        assert data.x.dtype.kind in "iu"
        np.testing.assert_array_equal(data.x.reshape(X.shape), X)
        np.testing.assert_array_equal(data.y, Y)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cat\ndog\n", ["cat", "dog"]),
        ("animal\ncat\ndog\n", ["cat", "dog"]),
        ("0\n1\n", [0, 1]),
        ("Id,Label\n1,cat\n2,dog\n", ["cat", "dog"]),
        ("0,1\n1,0\n", [[0, 1], [1, 0]]),
    ],
)
def test_label_files_are_read_raw(tmp_path, text, expected):
    (tmp_path / "y.csv").write_text(text)
    assert read_data(X[:2], tmp_path / "y.csv").y.tolist() == expected


def test_frame_keeps_its_names_and_is_not_changed():
    frame = pd.DataFrame({"a": [1, 2], "b": [True, False], "Class": pd.Categorical(["u", "v"])})
    before = frame.copy()
    data = read_data(frame)
    assert (data.x.tolist(), data.y.tolist(), data.columns) == ([[1, 1], [2, 0]], ["u", "v"], ("a", "b"))
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([[1, 2], [3]], {}, "rows of one shape"),
        ([["a"]], {}, "real numbers"),
        ([], {}, "no inputs"),
        ({"x": 1}, {}, "it is a dict"),
        (X, {"label": "a"}, "not a table"),
        (pd.DataFrame({"a": [1, None]}), {}, "Row 1, column 'a': the cell is empty"),
        (pd.DataFrame({"a": [1], "b": [2]}), {"y": [0], "label": "b"}, "given twice"),
        ("absent.npy", {}, "no file"),
    ],
)
def test_mistakes_are_named(x, options, message):
    with pytest.raises(InputError, match=message):
        read_data(x, **options)


def test_bad_files_are_named_and_never_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.savez(tmp_path / "objects.npz", x=np.array([{}]))
    np.savez(tmp_path / "names.npz", a=X, b=Y)
    (tmp_path / "short").write_bytes(idx(X)[:-1])
    messages = {"objects.npy": "pickled", "objects.npz": "pickled", "names.npz": "a, b", "short": "cut off"}
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            read_data(tmp_path / name)
