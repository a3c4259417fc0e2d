"""The file that a sweep grows in. Once the sweep is under way, no trouble with it costs any work."""

import contextlib
import os
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

from deepcover_lab.coverage.saving import cannot_save, locked, replace_file, resolved
from deepcover_lab.coverage.tally import Tally
from deepcover_lab.errors import InputError


class SaveWarning(UserWarning):
    """The suite is not in the file that was asked for."""


class UnsavedWarning(SaveWarning):
    """Nor is it in any other."""


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path, self._contents = path, _checksums(path)
        self._rescue: Path | None = None  # in the temporary folder, while `path` fails
        self._last_saved_in: Path | None = path

    def begin(self, suite: Tally) -> None:
        """So that a bad path shows before any work is done."""
        try:
            if not self.path.exists():
                self._write(suite)
        except OSError as error:
            raise cannot_save(self.path, error.strerror) from error

    def save(self, suite: Tally) -> Path | None:
        """The file that now holds the suite, if any does."""
        before = self._last_saved_in
        try:
            self._write(suite)
        except (OSError, InputError) as error:
            self._last_saved_in = self._save_elsewhere(suite)
            if self._last_saved_in != before:
                self._warn(getattr(error, "strerror", None) or error)
        else:
            self._last_saved_in = self.path
            self._drop_rescue()
        return self._last_saved_in

    def _write(self, suite: Tally) -> None:
        if _checksums(self.path) not in (None, self._contents):  # the lock binds only those who take it
            raise FileExistsError("something else has written a suite there")
        replace_file(suite, self.path)
        self._contents = _checksums(self.path)

    def _save_elsewhere(self, suite: Tally) -> Path | None:
        try:
            if self._rescue is None:
                descriptor, name = tempfile.mkstemp(".npz", f"{self.path.stem}-")
                os.close(descriptor)
                self._rescue = Path(name)
            replace_file(suite, self._rescue)
        except OSError:
            if self._rescue and not _checksums(self._rescue):
                self._drop_rescue()
            return None
        return self._rescue

    def _drop_rescue(self) -> None:
        if self._rescue:
            with contextlib.suppress(OSError):
                self._rescue.unlink()
        self._rescue = None

    def _warn(self, cause: object) -> None:
        found = f"The suite could not be saved to {self.path} ({cause})"
        if self._last_saved_in:
            warnings.warn(SaveWarning(f"{found}, so it is saved as {self._rescue}."), stacklevel=2)
        else:
            kept = f" {self._rescue} keeps the last save." if self._rescue else ""
            warnings.warn(UnsavedWarning(f"{found}, nor in the temporary folder.{kept}"), stacklevel=2)


@contextlib.contextmanager
def checkpoint_at(path: str | Path | None) -> Iterator[Checkpoint | None]:
    if path is None:
        yield None
        return
    with locked(path := resolved(path)):
        yield Checkpoint(path)


def _checksums(path: Path) -> list[int] | None:
    """Of the archive's members. Its times and inode would not do: a synced folder changes those."""
    with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return [member.CRC for member in archive.infolist()]
    return None
