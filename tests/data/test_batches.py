import itertools

import keras
import numpy as np
import pytest

from deepcover_lab import limits
from deepcover_lab.data.several import read_inputs
from deepcover_lab.errors import InputError

X, Z, Y = np.arange(30.0).reshape(10, 3), np.arange(20).reshape(10, 2), np.arange(10) % 2
ONE, TWO = {"a": (3,)}, {"a": (3,), "b": (2,)}
CUTS = [slice(0, 4), slice(4, 8), slice(8, 12)]


class Batches(keras.utils.PyDataset):
    def __getitem__(self, number):
        rows = slice(4 * number, 4 * number + 4)
        return X[rows], Y[rows]


class Counted(Batches):
    def __len__(self):
        return 3


def one_buffer():
    buffer = np.empty((2, 3))
    for start in range(0, 10, 2):
        buffer[:] = X[start : start + 2]
        yield buffer, Y[start : start + 2], np.ones(2)


def for_ever():
    while True:
        yield np.random.default_rng().random((2, 3))


def until_done():
    cuts = list(CUTS)
    while True:
        if not cuts:
            break
        yield X[cuts[0]], Y[cuts.pop(0)]


SOURCES = {
    "a loop with a way out": until_done,
    "repeated once": lambda: itertools.repeat((X, Y), 1),
    "PyDataset": Counted,
    "one buffer, with weights": one_buffer,
    "list": lambda: [(X[rows], Y[rows]) for rows in CUTS],
    "plain lists": lambda: ((X[rows].tolist(), Y[rows].tolist()) for rows in CUTS),
    "dicts": lambda: [{"pixels": X[rows], "labels": Y[rows]} for rows in CUTS],
}


@pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)
def test_batches_give_what_the_arrays_do(make):
    read = read_inputs(make(), None, ONE)
    assert np.array_equal(read.data["a"].x, X) and np.array_equal(read.labels.values, Y)


def test_a_list_of_batches_is_told_from_a_list_of_inputs():
    for given in [X[rows] for rows in CUTS], list(X), X.tolist():
        assert np.array_equal(read_inputs(given, None, ONE).data["a"].x, X)


def test_a_data_loader_feeds_one_input_or_several(missing):
    try:
        from torch import tensor
        from torch.utils.data import DataLoader, TensorDataset
    except ImportError:
        missing("needs PyTorch")
    for shapes, arrays in (ONE, [X]), (TWO, [X, Z]):
        dataset = TensorDataset(*map(tensor, [*arrays, Y]))
        read = read_inputs(DataLoader(dataset, 4), None, shapes)
        assert all(map(np.array_equal, [data.x for data in read.data.values()], arrays))
        assert np.array_equal(read.labels.values, Y)
        with pytest.raises(InputError, match="one input at a time"):
            read_inputs(dataset, None, shapes)


@pytest.mark.parametrize(
    ("form", "pack"), [("dict", lambda a, b: {"b": b, "a": a}), ("list", lambda a, b: (a, b))]
)
def test_batches_of_several_inputs_keep_their_form(form, pack):
    batches = [(pack(X[rows], Z[rows]), {"out": Y[rows]}) for rows in CUTS]
    read = read_inputs(batches, None, TWO, for_output=lambda labels: labels["out"])
    assert read.form == form and np.array_equal(read.data["b"].x, Z) and np.array_equal(read.labels.values, Y)


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        (Batches(), "batches never end"),
        (itertools.cycle([X]), "batches never end"),
        (itertools.repeat(X), "batches never end"),
        (for_ever(), "batches never end"),
        ((X[:1] for _ in itertools.count()), "past the limit"),
        ((np.zeros((10_000, 3)) for _ in itertools.count()), "past the limit"),
        (iter([]), "no batches"),
        (iter([X, Z]), "differ in form or shape"),
        (iter([X, (X, Y)]), "differ in form or shape"),
        (iter(X), "one input at a time"),
    ],
)
def test_endless_empty_and_uneven_batches_are_refused(batches, message, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BATCHES", 1000)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match=message):
        read_inputs(batches, None, ONE)
