import contextvars
import threading
import weakref

import pytest

from deepcover_lab.widgets.kit.worker import Worker


class Bench:
    """A worker, what it delivered, and a job that runs until released."""

    def __init__(self):
        self.worker = Worker()
        self.results, self.errors, self.saw_cancelled = [], [], []
        self.release = threading.Event()

    def submit(self, job):
        self.worker.submit(job, self.results.append, self.errors.append)

    def block(self, then=lambda: "old"):
        started = threading.Event()

        def job(cancelled):
            started.set()
            self.release.wait(30)
            self.saw_cancelled.append(cancelled())
            return then()

        self.submit(job)
        assert started.wait(30)

    def finish(self):
        self.release.set()
        assert self.worker.wait(30)


@pytest.fixture
def bench():
    yield (made := Bench())
    made.worker.close()


@pytest.mark.parametrize("outcome", [lambda: "old", lambda: 1 / 0])
def test_only_the_newest_job_is_delivered(bench, outcome):
    skipped = []
    bench.block(outcome)
    bench.submit(skipped.append)
    bench.submit(lambda cancelled: ("new", cancelled()))
    bench.finish()
    assert (bench.results, bench.errors) == ([("new", False)], [])
    assert (skipped, bench.saw_cancelled) == ([], [True])


def test_cancel_drops_all_work_and_leaves_the_worker_usable(bench):
    bench.block()
    bench.submit(lambda cancelled: "waiting")
    bench.worker.cancel()
    bench.finish()
    bench.submit(lambda cancelled: "later")
    bench.finish()
    assert bench.results == ["later"]


def test_a_closed_worker_delivers_nothing(bench):
    bench.block()
    bench.worker.close()
    bench.submit(lambda cancelled: "late")
    bench.finish()
    assert bench.results == []


def test_errors_of_the_job_and_of_on_done_reach_on_error(bench):
    bench.submit(lambda cancelled: 1 / 0)
    bench.finish()
    bench.worker.submit(lambda cancelled: "x", int, bench.errors.append)
    bench.finish()
    assert [type(error) for error in bench.errors] == [ZeroDivisionError, ValueError]


def test_a_failing_on_error_is_logged_and_does_not_hang_the_worker(bench, caplog):
    bench.worker.submit(lambda cancelled: 1 / 0, print, int)
    bench.finish()
    assert "TypeError" in caplog.text


def test_on_done_can_submit_the_next_job(bench):
    bench.worker.submit(lambda cancelled: 1, lambda n: bench.submit(lambda cancelled: n + 1), print)
    bench.finish()
    assert bench.results == [2]


def test_wait_can_time_out(bench):
    bench.block()
    assert not bench.worker.wait(0.01)
    bench.finish()


def test_each_job_runs_in_its_submitters_context(bench):
    cell = contextvars.ContextVar("cell")
    cell.set("first")
    bench.block()
    cell.set("second")
    bench.submit(lambda cancelled: cell.get())
    bench.finish()
    assert bench.results == ["second"]


def test_one_thread_serves_all_jobs_and_ends_on_close(bench):
    for _ in range(3):
        bench.submit(lambda cancelled: threading.current_thread())
        bench.finish()
    [thread] = set(bench.results)
    bench.worker.close()
    thread.join(30)
    assert thread.daemon and not thread.is_alive()


def test_an_idle_worker_keeps_no_job_alive(bench):
    bench.submit(job := lambda cancelled: None)
    bench.finish()
    reference = weakref.ref(job)
    del job
    assert reference() is None
