import gzip
import json
import re
import struct
import subprocess
import sys
import zipfile
import zlib

import h5py
import keras
import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")

CAPPED = """
import resource, sys
from deepcover_lab.errors import InputError
from deepcover_lab.{module} import {function} as read
assert "keras" not in sys.modules or read.__name__ == "load_file"
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + {megabytes} * 10**6
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    try:
        print(read(path).x.shape)
    except InputError as error:
        print(*str(error).split())
"""


def read_capped(paths, megabytes, module="data.reading", function="read_data"):
    """What each file gives in a process that may grow by only so much."""
    script = CAPPED.format(module=module, function=function, megabytes=megabytes)
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def swelling_archive(path, *names):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, b"{}")
        archive.getinfo(names[-1]).file_size = 5 * 2**30
    return path


def vast_image(folder, side):
    folder.mkdir()
    Image.new("L", (1, 1)).save(folder / "a.png")
    content = bytearray((folder / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (folder / "a.png").write_bytes(content)
    return folder


def test_data_past_a_limit_is_refused_without_being_read(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(struct.pack(">4I", 0x803, 10**7, 28, 28)))
    (tmp_path / "a.csv").write_text("1," * 9_000_000)
    expected = {
        sparse_file(tmp_path / "a.npy", 5 * 2**30): "holds 5.00 GiB, over the limit of 4 GiB",
        swelling_archive(tmp_path / "a.npz", "x.npy"): "unpacks to 5.00 GiB",
        tmp_path / "a.gz": "unpacks to 7.30 GiB",
        tmp_path / "a.csv": "a line over the limit",
        vast_image(tmp_path / "large", 10_000): "over the limit of 80,000,000 pixels",
        vast_image(tmp_path / "vast", 100_000): "over the limit of 80,000,000 pixels",
    }
    for line, message in zip(read_capped(expected, 100), expected.values(), strict=True):
        assert message in line


def test_models_past_a_limit_are_refused_without_being_read(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("kernel", (5, 2**30), "u1", compression="gzip")
    paths = [
        sparse_file(tmp_path / "large.h5", 5 * 2**30),
        swelling_archive(tmp_path / "a.keras", "config.json", "metadata.json", "model.weights.h5"),
        tmp_path / "a.h5",
    ]
    lines = read_capped(paths, 100, "models.keras.files", "load_file")
    assert ["5.00 GiB, over the limit of 4 GiB" in line for line in lines] == [True] * 3


def with_units(path, units, *layers):
    """A sound model file, whose config is then made to declare a far wider layer."""
    keras.Sequential([keras.Input((100,)), keras.layers.Dense(123), *layers]).save(path)
    if path.suffix == ".h5":
        with h5py.File(path, "a") as file:
            file.attrs["model_config"] = re.sub(r"\b123\b", str(units), file.attrs["model_config"])
        return path
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["config.json"] = re.sub(rb"\b123\b", b"%d" % units, members["config.json"])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_small_files_that_declare_enormous_layers_are_refused_before_any_is_allocated(tmp_path):
    old = {"class_name": "Dense", "config": {"name": "a", "units": 10**8, "batch_input_shape": [None, 100]}}
    with h5py.File(tmp_path / "old.h5", "w") as file:
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": [old]})
        file["model_weights/a/kernel"] = np.zeros((100, 3))
        file["model_weights"].attrs["layer_names"] = ["a"]
        file["model_weights/a"].attrs["weight_names"] = ["kernel"]
    expected = {
        tmp_path / "old.h5": "weights do not fit",
        with_units(tmp_path / "a.keras", 10**8): "could not be loaded",
        with_units(tmp_path / "a.h5", 10**8): "Shape mismatch",
        with_units(tmp_path / "b.keras", 10**10, keras.layers.Normalization()): "over the limit of 4 GiB",
    }
    lines = read_capped(expected, 3000, "models.keras.files", "load_file")
    for line, message in zip(lines, expected.values(), strict=True):
        assert message in line


def test_ten_times_mnist_opens_in_memory_in_proportion(tmp_path):
    x = np.zeros((100_000, 28, 28), "uint8")  # 78 MB
    np.save(tmp_path / "a.npy", x)
    np.savez_compressed(tmp_path / "a.npz", x=x)
    (tmp_path / "a.gz").write_bytes(gzip.compress(struct.pack(">4I", 0x803, *x.shape) + x.tobytes(), 1))
    assert read_capped(sorted(tmp_path.iterdir()), 200) == [str(x.shape)] * 3
    (tmp_path / "a.csv").write_text(("0," * 783 + "255\n") * len(x))  # 314 MB as int32
    assert read_capped([tmp_path / "a.csv"], 1000) == ["(100000, 784)"]
