"""Times the same calls here and in another checkout, such as the last release, in fresh processes by turns.

python benchmarks/against.py REFERENCE_FOLDER CHECKOUT [--only MODEL ...] [--runs N]

Times are with one worker, and the best of the runs. The first counts from `Subject(...)` on. The second leaves out
what is done once for a subject: opening it, and running the model on the data to find the starts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

MEAN, DEVIATION = np.array([125.307, 122.95, 113.865]), np.array([62.9932, 62.0887, 66.7048])
DIGITS, PHOTOGRAPHS = ("data/mnist_test.npz", 1 / 255), ("data/cifar10_test_first1000.npz", 1)
MODELS = {  # the file, the data and its scale, and omega
    **{n: (f"models/paper/{n}.keras", *DIGITS, 0) for n in ("n1", "n5", "n8", "n10")},
    "LeNet-5": ("models/public/mnist_lenet5.h5", *DIGITS, 0),
    "convnet": ("models/public/mnist_convnet_keras3.keras", *DIGITS, 0),
    "ResNet-8": ("models/public/cifar10_resnet8.h5", *PHOTOGRAPHS, 0.005),
    "CIFAR-LeNet": ("models/public/cifar10_lenet.h5", PHOTOGRAPHS[0], 1 / DEVIATION, 0.005),
    **{n: (f"{n}.keras", f"{n}-large.npz", 1 / 255, 0) for n in ("deep", "conv", "LeNet-4")},  # trained here
    "vgg16": (None, None, None, 0.005),
}
CALLS = [  # the model, the goal, and the pairs from each two layers
    *((n, "closest", None) for n in ("n1", "n5", "n8", "n10")),
    ("n8", "adversarial", None),
    ("n8", "measure", None),
    ("deep", "closest", 200),
    ("deep", "decisive", 200),
    ("conv", "decisive", 500),
    ("LeNet-4", "decisive", 200),
    ("CIFAR-LeNet", "decisive", 50),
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
    offset = -MEAN / DEVIATION if name == "CIFAR-LeNet" else 0
    subject = (
        dc.Subject(folder / model, folder / data, scale=scale, offset=offset) if model else dc.example(name)
    )
    generate = partial(
        dc.generate, subject, dc.SS(omega), goal=goal, sample=sample, workers=1, progress=False
    )
    if goal != "measure":
        generate(cancelled=lambda: True)
    ready = time.perf_counter()
    suite = dc.measure(subject) if goal == "measure" else generate()
    ended = time.perf_counter()
    print(json.dumps([ended - started, ended - ready, suite.covered, suite.total]))


def time_in(checkout, folder, call):
    command = [sys.executable, __file__, folder, checkout, "--call", json.dumps(call)]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(checkout)}, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def compare(shared, checkout, calls, runs, scratch):
    import features
    from common import print_table

    L = features.L
    features.MODELS["LeNet-4"] = lambda: [
        L.Reshape((28, 28, 1)),
        *(
            part
            for n in (6, 16)
            for part in (L.Conv2D(n, 5, padding="same", activation="relu"), L.MaxPool2D())
        ),
        L.Flatten(),
        L.Dense(84, "relu"),
    ]
    features.MODELS = {name: make for name, make in features.MODELS.items() if any(name in c for c in calls)}
    features.train(scratch)
    rows = []
    for call in calls:
        folder = scratch if call[0] in features.MODELS else shared
        turns = [
            [time_in(tree, folder, call) for tree in (checkout, Path(__file__).parents[1])]
            for _ in range(runs)
        ]
        (whole, alone, before, _), (whole_here, alone_here, covered, total) = map(min, zip(*turns))
        rows.append(
            {"model": call[0], "goal": call[1], "pairs": f"{total:,}"}
            | {
                "there, here, s": f"{whole:.2f}, {whole_here:.2f}",
                "times quicker": f"{whole / whole_here:.2f}",
            }
            | {"once open, s": f"{alone:.2f}, {alone_here:.2f}", "times": f"{alone / alone_here:.2f}"}
            | {"covered there": f"{before:,}", "here": f"{covered:,}"}
        )
        print(*rows[-1].values(), sep=" | ", file=sys.stderr)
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
