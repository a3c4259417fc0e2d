"""Keeps the garbage collector from taking much of the time."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For short work. Pyomo makes an object for each term, and its own PauseGC fails when two threads use it."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@contextlib.contextmanager
def making_old() -> Iterator[None]:
    """For imports. What they make goes straight to the oldest generation, and so sets off no full collection."""
    with collector_paused():
        yield
        with collecting_only_new():  # thawed objects count as old
            pass


@contextlib.contextmanager
def collecting_only_new() -> Iterator[None]:
    """For long work. A full collection would walk through all of Keras and JAX."""
    with contextlib.ExitStack() as undo:
        if not gc.get_freeze_count():
            gc.freeze()
            undo.callback(gc.unfreeze)
        yield
