"""The paper's method: the textbook LP on HiGHS, from random starts, until one is feasible."""

import numpy as np
from common import random_pairs, timed

from deepcover_lab.criteria.criteria import as_criterion
from deepcover_lab.lp.textbook import textbook
from deepcover_lab.search.lp.problem import PairLp
from deepcover_lab.search.setup import make_task
from deepcover_lab.search.targets import Targets
from deepcover_lab.search.task import Pairs

MAX_LPS = 40


def paper_seconds(subject, criterion="SS", pairs=30, max_lps=MAX_LPS, time_limit=600):
    """For each pair, the time in the solver alone. As in the paper, the distance has no bound."""
    criterion, rng = as_criterion(criterion), np.random.default_rng(0)
    task = make_task(subject, criterion, subject.layers, radius=1)
    seconds = []
    for pair in random_pairs(subject, pairs):
        seconds.append(0.0)
        table = Pairs.of(criterion, [pair])
        for start in rng.choice(len(task.starts.x), max_lps, replace=False):
            attempt = PairLp(task, table, start, Targets.of(task, table, np.array([start]), False))
            lp = textbook(attempt.region, attempt.down, attempt.up)
            distance, spent = timed(lp.solve, time_limit)
            seconds[-1] += spent
            if distance is not None:
                break
    return np.array(seconds)
