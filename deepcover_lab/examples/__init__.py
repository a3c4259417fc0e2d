"""Trained models with their data, ready to test. Credits are in files/CREDITS.md."""

from pathlib import Path
from typing import Any

import numpy as np

from deepcover_lab.errors import InputError, check_choice
from deepcover_lab.subject import Subject

EXAMPLES: dict[str, str] = {
    "toy": "The paper's worked example: two inputs, three hidden neurons and three outputs.",
    "mnist": "A dense network that reads handwritten digits.",
    "mnist_cnn": "A small convolutional network that reads handwritten digits.",
    "fashion_cnn": "A small convolutional network that tells ten kinds of clothing apart.",
    "cancer": "A dense network that calls a tumour malignant or benign from a table of 30 measurements.",
    "moons": "A dense network with only two inputs, so that its whole input plane can be drawn.",
    "vgg16": "VGG16 with its ImageNet weights, on photographs; its first use downloads 553 MB.",
}

_FILES = Path(__file__).parent / "files"
_DATA_FILES = {
    "mnist": "digits.npz",
    "mnist_cnn": "digits.npz",
    "fashion_cnn": "fashion.npz",
    "cancer": "cancer.npz",
    "moons": "moons.npz",
}


def example(name: str = "mnist") -> Subject:
    """One of `EXAMPLES`: a model with data that it was not trained on."""
    check_choice("example", name, EXAMPLES)
    from deepcover_lab.examples import toy, vgg16

    built_in_code = {"toy": toy.arguments, "vgg16": vgg16.arguments}
    model, x, options = built_in_code[name]() if name in built_in_code else _stored_arguments(name)
    return Subject(model, x, name=name, **options)


def training_data(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and labels that an example was trained on, in the units of `example(name).x`.

    For `fashion_cnn` these are the first 4,000 of 60,000.
    """
    check_choice("example", name, EXAMPLES)
    if name not in _DATA_FILES:
        raise InputError(f"{name!r} comes with no training data. These do: {', '.join(_DATA_FILES)}.")
    with np.load(_FILES / _DATA_FILES[name]) as data:
        return data["x_train"], data["y_train"].astype(np.int32)  # JAX warns of int64 in `fit`


def _stored_arguments(name: str) -> tuple[Path, np.ndarray, dict[str, Any]]:
    with np.load(_FILES / _DATA_FILES[name]) as data:
        x = data["x"]
        options = {key: data[key].tolist() for key in ("class_names", "columns") if key in data}
        options |= {"y": data["y"], "scale": 1 / 255 if x.dtype == np.uint8 else None}
    return _FILES / f"{name}.keras", x, options
