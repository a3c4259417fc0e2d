"""A file, given by its path or uploaded."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from deepcover_lab.errors import InputError
from deepcover_lab.widgets.kit.style import set_visible
from deepcover_lab.widgets.kit.upload import Upload


class FileField(w.HBox):
    def __init__(
        self, what: str, hint: str, on_change: Callable[[], object], on_error: Callable[[Exception], object]
    ) -> None:
        self.text = w.Text(description=what, placeholder=hint, layout={"flex": "1", "width": "auto"})
        self.upload = Upload(on_error, description=f"Upload {what.lower()}", layout={"width": "92px"})
        self.remove = w.Button(description="Remove", layout={"width": "auto", "display": "none"})
        self._hint, self._on_change = hint, on_change
        self.remove.on_click(lambda _: self.upload.discard())
        self.text.observe(self._typed, "value")
        self.upload.observe(self._uploading, ["name", "progress"])
        super().__init__([self.text, self.remove, self.upload], layout={"align_items": "center"})

    @property
    def path(self) -> str | None:
        if self.upload.path and self.upload.progress < 1:
            raise InputError(f"{self.upload.name} is still on its way. Open it once it has arrived.")
        return str(self.upload.path or self.text.value.strip()) or None

    def clear(self) -> None:
        self.text.value = ""
        self.upload.discard()

    def _typed(self, _change: Any) -> None:
        if self.text.value:
            self.upload.discard()
        self._on_change()

    def _uploading(self, change: Any) -> None:
        name, progress = self.upload.name, self.upload.progress
        if name:
            self.text.value = ""
        if change.name == "name":
            self._on_change()
        state = "uploaded" if progress == 1 else f"{progress:.0%}"
        self.text.placeholder = f"{name} ({state})" if name else self._hint
        (self.add_class if name else self.remove_class)("dc-uploaded")
        set_visible(self.remove, bool(name))
