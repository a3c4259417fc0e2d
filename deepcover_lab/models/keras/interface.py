"""What a Keras model says of itself from outside: its inputs, its outputs and its loss."""

from collections.abc import Iterable, Mapping
from typing import Any

from deepcover_lab.errors import InputError
from deepcover_lab.models.keras import private, symbolic
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.program import Program, Ref, Step, is_graph
from deepcover_lab.models.keras.twins import HALVES
from deepcover_lab.models.outputs import for_output

STATEFUL = (
    "is stateful, so its values depend on the inputs that came before. "
    "Build the model with stateful=False and load the same weights."
)


class Interface:
    """Inputs and outputs are in Keras's order, and named by a dict's keys or else by their layers."""

    def __init__(self, model: Any) -> None:
        if not isinstance(model, keras.Model):
            raise InputError(
                "The model must be a Keras model, a torch.nn.Module, or the path of a .keras, .h5 or .onnx file, "
                f"not a {type(model).__name__}."
            )
        for layer in private.all_layers(model):
            if getattr(layer, "stateful", False):
                raise InputError(f"{layer.name!r} {STATEFUL}")
        self.model = model
        self.declares_types = bool(getattr(model, "inputs", None))
        self._inputs = private.structures(model)[0] if self.declares_types else _built_for(model)
        inputs = keras.tree.flatten(self._inputs)
        self.shapes = dict(zip(_names(self._inputs, "input"), (tuple(tensor.shape[1:]) for tensor in inputs)))
        self.dtypes = tuple("float32" if tensor.dtype in HALVES else tensor.dtype for tensor in inputs)
        if "string" in self.dtypes:
            raise InputError("The model takes text. Test the part of it that follows the text's encoding.")
        is_declared = self.declares_types and is_graph(model)
        self.output_names = _names(private.structures(model)[1] if is_declared else self._outputs(), "output")

    def nested(self, inputs: Iterable[Any]) -> Any:
        """As the model takes them."""
        return keras.tree.pack_sequence_as(self._inputs, list(inputs))

    def _outputs(self) -> Any:
        specs = [
            keras.KerasTensor((1, *(side or 32 for side in shape)), dtype)
            for shape, dtype in zip(self.shapes.values(), self.dtypes)
        ]
        step = Step("", self.model, (self.nested(map(Ref, range(len(specs)))),), {})
        return symbolic.output_specs(step, Program(len(specs), dict(enumerate(specs))))

    def loss_name(self, output: int | None) -> str:
        """In lower case without underscores, such as "binarycrossentropy"; empty if there is none."""
        loss = for_output(self.output_names, output, getattr(self.model, "loss", None))
        if isinstance(loss, Mapping):  # as a file holds it
            loss = loss.get("config") if loss.get("class_name") == "function" else loss.get("class_name")
        name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
        return "" if loss is None else name.lower().replace("_", "")


def _built_for(model: Any) -> Any:
    """A subclassed model records only the shapes of its first call."""
    shapes = next(iter((model.get_build_config() or {}).values()), None)
    if shapes is None or not model.weights:
        remedy = "Start it with `keras.Input(shape)`, or call" if is_graph(model) else "Call"
        raise InputError(f"The model has no input shape or no weights yet. {remedy} it once on some inputs.")
    return keras.tree.map_shape_structure(keras.KerasTensor, shapes)


def _names(tensors: Any, role: str) -> list[str]:
    leaves = keras.tree.flatten_with_path(tensors)
    if isinstance(tensors, Mapping) and len(tensors) == len(leaves):
        return [str(path[0]) for path, _ in leaves]
    makers = (private.maker_of(tensor) for _, tensor in leaves)
    return [f"{role}_{number}" if maker is None else maker.name for number, maker in enumerate(makers)]
