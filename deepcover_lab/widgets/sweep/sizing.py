"""How many pairs make a short sweep. Only trying tells: a pair takes from a millisecond to a minute."""

import math
import time
from collections.abc import Callable
from typing import Any

from deepcover_lab.coverage.suite import Suite

SECONDS, TRIAL_SECONDS = 10.0, 3.0  # in all, and of those for the trials
FEWEST, GROWTH = 2, 4
NEARLY_ALL = 0.75  # a whole map is worth a little more time


def short_sample(
    sweep: Callable[..., Suite], stopped: Callable[[], bool], clock: Callable[[], float] = time.monotonic
) -> int | None:
    """Times ever larger samples, and scales up the last that ends. None stands for all pairs."""
    began, sample, affordable, before = clock(), FEWEST, float(FEWEST), 0.0

    def is_over() -> bool:
        return stopped() or clock() - began > TRIAL_SECONDS

    while not is_over():
        trial, seconds = _timed(sweep, clock, sample=sample, cancelled=is_over)
        if not trial.complete:
            break
        # A small sweep is mostly overhead, so go by the time that it added; but noise must not make that nothing.
        rate = max((seconds - before) / (1 - 1 / GROWTH) if before else seconds, seconds / 3, 1e-3) / sample
        affordable = sample + max(0, SECONDS - (clock() - began) - seconds) / rate
        if (
            NEARLY_ALL * sum(total.all_pairs or 0 for total in trial.totals)
            <= trial.total * affordable / sample
        ):
            return None
        if clock() - began + seconds + rate * sample * (GROWTH - 1) > TRIAL_SECONDS:
            break
        sample, before = sample * GROWTH, seconds
    step = 10 ** math.floor(math.log10(affordable))
    return int(affordable // step * step)


def _timed(sweep: Callable[..., Suite], clock: Callable[[], float], **options: Any) -> tuple[Suite, float]:
    """From its first report of progress: what comes before does not grow with the sample."""
    reports: list[float] = []
    return sweep(progress=lambda _: reports.append(clock()), **options), clock() - reports[0]
