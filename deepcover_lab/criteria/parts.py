"""Small values whose typed fields give their checks, their printed form and their JSON."""

from dataclasses import dataclass, fields
from functools import cache
from numbers import Real
from typing import Annotated, Any, get_args, get_type_hints

from deepcover_lab.errors import InputError

Share = Annotated[float, "from 0 to 1"]
PARTS: dict[str, type[Part]] = {}


@dataclass(frozen=True, repr=False)
class Part:
    """A criterion, a value function or a layer distance. A subclass registers itself by name."""

    def __init_subclass__(cls) -> None:
        if not cls.__name__.startswith("_"):
            PARTS[cls.__name__] = cls

    def __post_init__(self) -> None:
        for name, value in self.options.items():
            kind = self.types()[name]
            if kind == Share and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise InputError(f"{name} is a share, from 0 to 1, not {value!r}.")
            if not isinstance(value, Real if kind in (Share, float) else kind):
                wanted = " or ".join(part.__name__ for part in kinds_of(kind)) or kind.__name__
                raise InputError(f"{self.name}'s {name} must be a {wanted}, not {value!r}.")

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.options.values()))})"

    @classmethod
    @cache
    def types(cls) -> dict[str, Any]:
        hints = get_type_hints(cls, include_extras=True)
        return {field.name: hints[field.name] for field in fields(cls)}

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def options(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def kinds_of(annotation: Any) -> list[Any]:
    """The parts that a field takes; none for a number."""
    fitting = [] if annotation == Share else [part for part in PARTS.values() if issubclass(part, annotation)]
    bases = annotation, *get_args(annotation)
    return [part for part in fitting if part not in bases] or fitting


def to_json(value: Any) -> Any:
    if isinstance(value, Part):
        return {"kind": value.name} | {name: to_json(option) for name, option in value.options.items()}
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else value


def from_json(data: Any) -> Any:
    if not isinstance(data, dict):
        return int(data) if isinstance(data, float) and data.is_integer() else data
    if data["kind"] not in PARTS:
        raise InputError(
            f"The suite uses a class of its maker's own, {data['kind']!r}. Define or import it first."
        )
    return PARTS[data["kind"]](**{name: from_json(value) for name, value in data.items() if name != "kind"})
