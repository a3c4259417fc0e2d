"""A widget that shows a Bokeh figure or layout, and keeps it in step with Python."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import traitlets
from bokeh.core.json_encoder import serialize_json
from bokeh.core.serialization import Buffer, Serialized, Serializer
from bokeh.core.types import ID
from bokeh.document import Document
from bokeh.document.events import ColumnDataChangedEvent, DocumentPatchedEvent, ModelChangedEvent
from bokeh.model import Model
from bokeh.models import ColumnDataSource
from bokeh.models.ui import UIElement

from deepcover_lab.errors import InputError
from deepcover_lab.widgets.kit.library import LIBRARY, BokehWidget

type Keys = Mapping[str, Callable[[bool], object]]


class BokehHost(BokehWidget):
    """Shows `model`, offline. Change it from any thread, and every view of the widget follows.

    Make a thread's changes inside `hold()`, so that a view that opens meanwhile sees all or none.
    Register `on_event` callbacks before the model is shown. Colours of text, axes, grids and
    backgrounds that are left at Bokeh's defaults follow the Jupyter theme, and so does the line
    of a glyph tagged "paper", which takes the page's colour.

    A click is a `Tap` and a drag is a pan, however slow or quick. While the picture has the focus,
    a key that is in `keys`, such as "ArrowLeft", calls its function with whether shift is down.

    Each figure's element has the class `deepcover-host`, the attribute `data-paints`, which rises by one
    when a change of the figures has been drawn, and the properties `bokehDocument` and `bokehView`.
    """

    _keys = traitlets.List[str]().tag(sync=True)

    def __init__(self, model: Model, *others: Model, keys: Keys | None = None, **traits: Any) -> None:
        self._on_key = dict(keys or {})
        # Never held while a caller's code runs, so it cannot deadlock with a caller's own locks.
        self._lock = threading.RLock()
        self._holds = 0
        self._document = Document()
        self._edition = 0  # counts calls of show(), to tell patches for replaced content apart
        self._watched = False
        self._sent: set[Model] = set()  # the models that every view has
        self._changed: dict[tuple[Model, str], Any] = {}  # the view that made each change, or None
        self._waiting: set[str | None] = set()  # views that need the whole document; None is all
        super().__init__(_keys=list(self._on_key), **traits)
        self.on_msg(self._receive)
        self.show(model, *others)

    def show(self, model: Model, *others: Model) -> None:
        """Replace the content. Changing the models already on show is much quicker."""
        if not isinstance(model, UIElement):
            raise InputError(f"BokehHost shows a Bokeh figure or layout, not a {type(model).__name__}.")
        if any(part.document not in (None, self._document) for part in model.references()):
            raise InputError("This figure is on show elsewhere. Display that widget again, or close it.")
        with self.hold(), self._lock:
            self._document.clear()
            self._document = Document()
            with self._document.models.freeze():
                for root in (model, *others):
                    self._document.add_root(root)
            self._document.on_change(self._record)
            self.model = model
            self._edition += 1
            self._sent.clear()
            self._changed.clear()
            self._waiting = {None}

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Send all the changes made in the block as one message, for one repaint."""
        with self._lock:
            self._holds += 1
        try:
            yield
        finally:
            with self._lock:
                self._holds -= 1
                if not self._holds:
                    self._flush()

    def press(self, key: str, shift: bool = False) -> None:
        with self.hold():
            self._on_key[key](shift)

    def close(self) -> None:
        """Remove every view, and let go of the figure."""
        with self._lock:
            if self.comm is None:
                return
            self._watched = False
            self._document.clear()
            self._sent.clear()
            self._changed.clear()
            self._on_key.clear()
            self.__dict__.pop("model", None)
            self.on_msg(self._receive, remove=True)
            super().close()
            self.layout.close()

    def _record(self, event: Any) -> None:
        if not hasattr(event, "attr"):
            return
        with self.hold(), self._lock:
            # A callback's answer to a change is reported before the change, and must still reach its view.
            key = (event.model, event.attr)
            if event.setter is None or key not in self._changed:
                self._changed[key] = event.setter

    def _flush(self) -> None:
        changed, self._changed = self._changed, {}
        waiting, self._waiting = self._waiting, set()
        if not self._watched:
            return
        if changed and self._sent:
            self._send_patches(changed)
        for view in waiting:
            self._send_json(self._document.to_json(), kind="document", to=view, edition=self._edition)
            self._sent = self._sent or set(self._document.models)

    def _send_patches(self, changed: dict[tuple[Model, str], Any]) -> None:
        # A model that the page has not seen travels whole, inside the change that adds it.
        # Bokeh's own record is not enough: any patch from the page marks all models as seen.
        self._sent &= self._document.models.synced_references
        by_origin: dict[str | None, list[DocumentPatchedEvent]] = {}
        for (model, name), origin in changed.items():
            if model in self._sent and not model.lookup(name).property.readonly:
                by_origin.setdefault(origin, []).append(self._current_value(model, name))
        for origin, events in by_origin.items():
            serializer = Serializer(references=self._sent)
            patch = {"events": serializer.encode(events)}
            self._send_json(Serialized(patch, serializer.buffers), kind="patch", origin=origin)
            self._sent = set(filter(serializer.has_ref, self._document.models))
        self._document.models.flush_synced()

    def _current_value(self, model: Model, name: str) -> DocumentPatchedEvent:
        """Values are sent, not steps such as `stream`, so that hearing one twice does no harm."""
        if isinstance(model, ColumnDataSource) and name == "data":
            return ColumnDataChangedEvent(self._document, model, name)
        return ModelChangedEvent(self._document, model, name, model.lookup(name).get_value(model))

    def _send_json(self, body: Serialized[Any], **header: Any) -> None:
        buffers = body.buffers or []
        message = {**header, "json": serialize_json(body), "ids": [buffer.id for buffer in buffers]}
        self.send(message, [buffer.to_bytes() for buffer in buffers])

    def _receive(self, _widget: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        match message.get("kind"):
            case "library":
                self.send({"kind": "library", "to": message["view"]}, [LIBRARY.read_bytes()])
            case "open":
                with self.hold(), self._lock:
                    self._watched = True
                    self._waiting.add(message["view"])
            case "key":
                self.press(message["key"], message["shift"])
            case "patch" if message["edition"] == self._edition:
                arrays = [Buffer(ID(str(index)), data) for index, data in enumerate(buffers)]
                patch = Serialized(json.loads(message["json"]), arrays)
                with self.hold():
                    self._document.apply_json_patch(patch, setter=message["view"])
