"""Work that is of use only once it is whole: what it is doing, how far it has come, and Stop."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as w

from deepcover_lab.coverage.progress import Stopped
from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.kit.style import progress_html, set_visible
from deepcover_lab.widgets.kit.worker import Cancelled

type Tell = Callable[..., None]  # (doing, share done if known); once stopped, it raises to end the job


class Errand(w.Box):
    """A line that shows if a job lasts. Stop returns at once, even from a step that cannot be interrupted."""

    def __init__(
        self,
        panel: Panel,
        on_error: Callable[[Exception], object] | None = None,
        on_stop: Callable[[], object] = bool,
    ) -> None:
        self._panel, self._worker, self._on_error = panel, panel.new_worker(), on_error or panel.fail
        self._newest: object = None
        self.status = w.HTML()
        self.button = panel.button("Stop", self.stop, icon="stop")
        panel.on(self.button, on_stop)
        super().__init__([self.button, self.status], _dom_classes=["dc-errand"], layout={"display": "none"})

    def run(self, doing: str, job: Callable[[Tell], Any], then: Callable[[Any], object]) -> None:
        """In place of any earlier job. `then` gets the result, and may run the next."""

        def tell(cancelled: Cancelled, doing: str, share: float | None = None) -> None:
            worker.meanwhile(cancelled, partial(self._say, doing, share))
            if cancelled():
                raise Stopped

        def end(deliver: Callable[[Any], object], outcome: Any) -> None:
            deliver(outcome)
            set_visible(self, self._newest not in (job, None))

        (worker := self._worker).cancel()
        self._newest = job
        self._say(doing)
        set_visible(self, True)
        worker.submit(
            lambda cancelled: job(partial(tell, cancelled)), partial(end, then), partial(end, self._on_error)
        )

    def cancel(self) -> None:
        """Drop the job. The next waits for it to end."""
        self._worker.cancel()
        self._newest = None
        set_visible(self, False)

    def stop(self) -> None:
        """Drop the job, and leave it to end on its own thread."""
        self.cancel()
        if not self._worker.wait(0):
            self._worker = self._panel.new_worker(replacing=self._worker)

    def _say(self, doing: str, share: float | None = None) -> None:
        self.status.value = progress_html(doing, share)
