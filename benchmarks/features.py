"""Times every feature through Python, the shell and the lab, on freshly trained models.

python benchmarks/features.py [--parts python shell lab growth]

Small is 1,500 inputs and 20 pairs from each two layers; large is ten times both.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from common import keras, print_table, random_pairs, timed

import deepcover_lab as dc

SIZES = {"small": (1_500, 20), "large": (15_000, 200)}
L = keras.layers
MODELS = {
    "wide": lambda: [L.Flatten(), L.Dense(512, "relu"), L.Dense(256, "relu")],
    "deep": lambda: [L.Flatten(), *(L.Dense(32, "relu") for _ in range(8))],
    "conv": lambda: [
        L.Reshape((28, 28, 1)),
        *(L.Conv2D(n, 4, 2, activation="relu") for n in (8, 16)),
        L.Flatten(),
    ],
    "table": lambda: [L.Dense(64, "relu"), L.Dense(32, "relu")],
}


def digits(count):
    """The example's training digits, each moved by up to two pixels."""
    (x, y), rng = dc.training_data("mnist"), np.random.default_rng(0)
    rows = rng.integers(len(x), size=count)
    return np.array([np.roll(x[row], rng.integers(-2, 3, 2), (0, 1)) for row in rows]), y[rows]


def table(count):
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(10, 40)), rng.integers(10, size=count)
    return (255 * (0.6 * centres[y] + rng.normal(size=(count, 40)))).astype("float32"), y


def train(folder):
    keras.utils.set_random_seed(0)
    for name, hidden in MODELS.items():
        x, y = (table if name == "table" else digits)(SIZES["large"][0])
        model = keras.Sequential([keras.Input(x.shape[1:]), *hidden(), L.Dense(10)])
        model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        model.fit(x / 255, y, batch_size=128, epochs=4, verbose=0)
        model.save(folder / f"{name}.keras")
        for size, (count, _) in SIZES.items():
            np.savez(folder / f"{name}-{size}.npz", x=x[:count], y=y[:count])


def watched(function, *args, **kwargs):
    """The result, the seconds, and the process's peak memory meanwhile in MB."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    try:
        return *timed(function, *args, **kwargs), max(sizes) / 2**20
    finally:
        done.set()


def in_python(folder, name, size):
    cells, options = {}, {"sample": SIZES[size][1], "workers": 1, "progress": False}

    def cell(feature, function, *args, **kwargs):
        result, seconds, megabytes = watched(function, *args, **kwargs)
        cells[feature] = f"{seconds:.2f} s, {megabytes:.0f} MB"
        return result

    subject = cell("open", dc.Subject, folder / f"{name}.keras", folder / f"{name}-{size}.npz", scale=1 / 255)
    first, *others = random_pairs(subject, 11)
    cell("first cover", dc.cover, subject, "SS", *first)
    cell("10 covers", lambda: [dc.cover(subject, "SS", *pair) for pair in others])
    suites = [cell(f"generate {c}", dc.generate, subject, c, **options) for c in ("SS", "VV", "DS")]
    for goal in ("closest", "adversarial", "sensitive"):
        last = cell(f"generate SS, {goal}", dc.generate, subject, "SS", goal=goal, **options)
    cell("400 mutants", dc.mutation_score, subject, last, progress=False)
    other = keras.models.load_model(folder / f"{name}.keras")
    other.set_weights([weights.round(1) for weights in other.get_weights()])
    cell("replay", last.replay, other)
    cell("two versions", lambda: dc.trace(subject, 0, other=other).restoring)
    cell("measure SS", dc.measure, subject, "SS")
    cell("step through", lambda: dc.trace(subject, 0, 1).to_frame())
    cell("save", suites[0].save, folder / "suite.npz")
    cell("report", dc.write_report, cell("load", dc.load_suite, folder / "suite.npz"), folder / "report.html")
    return cells | {"SS covered, settled": f"{suites[0].coverage:.1%}, {suites[0].settled:.1%}"}


def in_the_shell(folder, name, size):
    given, cells = [f"{name}.keras", f"{name}-{size}.npz", "--scale", "1/255"], {}
    suite = f"{name}-{size}-suite.npz"
    commands = {
        "measure": given,
        "generate": [*given, "--sample", str(SIZES[size][1]), "--workers", "1", "--out", suite],
        "check": [suite, given[0]],
        "mutate": [suite, *given],
        "report": [suite],
    }
    for command, arguments in commands.items():
        program = [Path(sys.executable).with_name("deepcover-lab"), command, *arguments]
        run = subprocess.Popen(program, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        (_, status, usage), seconds = timed(os.wait4, run.pid, 0)
        assert status == 0, program
        cells[command] = f"{seconds:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"
    return cells


def in_the_lab(folder, name, size):
    from browser import time_lab
    from browser_step import time_steps

    subject = f"dc.Subject('{folder}/{name}.keras', '{folder}/{name}-{size}.npz', scale=1 / 255)"
    times = time_lab(subject, openings=1, moves=7, sweeps=True) | time_steps(subject)
    peak = times.pop("peak MB")
    return {feature: f"{seconds:.2f} s" for feature, seconds in times.items()} | {
        "kernel's peak": f"{peak:.0f} MB"
    }


def growth(folder, name, count):
    x, y = digits(count)
    x = np.clip(x + np.random.default_rng(0).integers(-8, 9, x.shape, "int16"), 0, 255).astype("uint8")
    subject = dc.Subject(folder / f"{name}.keras", x, y, scale=1 / 255)
    scaled = x / np.float32(255)
    for _ in range(2):  # the first round compiles
        _, forward = timed(subject.model.predict, scaled, batch_size=256, verbose=0)
    cells, before = {"Keras predict": f"{forward:.2f} s"}, psutil.Process().memory_info().rss / 2**20
    for criterion in ("SS", "SV", "VS", "VV", "DS", "DV"):
        _, seconds, megabytes = watched(dc.measure, subject, criterion)
        cells[f"measure {criterion}"] = f"{seconds:.2f} s, +{megabytes - before:.0f} MB"
    return cells


def report(title, function, folder, cases):
    """Each case runs in a fresh process, and makes a column."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        columns = {
            f"{name}, {size}": pool.submit(function, folder, name, size).result() for name, size in cases
        }
    features = next(iter(columns.values()))
    print_table(
        title,
        [{"": feature} | {case: cells[feature] for case, cells in columns.items()} for feature in features],
    )


if __name__ == "__main__":
    every = [(name, size) for name in MODELS for size in SIZES]
    parts = {
        "python": (in_python, every),
        "shell": (in_the_shell, every),
        "lab": (in_the_lab, [("deep", "small"), ("wide", "large"), ("conv", "large"), ("table", "large")]),
        "growth": (growth, [(name, count) for name in ("deep", "conv") for count in (10_000, 100_000)]),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    with tempfile.TemporaryDirectory() as scratch:
        chosen = parser.parse_args().parts
        train(Path(scratch))
        for part in chosen:
            report(part.title(), parts[part][0], Path(scratch), parts[part][1])
