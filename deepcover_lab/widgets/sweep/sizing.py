"""How many pairs make a short sweep. Only trying tells: a pair takes from a millisecond to a minute."""

import math
import time
from collections.abc import Callable
from typing import Any

from deepcover_lab.coverage.suite import Suite

SECONDS, TRIAL_SECONDS = 10.0, 3.0  # in all, and of those for the trials
TELLING_SECONDS = 0.75  # a shorter trial is mostly overhead
FEWEST, GROWTH = 2, 4
CAUTION = 0.6  # a few hard pairs take most of a sweep's time, and a trial may have met none
NEARLY_ALL = 0.75  # a whole map is worth a little more time


def short_sample(
    sweep: Callable[..., Suite], stopped: Callable[[], bool], clock: Callable[[], float] = time.monotonic
) -> int | None:
    """Times ever larger samples, and scales up the last. None stands for all pairs."""
    began, sample, rate = clock(), FEWEST, 0.0

    def is_over() -> bool:
        return stopped() or clock() - began > TRIAL_SECONDS

    def affordable() -> float:
        return max(FEWEST, CAUTION * (SECONDS - (clock() - began)) / rate)

    while True:
        trial, seconds = _timed(sweep, clock, sample=sample, cancelled=is_over)
        if not trial.complete:  # take it to have been half done
            rate = max(rate, 2 * seconds / sample)
            break
        rate = seconds / sample
        if NEARLY_ALL * sum(t.all_pairs or 0 for t in trial.totals) <= trial.total * affordable() / sample:
            return None
        if is_over() or (seconds > TELLING_SECONDS and sample > FEWEST):  # the first also compiles the model
            break
        sample *= GROWTH
    step = 10 ** math.floor(math.log10(most := affordable()))
    return int(most // step * step)


def _timed(sweep: Callable[..., Suite], clock: Callable[[], float], **options: Any) -> tuple[Suite, float]:
    """From its first report of progress: what comes before does not grow with the sample."""
    reports: list[float] = []
    return sweep(progress=lambda _: reports.append(clock()), **options), max(clock() - reports[0], 1e-3)
