"""The one progress bar. It draws in a notebook and on a terminal, and never into a pipe."""

import threading
from collections.abc import Callable

from tqdm.auto import tqdm

DELAY_S = 1


def progress_bar(progress: object, title: str, unit: str, total: int | None = None, done: int = 0) -> tqdm:
    """Only if `progress` is True, and on the main thread: the lab shows its own."""
    is_shown = progress is True and threading.current_thread() is threading.main_thread()
    looks = {"delay": DELAY_S, "miniters": 0, "leave": False, "disable": None if is_shown else True}
    return tqdm(desc=title, total=total, initial=done, unit=f" {unit}", **looks)


def ticking(bar: tqdm, cancelled: Callable[[], bool], by: int) -> Callable[[], bool]:
    """The same test, which also moves the bar on. A search asks it often, so even 0 keeps the bar alive."""

    def tick() -> bool:
        bar.update(by)
        return cancelled()

    return tick
