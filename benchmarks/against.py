"""Times the same calls here and in another checkout, such as the last release, in fresh processes by turns.

python benchmarks/against.py REFERENCE_FOLDER CHECKOUT [--only MODEL ...] [--runs N]

Each time counts from `Subject(...)` on, with one worker, and is the best of the runs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DIGITS, PHOTOGRAPHS = ("data/mnist_test.npz", 1 / 255), ("data/cifar10_test_first1000.npz", 1)
MODELS = {  # the file, the data and its scale, and omega
    **{n: (f"models/paper/{n}.keras", *DIGITS, 0) for n in ("n1", "n5", "n8", "n10")},
    "LeNet-5": ("models/public/mnist_lenet5.h5", *DIGITS, 0),
    "convnet": ("models/public/mnist_convnet_keras3.keras", *DIGITS, 0),
    "ResNet-8": ("models/public/cifar10_resnet8.h5", *PHOTOGRAPHS, 0.005),
    **{n: (f"{n}.keras", f"{n}-large.npz", 1 / 255, 0) for n in ("deep", "conv")},  # of features.py
    "vgg16": (None, None, None, 0.005),
}
CALLS = [  # the model, the goal, and the pairs from each two layers
    *((n, "closest", None) for n in ("n1", "n5", "n8", "n10")),
    ("n8", "adversarial", None),
    ("n8", "measure", None),
    ("deep", "closest", 200),
    ("deep", "decisive", 200),
    ("conv", "decisive", 200),
    ("LeNet-5", "decisive", 500),
    ("convnet", "decisive", 150),
    ("ResNet-8", "closest", 30),
    ("ResNet-8", "decisive", 30),
    ("vgg16", "closest", 1),
]


def time_here(folder, name, goal, sample):
    import deepcover_lab as dc

    model, data, scale, omega = MODELS[name]
    dc.example("toy"), dc.generate, dc.measure
    started = time.perf_counter()
    subject = dc.Subject(folder / model, folder / data, scale=scale) if model else dc.example(name)
    if goal == "measure":
        suite = dc.measure(subject)
    else:
        suite = dc.generate(subject, dc.SS(omega), goal=goal, sample=sample, workers=1, progress=False)
    print(json.dumps([time.perf_counter() - started, suite.covered, suite.total]))


def time_in(checkout, folder, call):
    command = [sys.executable, __file__, folder, checkout, "--call", json.dumps(call)]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(checkout)}, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def compare(shared, checkout, calls, runs, scratch):
    import features
    from common import print_table

    features.train(scratch)
    rows = []
    for call in calls:
        folder = scratch if call[0] in features.MODELS else shared
        turns = [
            [time_in(tree, folder, call) for tree in (checkout, Path(__file__).parents[1])]
            for _ in range(runs)
        ]
        (before, covered_before, _), (now, covered, total) = map(min, zip(*turns))
        rows.append(
            {"model": call[0], "goal": call[1], "pairs": f"{total:,}"}
            | {"there, s": f"{before:.2f}", "here, s": f"{now:.2f}", "times quicker": f"{before / now:.2f}"}
            | {"covered there": f"{covered_before:,}", "here": f"{covered:,}"}
        )
    print_table(f"Against {checkout.name}", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--call", type=json.loads, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.call:
        time_here(given.folder, *given.call)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            calls = [call for call in CALLS if call[0] in given.only]
            compare(given.folder.resolve(), given.checkout.resolve(), calls, given.runs, Path(scratch))
