"""The one progress bar. It draws in a notebook and on a terminal, and never into a pipe."""

import threading

from tqdm.auto import tqdm

DELAY_S = 1


def progress_bar(progress: object, title: str, unit: str, total: int | None = None, done: int = 0) -> tqdm:
    """Only if `progress` is True, and on the main thread: the lab shows its own. `update(0)` keeps its clock going."""
    is_shown = progress is True and threading.current_thread() is threading.main_thread()
    looks = {"delay": DELAY_S, "miniters": 0, "leave": False, "disable": None if is_shown else True}
    return tqdm(desc=title, total=total, initial=done, unit=f" {unit}", **looks)
