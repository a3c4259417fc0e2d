"""Tells an ONNX or a PyTorch model from a Keras one, without importing the library of any."""

import os
import sys
import zipfile
from pathlib import Path
from typing import Any

from deepcover_lab import limits
from deepcover_lab.errors import InputError

_KERAS_STARTS = (limits.ZIP_START, b"\x89HDF")
_OLD_PYTORCH = b"\x8a\x0al\xfc\x9cF"  # the number that such a file's first pickle holds


def is_onnx(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return _is_a(source, "onnx", "ModelProto")
    file, start = _file(source)
    if start[:1] == b"\x08":  # the first field is a version, which in a SavedModel is always 1
        return start[1:3] != b"\x01\x12"
    return file.suffix.lower() == ".onnx" and file.is_file() and not start.startswith(_KERAS_STARTS)


def is_torch_module(source: Any) -> bool:
    """On PyTorch's backend a Keras model is a module too."""
    return _is_a(source, "torch.nn", "Module") and not _is_a(source, "keras", "Layer")


def refuse_pytorch_file(source: Any) -> None:
    if isinstance(source, str | os.PathLike) and _is_pytorch_file(*(found := _file(source))):
        raise InputError(
            f"{found[0].name} is a PyTorch file, which is never opened because it can run code. Build the module "
            "with its own code, and pass that:\n"
            "  model = YourModule()\n"
            f"  model.load_state_dict(torch.load({str(source)!r}, weights_only=True))\n"
            "  subject = dc.Subject(model, x, y)\n"
            "Or export it, and give the .onnx file:\n"
            "  torch.onnx.export(model.eval(), (example_batch,), 'model.onnx')"
        )


def _is_a(source: Any, module: str, kind: str) -> bool:
    """Whoever holds such an object has imported its library."""
    return isinstance(source, getattr(sys.modules.get(module), kind, ()))


def _file(path: str | os.PathLike) -> tuple[Path, bytes]:
    """With its first bytes. A folder has none."""
    file = limits.local_path(path)
    with limits.reading(file):
        remedy = "Test a smaller model, or load it yourself."
        return file, b"" if file.is_dir() else limits.checked_start(file, remedy)


def _is_pytorch_file(file: Path, start: bytes) -> bool:
    if not start.startswith(limits.ZIP_START):
        return start[:1] == b"\x80" and (start[2:8] == _OLD_PYTORCH or b"torch" in start)
    with limits.reading(file), zipfile.ZipFile(file) as archive:
        return any(name.endswith(("data.pkl", "/archive_format")) for name in archive.namelist())
