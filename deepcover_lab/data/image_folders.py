"""Reads a folder of images, with or without a subfolder for each class, as 8-bit arrays."""

import math
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from deepcover_lab import limits
from deepcover_lab.errors import InputError
from deepcover_lab.network.arrays import is_channels_first

# Named so that Pillow never hands a disguised PostScript file to Ghostscript.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = {*(f".{name.lower()}" for name in _FORMATS), ".jpg", ".jfif", ".tif", ".pbm", ".pgm"}
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}

type Shape = tuple[int | None, ...]


def read_folder(folder: Path, input_shape: Shape | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The images (n, ...) in the model's size and axis order, and their classes."""
    files = _image_files(folder)
    paths = [folder / file for file in files]
    shape = input_shape or ()
    if len(shape) == 2 and 1 in shape:  # a flat input with a spare axis, not an image one pixel wide
        shape = shape[1:] if shape[0] == 1 else shape[:1]
    channels_first = is_channels_first(shape)
    height, width, channels = _target(paths, (*shape[1:], shape[0]) if channels_first else shape)
    limits.check_unpacked(folder, len(paths) * height * width * channels, limits.LESS_DATA)
    images = np.empty((len(paths), height, width, channels), np.uint8)
    for slot, path in zip(images, paths):
        with _opened(path) as image:
            converted = _in_mode(path, ImageOps.exif_transpose(image), _MODES[channels])
            resized = converted.resize((width, height), Image.Resampling.BILINEAR)
            slot[...] = np.asarray(resized).reshape(slot.shape)
    if channels_first:
        images = np.moveaxis(images, 3, 1)
    elif channels == 1 and len(shape) != 3:
        images = images[..., 0]
    return images, _classes(files)


def _natural(path: Path) -> tuple[list[list[int | str]], str]:
    parts = [re.split(r"(\d+)", part.casefold()) for part in path.parts]
    return [[int(piece) if i % 2 else piece for i, piece in enumerate(part)] for part in parts], str(path)


def _image_files(folder: Path) -> list[Path]:
    files: list[Path] = []
    visited = {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = {name: Path(parent, name).resolve() for name in folders}
        folders[:] = [n for n in folders if not n.startswith((".", "__MACOSX")) and real[n] not in visited]
        visited.update(real.values())
        inside = Path(parent).relative_to(folder)
        files += [inside / n for n in names if not n.startswith(".") and Path(n).suffix.lower() in SUFFIXES]
    if not files:
        raise InputError(
            f"{folder} holds no images (PNG, JPEG, BMP, GIF, TIFF, WebP or PPM). Check the path."
        )
    files.sort(key=_natural)
    sorted_in = [file for file in files if len(file.parts) > 1]
    if sorted_in and all(len(file.parts) > 2 for file in sorted_in):
        raise InputError(
            f"The images in {folder} lie two or more folders down. Give the folder whose subfolders "
            f"are the classes, such as {folder / sorted_in[0].parent.parent}."
        )
    if loose := sorted_in and [file for file in files if len(file.parts) == 1]:
        found = f"{folder} has {len(loose)} image(s) outside its class subfolders, such as {loose[0]}"
        if len(loose) >= len(sorted_in) or len({file.parts[0] for file in sorted_in}) < 2:
            raise InputError(f"{found}. Put every image in a class's subfolder, or none.")
        warnings.warn(f"{found}. They are left out.", stacklevel=2)
    return sorted_in or files


def _classes(files: list[Path]) -> np.ndarray | None:
    if len(files[0].parts) == 1:
        return None
    names = [file.parts[0] for file in files]
    return np.array([int(name) for name in names] if all(map(str.isdecimal, names)) else names)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = f"{path} is over the limit of {limits.MAX_IMAGE_PIXELS:,} pixels. Scale it down."
    with limits.reading(path, f"in {path.parent} is not a readable image. Replace or remove it"):
        limits.checked_start(path, "Scale it down.")
        try:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                image = Image.open(path, formats=_FORMATS)
        except Image.DecompressionBombError:
            raise InputError(too_large) from None
        with image:
            if image.width * image.height > limits.MAX_IMAGE_PIXELS:
                raise InputError(too_large)
            yield image


def _target(paths: list[Path], shape: Shape) -> tuple[int, int, int]:
    """Height, width and channels: the model's, or the images' own where the model leaves them open."""
    if len(shape) in (2, 3):
        height, width, channels = (*shape, 1)[:3]
        if height and width and channels in _MODES:
            return height, width, channels
        own_height, own_width, own_channels = _usual_shape(paths)
        if (channels or own_channels) in _MODES:
            return height or own_height, width or own_width, channels or own_channels
    elif len(shape) < 2:
        height, width, channels = _usual_shape(paths)
        if not shape or shape[0] is None:
            return height, width, channels
        grey, colour = math.isqrt(shape[0]), math.isqrt(shape[0] // 3)
        for option in ((height, width, 1), (height, width, 3), (grey, grey, 1), (colour, colour, 3)):
            if math.prod(option) == shape[0]:
                return option
    raise InputError(
        f"The model takes inputs of shape {shape}, which no image fits. Pass the data as an array."
    )


def _usual_shape(paths: list[Path]) -> tuple[int, int, int]:
    sizes: Counter[tuple[int, int]] = Counter()
    channels = 1
    for path in paths:
        with _opened(path) as image:
            is_turned = image.getexif().get(0x0112, 1) in (5, 6, 7, 8) and image.format != "TIFF"
            sizes[image.size if is_turned else (image.height, image.width)] += 1
            channels = channels if Image.getmodebase(image.mode) == "L" else 3
    return *sizes.most_common(1)[0][0], channels


def _in_mode(path: Path, image: Image.Image, mode: str) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise InputError(
                f"{path} has 32-bit pixels of unknown range. Save it with 8 or 16 bits, or as .npy."
            )
        image = Image.fromarray(np.round(values / np.float32(257)).astype(np.uint8))  # Pillow would clip
    if image.has_transparency_data and mode != "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)
