"""A suite's inputs as PNG files, or as CSV for a table, with an index of its witnesses."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from deepcover_lab.coverage.suite import Suite, check_suite
from deepcover_lab.errors import InputError, Option
from deepcover_lab.network.arrays import Array, is_channels_first

INDEX, TABLE = "index.csv", "inputs.csv"
FORMULA_STARTS = ("=", "+", "-", "@")
OTHER_WAYS = "The suite's own file, and suite.inputs, hold them exactly."


def write_images(suite: Suite, folder: str | Path) -> Path:
    """Each distinct input once, and `index.csv` with a row for each witness. Returns the index's path.

    A picture's pixels, divided by the index's `pixel_divisor`, are the input. No file is ever replaced.
    """
    check_suite(suite)
    if not suite.witnesses:
        raise InputError("The suite has no witnesses to write.")
    folder = Path(os.path.expanduser(folder))
    index = suite.witness_frame()
    files: dict[str, Any]
    if suite.metadata.picture:
        pixels, divisor = _pixels(suite.rows, suite.metadata.picture)
        names = np.array([f"input-{number:06}.png" for number in range(len(pixels))])
        files = dict(zip(names, pixels))
        index = index.assign(x1=names[index.x1], x2=names[index.x2], pixel_divisor=divisor)
    else:
        flat = suite.rows.reshape(len(suite.rows), -1)
        columns = suite.metadata.columns or [f"x{number}" for number in range(flat.shape[1])]
        files = {TABLE: pd.DataFrame(flat, columns=columns)}
    _write_new(folder, files | {INDEX: index})
    return folder / INDEX


def _pixels(inputs: Array, picture: tuple[int, ...]) -> tuple[list[Array], int]:
    shape = _channels_last(inputs[0].reshape(picture)).shape
    if len(shape) > 3 or (len(shape) == 3 and shape[2] > 4):
        raise InputError(
            f"A PNG holds one picture of up to 4 channels, not inputs of shape {picture}. {OTHER_WAYS}"
        )
    for divisor in (1, 255):
        pixels = np.rint(inputs * divisor if divisor > 1 else inputs).clip(0, 255).astype(np.uint8)
        # Dividing by 255 and multiplying by 1/255 differ in a float32's last bit.
        if np.allclose((pixels / divisor).astype(inputs.dtype), inputs, rtol=2**-23 * (divisor > 1), atol=0):
            return [_channels_last(one.reshape(picture)) for one in pixels], divisor
    raise InputError(
        "A PNG holds whole numbers from 0 to 255, or those divided by 255. These inputs have other values, and "
        f"once rounded they might not be witnesses. {OTHER_WAYS} For PNG files, start from the raw pixels, with ",
        Option("scale"),
        ".",
    )


def _channels_last(picture: Array) -> Array:
    return np.moveaxis(picture, 0, 2) if is_channels_first(picture.shape) else picture


def _write_new(folder: Path, files: dict[str, Any]) -> None:
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise InputError(
            f"{folder / taken[0]} already exists, so nothing was written. Choose an empty folder."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            with (folder / name).open("xb") as file:
                if isinstance(content, pd.DataFrame):
                    table = _with_inert_text(content)
                    table.to_csv(file, index=False, encoding="utf-8-sig", lineterminator="\r\n")
                else:
                    Image.fromarray(content).save(file, "PNG")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error


def _with_inert_text(frame: pd.DataFrame) -> pd.DataFrame:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell

    texts = {name: frame[name].map(inert) for name in frame.select_dtypes(["object", "string"])}
    return frame.assign(**texts).rename(columns=inert)
