"""Replaces a suite's file in one step, and keeps two writers apart."""

import contextlib
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock

from deepcover_lab.coverage.suite_file import is_suite, write_suite
from deepcover_lab.coverage.tally import Tally
from deepcover_lab.errors import InputError

PAUSES_S = (0.05, 0.1, 0.2, 0.4, 0.8)  # on Windows, a scanner may hold the file open for a moment


def resolved(path: str | os.PathLike) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def cannot_save(path: Path, cause: object) -> InputError:
    return InputError(f"The suite cannot be saved as {path}: {cause}. Choose another path.")


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system frees the lock however its holder ends."""
    if os.path.isdir(path) or not os.path.isdir(path.parent):
        raise cannot_save(path, "it is a folder" if os.path.isdir(path) else "there is no such folder")
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another run is writing {path}. Wait for it, or choose another path.") from None
    except OSError as error:
        raise cannot_save(path, error.strerror) from error
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # Windows lets no open file go
            os.unlink(lock.lock_file)
        lock.release()


def replace_file(suite: Tally, path: Path) -> None:
    """A failure leaves the old file whole."""
    if path.is_file() and path.stat().st_size and not is_suite(path):
        raise InputError(f"{path} exists and is not a suite, so it is left alone. Choose another path.")
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with draft.open("wb") as file:
            if path.is_file():
                shutil.copymode(path, draft)  # it holds the user's data, and may have been made private
            write_suite(suite, file)
            file.flush()
            os.fsync(file.fileno())
        for pause in PAUSES_S:
            with contextlib.suppress(PermissionError):
                draft.replace(path)
                return
            time.sleep(pause)
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
