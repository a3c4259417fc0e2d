"""The kinds of model that can be tested."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the package imports this file as it starts, and must stay quick
    from deepcover_lab.models.model import Model


def open_model(source: Any, output: str | int | None) -> Model:
    """From a model or its path. A kind's library is imported only for a model of that kind."""
    from deepcover_lab.models import formats

    formats.refuse_pytorch_file(source)
    if formats.is_onnx(source):
        from deepcover_lab.models.onnx.model import OnnxModel

        return OnnxModel(source, output)
    if formats.is_torch_module(source):
        from deepcover_lab.models.torch import TorchModel

        return TorchModel(source, output)
    from deepcover_lab.models.keras.model import KerasModel

    return KerasModel(source, output)
