"""ONNX and ONNX Runtime, which are an extra."""

from deepcover_lab.errors import InputError

try:
    import onnx
    import onnx.inliner
    import onnx.version_converter
    import onnxruntime
except ModuleNotFoundError as error:
    raise InputError(
        f'ONNX models need the package {error.name}. In the project\'s folder, run: pip install ".[onnx]"'
    ) from error

__all__ = ["onnx", "onnxruntime"]
