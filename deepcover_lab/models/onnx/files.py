"""Reads an ONNX file, with the weights beside it, and refuses what would read other files or exhaust memory."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from deepcover_lab import limits
from deepcover_lab.errors import InputError
from deepcover_lab.models.onnx.libraries import onnx

MAX_FILE_BYTES = 2**31  # Protocol Buffers can hold no more
MAX_NODES = 20_000
OLDEST_OPSET = 7  # that ONNX Runtime runs
SMALLER = "Test a smaller model, or a part of this one."


def load_file(path: str | os.PathLike) -> onnx.ModelProto:
    file = limits.local_path(path)
    with limits.reading(file):
        if (size := file.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(
                f"{file.name} holds {size / 2**30:,.2f} GiB, over ONNX's limit of 2 GiB. "
                "Save the weights in a file beside it, as external data."
            )
        limits.checked_start(file, SMALLER)
        return complete(onnx.load_model_from_string(file.read_bytes()), file, is_saved=True)


def complete(model: onnx.ModelProto, file: Path, *, is_saved: bool) -> onnx.ModelProto:
    """With its functions written out, an opset that runs, and all its weights. It may change `model`."""
    if not (model.graph.node and model.graph.output and opset_of(model)):
        raise InputError(
            f"{file.name} holds no whole ONNX graph. It may be cut off: save or download it again."
        )
    _check_nodes(model, file)
    limits.check_unpacked(file, sum(map(_bytes, _tensors(model))), SMALLER)
    if model.functions:
        model = onnx.inliner.inline_local_functions(model, convert_version=True)
    if opset_of(model) < OLDEST_OPSET:
        model = onnx.version_converter.convert_version(model, OLDEST_OPSET)
    outside = [tensor for tensor in _tensors(model) if tensor.data_location == tensor.EXTERNAL]
    if outside and not is_saved:
        raise InputError("This model's weights are in another file. Give the model's path instead.")
    for tensor in outside:
        tensor.raw_data = _read_beside(tensor, file)
        tensor.data_location = tensor.DEFAULT
        del tensor.external_data[:]
    return model


def opset_of(model: onnx.ModelProto) -> int:
    return max((opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")), default=0)


def _check_nodes(model: onnx.ModelProto, file: Path) -> None:
    """Functions that call each other can make a small file a vast graph."""
    bodies = {(body.domain, body.name, body.overload): body for body in model.functions}

    def count(graph: Any) -> int:
        return sum(called(n.domain, n.op_type, n.overload) for n in _parts(graph, onnx.NodeProto))

    @cache
    def called(*key: str) -> int:
        return count(bodies[key]) if key in bodies else 1

    if (total := count(model.graph)) > MAX_NODES:
        raise InputError(f"{file.name} has {total:,} nodes, over the limit of {MAX_NODES:,}. {SMALLER}")


def _parts(message: Any, kind: type) -> Iterator[Any]:
    """Every part of this kind, however deep: in attributes, branches and functions too."""
    if isinstance(message, kind):
        yield message
    if not isinstance(message, onnx.TensorProto | onnx.ValueInfoProto):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if hasattr(value, "ListFields") else value:
                    yield from _parts(part, kind)


def _tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    return _parts(model, onnx.TensorProto)


def _bytes(tensor: onnx.TensorProto) -> int:
    return abs(math.prod(tensor.dims)) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize


def _read_beside(tensor: onnx.TensorProto, file: Path) -> bytes:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    weights = (file.parent / location).resolve()
    # In Hugging Face's cache both files are links, into one other folder.
    is_beside = weights.is_relative_to(file.parent.resolve()) or weights.parent == file.resolve().parent
    if Path(location).anchor or ".." in Path(location).parts or not is_beside:
        raise InputError(
            f"{file.name} takes weights from {location!r}, which is not a file in its own folder, so it is "
            "never read. Save the model again, with its weights inside it or beside it."
        )
    if not weights.is_file():
        raise InputError(f"{file.name} keeps its weights in {location!r}. Put that file in the same folder.")
    offset, size = int(entries.get("offset", 0)), min(int(entries.get("length", 2**62)), _bytes(tensor))
    if not 0 <= offset <= offset + size <= weights.stat().st_size:
        raise InputError(f"{location}, the weights of {file.name}, is cut off. Save or download it again.")
    with weights.open("rb") as content:
        content.seek(offset)
        return content.read(size)
