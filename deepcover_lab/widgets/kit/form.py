"""A line of controls that is described by values, so that what it shows and what it means stand together."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import ipywidgets as w

from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.kit.style import set_visible

CONTROLS = {str: partial(w.Text, continuous_update=False), bool: partial(w.Checkbox, indent=False)}


class Field(NamedTuple):
    """A menu if it has `options`. `read` turns an entry into changes; by default it changes the field's name."""

    label: str
    value: Any
    width: int
    hint: str | None = None
    options: Any = None
    read: Callable[[Any], dict[str, Any]] | None = None
    traits: Mapping[str, Any] = {}


class Form(w.Box):
    """Calls `change(**changes)` for each edit that the user makes. `form[name]` is a field's control."""

    def __init__(self, panel: Panel, change: Callable[..., object]) -> None:
        self._panel, self._change = panel, change
        self._controls: dict[str, Any] = {}
        super().__init__(_dom_classes=["dc-controls"])

    def __getitem__(self, name: str) -> Any:
        return self._controls[name]

    def show(self, fields: Mapping[str, Field]) -> None:
        self._fields = fields
        with self._panel.quietly():
            for name, field in fields.items():
                control = self._controls.get(name) or self._add(name, field)
                if field.options is not None and control.options != tuple(field.options):
                    control.options = tuple(field.options)
                control.description, control.tooltip, control.value = field.label, field.hint, field.value
        for name, control in self._controls.items():
            set_visible(control, name in fields)
        self.children = [self._controls[name] for name in {**fields, **self._controls}]

    def _add(self, name: str, field: Field) -> Any:
        """Made whole, since each later change is a message to the page."""
        kind = CONTROLS.get(type(field.value), w.FloatText)
        kind = kind if field.options is None else partial(w.Dropdown, options=tuple(field.options))
        traits = {"description": field.label, "tooltip": field.hint, "value": field.value, **field.traits}
        self._controls[name] = control = kind(layout={"width": f"{field.width}px"}, **traits)
        self._panel.on(control, partial(self._edited, name))
        return control

    def _edited(self, name: str) -> None:
        """An entry that is refused is put back."""
        read, value = self._fields[name].read, self._controls[name].value
        try:
            self._change(**(read(value) if read else {name: value}))
        except Exception:
            self.show(self._fields)
            raise
