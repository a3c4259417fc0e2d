"""One background thread, on which the newest job replaces any older one."""

import contextvars
import logging
import threading
import time
from collections.abc import Callable
from functools import partial

type Cancelled = Callable[[], bool]
SENDING_SECONDS = 0.01


class Worker:
    """Runs jobs one at a time, on one thread that lives from the first job until `close`.

    A new thread for each job would make the process grow: glibc hands threads its arenas in turn, and each
    arena keeps the memory of the largest job that it has seen.
    """

    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._thread = threading.Thread(target=self._serve, name="deepcover-worker", daemon=True)
        self._waiting: Callable[[], None] | None = None
        self._superseded = threading.Event()  # of the newest job
        self._stopped = threading.Event()  # likewise
        self._idle = threading.Event()
        self._idle.set()
        self._closed = False

    def submit[Result](
        self,
        job: Callable[[Cancelled], Result],
        on_done: Callable[[Result], object],
        on_error: Callable[[Exception], object],
    ) -> None:
        """Run `job(cancelled)` in place of any earlier job; do nothing once closed.

        `on_done` gets the result, and `on_error` whatever `job` or `on_done` raises. Both run on the
        worker's thread, and may submit again. Once this call returns, no earlier job is delivered.
        """
        with self._lock:
            if self._closed:
                return
            self.cancel()
            self._superseded, self._stopped = threading.Event(), threading.Event()
            # The caller's context tells ipykernel where the job's output and widget updates belong.
            context, work = contextvars.copy_context(), partial(job, self._stopped.is_set)
            self._waiting = partial(context.run, self._run, work, on_done, on_error, self._superseded.is_set)
            self._idle.clear()
            self._lock.notify()
            if self._thread.ident is None:
                self._thread.start()

    def meanwhile(self, cancelled: Cancelled, show: Callable[[], object]) -> None:
        """For a job to show something before it ends, unless it has been cancelled."""
        with self._lock:
            if not cancelled():
                show()
        time.sleep(SENDING_SECONDS)  # a busy job would starve the kernel's thread that sends it

    def stop(self) -> None:
        """Tell the newest job to end early. What it then returns is delivered."""
        self._stopped.set()

    def cancel(self) -> None:
        """Drop the waiting job, and tell the running one that its result is not wanted."""
        with self._lock:
            self._superseded.set()
            self.stop()
            self._waiting = None

    def wait(self, timeout: float | None = None) -> bool:
        """Block until all work is done and delivered. False if `timeout` seconds pass first."""
        return self._idle.wait(timeout)

    def close(self) -> None:
        """Cancel, and take no more jobs."""
        with self._lock:
            self._closed = True
            self.cancel()
            self._lock.notify()

    def _serve(self) -> None:
        while run := self._next():
            try:
                run()
            except BaseException:  # the thread must live to take the next job and to release wait()
                logging.getLogger(__name__).exception("A background job failed, and could not report it.")
            del run  # an idle thread keeps no job alive

    def _next(self) -> Callable[[], None] | None:
        """Blocks until there is a job; None once closed."""
        with self._lock:
            while self._waiting is None:
                self._idle.set()
                if self._closed:
                    return None
                self._lock.wait()
            run, self._waiting = self._waiting, None
            return run

    def _run[Result](
        self,
        work: Callable[[], Result],
        on_done: Callable[[Result], object],
        on_error: Callable[[Exception], object],
        cancelled: Cancelled,
    ) -> None:
        try:
            result = work()
            with self._lock:
                if not cancelled():
                    on_done(result)
        except Exception as error:
            with self._lock:
                if not cancelled():
                    on_error(error)
