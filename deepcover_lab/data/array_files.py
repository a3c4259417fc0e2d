"""Reads .npy, .npz and IDX files, and never a pickle."""

import gzip
import math
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from deepcover_lab import limits
from deepcover_lab.errors import InputError

FORMATS = "Give a .npy, .npz, IDX or CSV file, or a folder of images."
GZIP_START = b"\x1f\x8b"
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_NPZ_INPUTS = ("x", "x_test", "test_images", "images")


def _load_array(path: Path, stream: Any) -> np.ndarray:
    try:
        return np.lib.format.read_array(stream, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise InputError(
            f"{path.name} holds pickled Python objects, which are never opened: they can run code. "
            "Save plain arrays, with x.astype('float32') or y.astype(str)."
        ) from None


def read_npy(path: Path) -> np.ndarray:
    with path.open("rb") as stream:
        return _load_array(path, stream)


def read_npz(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """The inputs and the labels, by their usual names."""
    with zipfile.ZipFile(path) as archive:
        limits.check_archive(path, archive, limits.LESS_DATA)
        members = {name[:-4].lower(): name for name in archive.namelist() if name.endswith(".npy")}
        if not members:
            raise InputError(
                f"{path.name} is an archive or a workbook. Unpack it, or save it as CSV. {FORMATS}"
            )
        x = next((name for name in (members if len(members) == 1 else _NPZ_INPUTS) if name in members), None)
        if x is not None:
            labels = ("y_test", "test_labels") if "test" in x else ()
            y = next((name for name in (*labels, "y", "labels") if name in members and name != x), None)
            inputs = _load_array(path, archive.open(members[x]))
            return inputs, _load_array(path, archive.open(members[y])) if y else None
    raise InputError(
        f"{path.name} holds the arrays {', '.join(members)}, and none is named x or x_test. "
        "Save it with np.savez(path, x=..., y=...), or pass the arrays themselves."
    )


def read_named_arrays(path: Path, wanted: Collection[str]) -> dict[str, np.ndarray | None]:
    """Every array's name, with the array if it is wanted."""
    with limits.reading(path), zipfile.ZipFile(path) as archive:
        limits.check_archive(path, archive, limits.LESS_DATA)
        names = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
        return {n: _load_array(path, archive.open(f"{n}.npy")) if n in wanted else None for n in names}


def read_idx(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_START) else file
        magic = stream.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES or not magic[3]:
            raise InputError(f"{path.name} is not an IDX file. If it is compressed, unpack it. {FORMATS}")
        dtype = np.dtype(_IDX_TYPES[magic[2]])
        shape = np.frombuffer(stream.read(4 * magic[3]), ">u4", count=magic[3]).tolist()
        limits.check_unpacked(path, math.prod(shape) * dtype.itemsize, limits.LESS_DATA)
        values = np.empty(shape, dtype)
        if stream.readinto(values.reshape(-1).view(np.uint8)) != values.nbytes or stream.read(1):
            raise ValueError(f"its length does not match the shape {tuple(shape)} in its header")
    return values.astype(dtype.newbyteorder("="), copy=False)


def idx_labels_beside(path: Path) -> Path | None:
    if "images" not in path.name:
        return None
    name = path.name.removesuffix(".gz").replace("images", "labels").replace("idx3", "idx1")
    return next(filter(Path.is_file, (path.with_name(name), path.with_name(f"{name}.gz"))), None)
