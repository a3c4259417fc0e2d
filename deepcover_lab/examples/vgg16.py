"""VGG16 in Keras, from the weights that torchvision trained and timm publishes."""

import importlib.util
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from deepcover_lab.errors import InputError
from deepcover_lab.models.keras.backend import keras

REPOSITORY, WEIGHTS_FILE = "timm/vgg16.tv_in1k", "model.safetensors"
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
SIDE = 224
BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # N of each key `features.N`
HEAD = (
    ("fc1", "pre_logits.fc1", "relu"),
    ("fc2", "pre_logits.fc2", "relu"),
    ("predictions", "head.fc", "softmax"),
)
PHOTOGRAPHS = (
    "chelsea.png",
    "coffee.png",
    "astronaut.png",
    "rocket.jpg",
    "motorcycle_left.png",
    "camera.png",
    "coins.png",
)
CROPS = ((1, 0.5), (0.8, 0.1), (0.8, 0.9))  # share of the shorter side; place along the diagonal


def arguments() -> tuple[keras.Model, np.ndarray, dict[str, Any]]:
    """The model, the photographs and the options for `Subject`."""
    if not all(importlib.util.find_spec(name) for name in ("huggingface_hub", "safetensors", "skimage")):
        raise InputError(
            "The vgg16 example needs huggingface_hub, safetensors and scikit-image. "
            'In the project\'s folder, run: pip install ".[vgg16]"'
        )
    options = {"scale": 1 / (255 * DEVIATION), "offset": -MEAN / DEVIATION, "value_range": (0, 255)}
    return build(download(), SIDE), photographs(), options


def download() -> Path:
    """The weights file. Once it is cached, the network is not touched."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, WEIGHTS_FILE)
    if isinstance(cached, str):
        return Path(cached)
    print(f"Downloading VGG16's weights (553 MB, once) from Hugging Face: {REPOSITORY}", file=sys.stderr)
    try:
        return Path(hf_hub_download(REPOSITORY, WEIGHTS_FILE))
    except Exception as error:  # the library's own, its HTTP client's and the disk's share no other base
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"VGG16's weights could not be downloaded ({cause}). Check the connection and the free disk space, "
            "then try again."
        ) from error


def build(path: Path, side: int) -> keras.Model:
    """The model for (side, side, 3) images. Tensors are read one at a time, to spare memory."""
    from safetensors import safe_open

    def add(kind: type[keras.Layer], key: str, **options: Any) -> None:
        with safe_open(path, framework="numpy") as tensors:
            kernel, bias = tensors.get_tensor(f"{key}.weight"), tensors.get_tensor(f"{key}.bias")
        layer = kind(len(bias), kernel_initializer="zeros", **options)
        model.add(layer)
        # PyTorch keeps (out, in, row, column), in fc1 and fc2 too; Keras wants (row, column, in, out).
        kernel = np.moveaxis(kernel, (1, 0), (-2, -1)).reshape(layer.kernel.shape)
        layer.set_weights([kernel, bias])

    model = keras.Sequential([keras.Input((side, side, 3), name="input")], name="vgg16")
    for block, numbers in enumerate(BLOCKS, 1):
        for place, number in enumerate(numbers, 1):
            name, key = f"block{block}_conv{place}", f"features.{number}"
            add(keras.layers.Conv2D, key, kernel_size=3, padding="same", activation="relu", name=name)
        model.add(keras.layers.MaxPooling2D(name=f"block{block}_pool"))
    model.add(keras.layers.Flatten(name="flatten"))
    for name, key, activation in HEAD:
        add(keras.layers.Dense, key, activation=activation, name=name)
    return model


def photographs() -> np.ndarray:
    """(21, 224, 224, 3) uint8: the middle of each photograph, then two closer crops of each."""
    return np.stack([_crop(name, share, place) for share, place in CROPS for name in PHOTOGRAPHS])


def _crop(name: str, share: float, place: float) -> np.ndarray:
    with (files("skimage") / "data" / name).open("rb") as file:
        image = Image.open(file).convert("RGB")
    side = share * min(image.size)
    left, top = (place * (length - side) for length in image.size)
    return np.asarray(image.resize((SIDE, SIDE), box=(left, top, left + side, top + side)))
