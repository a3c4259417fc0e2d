"""A PyTorch module, exported to ONNX for the user and checked against the module."""

import importlib.util
import inspect
import itertools
import logging
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.models.model import WEIGHTS_CHANGED
from deepcover_lab.models.onnx import files
from deepcover_lab.models.onnx.model import TOLERANCE, OnnxModel
from deepcover_lab.network.arrays import Array, Shape

torch = importlib.import_module("torch")  # a plain import would have mypy read the whole of PyTorch

GPU_TOLERANCE = 1e-2  # a GPU may multiply in TF32
HALF_TOLERANCE = 5e-2
MOST_TRIES = 200  # of the shapes and types in which the module might take its inputs


class TorchModel(OnnxModel):
    """A `Model`. A module declares no shapes, so it is exported once those of the data are known."""

    def __init__(self, source: Any, output: str | int | None) -> None:
        if not importlib.util.find_spec("onnxscript"):
            raise InputError(
                "PyTorch's exporter needs onnxscript. In the project's folder, run: pip install \".[torch]\""
            )
        self.source, self.name, self._chosen = source, type(source).__name__, output
        self._file = Path(self.name)
        self.declared_shapes = dict.fromkeys(_parameters(source))
        floats = (tensor for tensor in source.state_dict().values() if _is_float(tensor))
        self._weight = next(floats, torch.zeros(0))  # inputs go to its device, in its type

    def build(self, *shapes: Shape) -> None:
        with _for_inference(self.source):
            self._examples, result, self._takes_pairs = self._find_call(shapes)
            model = self._export(tuple(example[:1].clone() for example in self._examples), result)
        self._state = {name: tensor.clone() for name, tensor in _tensors(self.source).items()}
        self._open(model, self._chosen)
        super().build(*(tuple(example.shape[1:]) or (1,) for example in self._examples))

    def _export(self, examples: tuple[Any, ...], result: Any) -> Any:
        keys = [str(k) for k in result if result[k] is not None] if isinstance(result, Mapping) else None
        try:
            with _quietly():
                names = {"input_names": list(self.declared_shapes), "output_names": keys}
                program = torch.onnx.export(self.source, examples, dynamo=True, verbose=False, **names)
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0][:300]
            raise InputError(
                f"{self.name} cannot be exported by torch.onnx.export. ({cause}) Pass a plain module, whose control "
                "flow does not depend on its input's values; or export it yourself, and give the .onnx file."
            ) from error
        return files.complete(program.model_proto, self._file, is_saved=False)

    def _find_call(self, shapes: Sequence[Shape]) -> tuple[list[Any], Any, bool]:
        """Inputs that the module takes, its result, and whether it takes a batch of two.

        The data may lack a channel axis, the module may want it flat, and ids must be integers.
        """
        forms = [
            dict.fromkeys([shape, (1, *shape), (math.prod(shape),), *[()] * (shape == (1,))])
            for shape in shapes
        ]
        types = [(self._weight.dtype, torch.int64)] * len(shapes)
        errors: list[Exception] = []
        for batch in (2, 1):
            tries = itertools.product(itertools.product(*forms), itertools.product(*types))
            for sides, dtypes in itertools.islice(tries, MOST_TRIES):
                examples = [
                    torch.zeros((batch, *shape), dtype=dtype, device=self._weight.device)
                    for shape, dtype in zip(sides, dtypes)
                ]
                try:
                    result = self.source(*examples)
                except Exception as error:  # the user's own code may raise anything
                    errors.append(error)
                    continue
                if batch == 1 or any(tensor.shape[:1] == (batch,) for tensor in _flat(result)):
                    return examples, result, batch == 2
        raise InputError(
            f"{self.name} cannot run on inputs of shape {' and '.join(map(str, shapes))}: {errors[0]} "
            "(PyTorch takes pictures with their channels first: np.moveaxis(x, -1, 1).)"
        ) from errors[0]

    def for_output(self, given: Any) -> Any:
        return given[self._chosen] if isinstance(given, Mapping) and self._chosen in given else given

    def _whole(self, x: Array) -> Array:
        results = []
        with _for_inference(self.source):
            for rows in [x] if self._takes_pairs and len(x) > 1 else x[:, None]:
                inputs = [
                    torch.tensor(values).reshape(-1, *example.shape[1:]).to(example)
                    for values, example in zip(self._split(rows).values(), self._examples)
                ]
                result = _flat(self.source(*inputs))[self.output or 0]
                results.append(result.cpu().double().numpy().reshape(len(rows), -1))
        return np.concatenate(results)

    @property
    def _tolerance(self) -> float:
        if self._weight.dtype.itemsize < 4:
            return HALF_TOLERANCE
        return TOLERANCE if self._weight.device.type == "cpu" else GPU_TOLERANCE

    def check_unchanged(self) -> None:
        now = _tensors(self.source)
        if now.keys() != self._state.keys() or not all(
            torch.equal(now[name].to(tensor.device), tensor) for name, tensor in self._state.items()
        ):
            raise InputError(WEIGHTS_CHANGED)


def _parameters(module: Any) -> list[str]:
    """The names of the inputs that `forward` needs; or of its first, if it needs none."""
    signature = inspect.signature(module.forward).parameters.values()
    named = [p for p in signature if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [p.name for p in named if p.default is p.empty] or [named[0].name if named else "input"]


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _tensors(module: Any) -> dict[str, Any]:
    return {name: value for name, value in module.state_dict().items() if isinstance(value, torch.Tensor)}


def _flat(result: Any) -> list[Any]:
    """The tensors in a module's result, in the exporter's order."""
    if isinstance(result, Mapping | list | tuple):
        parts = result.values() if isinstance(result, Mapping) else result
        return [tensor for part in parts for tensor in _flat(part)]
    return [result] if isinstance(result, torch.Tensor) else []


@contextmanager
def _for_inference(module: Any) -> Iterator[None]:
    """Each part gets its own mode back, since a user may have frozen some."""
    modes = [(part, part.training) for part in module.modules()]
    try:
        with torch.no_grad():
            module.eval()
            yield
    finally:
        for part, training in modes:
            part.training = training


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own insides, and of torchvision's absence."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    try:
        logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
