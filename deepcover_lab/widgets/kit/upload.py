"""An upload button for files of any size that the readers take. ipywidgets' own sends one message."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from deepcover_lab import limits
from deepcover_lab.errors import InputError


class Upload(anywidget.AnyWidget):
    """Keeps one file in a private temporary folder, until `discard`, `close` or the end of the kernel."""

    _esm = Path(__file__).with_name("upload.js").read_text(encoding="utf-8")
    description = traitlets.Unicode().tag(sync=True)
    name = traitlets.Unicode()
    progress = traitlets.Float()  # 0 to 1

    def __init__(self, on_error: Callable[[Exception], object], **traits: Any) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._id, self._size, self._on_error = None, 0, on_error
        super().__init__(**traits)
        self.on_msg(self._receive)

    @property
    def path(self) -> Path | None:
        """None until a file is chosen. The file is whole once `progress` is 1."""
        return Path(self._folder.name, self.name) if self._folder else None

    def discard(self) -> None:
        if self._folder:
            self._folder.cleanup()
        self._folder = self._id = None
        self.name, self.progress = "", 0

    def close(self) -> None:
        if self.comm is not None:
            self.discard()
            self.layout.close()
        super().close()

    def _receive(self, _widget: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        try:
            if message["kind"] == "start":
                self._start(message["id"], Path(message["name"]).name, message["size"])
            elif message["id"] == self._id and message["kind"] == "piece":
                self._append(buffers[0])
            elif message["id"] == self._id:
                raise InputError(f"The browser could not read {self.name}: {message['reason']}")
        except (InputError, OSError) as error:
            self.discard()
            self._on_error(error)

    def _start(self, upload: Any, name: str, size: int) -> None:
        self.discard()
        if size > limits.MAX_FILE_BYTES:
            limit = limits.MAX_FILE_BYTES / 2**30
            raise InputError(f"{name} is over the limit of {limit:g} GiB. Use a smaller file.")
        self._folder = tempfile.TemporaryDirectory(prefix="deepcover-upload-")
        self._id, self._size, self.name = upload, size, name
        self._append(memoryview(b""))

    def _append(self, piece: memoryview) -> None:
        assert self.path
        with self.path.open("ab") as file:
            file.write(piece)
            received = file.tell()
        self.progress = received / self._size if self._size else 1
        if received < self._size:
            self.send({"id": self._id, "offset": received})
