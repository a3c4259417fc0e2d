"""What the benchmarks share: a stopwatch, tables, peak memory, and the tests' independent oracle."""

import resource
import sys
import time
from pathlib import Path

import numpy as np

import deepcover_lab as dc
from deepcover_lab.models.keras.backend import keras  # noqa: F401  (chooses a backend before the oracle imports Keras)

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import oracle


def timed(function, *args, **kwargs):
    started = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - started


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def random_pairs(subject, count, seed=0):
    """Connected pairs, spread evenly through the layers."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        source, target = subject.adjacent[number % len(subject.adjacent)]
        wiring = subject.wiring(source, target)
        [condition], [decision] = wiring.pairs(rng.integers(wiring.total, size=1))
        yield dc.Feature(source, (int(condition),)), dc.Feature(target, (int(decision),))


def replay_independently(subject, witnesses, ranges=None, batch=4096):
    """Raises on a false witness. 8-bit images go through a PNG file first."""

    def prepare(x):
        is_png = x.dtype == np.uint8 and len(witnesses) <= 1000
        return (np.array([*map(oracle.through_png, x)]) if is_png else x) * subject.scale + subject.offset

    for first in range(0, len(witnesses), batch):
        oracle.check(subject.model, witnesses[first : first + batch], prepare, ranges)


def print_table(title, rows):
    """Rows are dicts with the same keys. The result is Markdown."""
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print(f"\n{title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)
