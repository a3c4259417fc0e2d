"""Times the same calls here and in another checkout, such as the last release, in fresh processes by turns.

python benchmarks/against.py REFERENCE_FOLDER CHECKOUT [--only WORD ...] [--runs N]

Each time counts from `Subject(...)` on, with one worker, and is the best of the runs.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

DIGITS, PHOTOGRAPHS = ("mnist_test.npz", 1 / 255), ("cifar10_test_first1000.npz", 1)
CALLS = {
    **{
        f"{n}, closest": (f"paper/{n}.keras", DIGITS, 0, {"goal": "closest"})
        for n in ("n1", "n5", "n8", "n10")
    },
    "n8, adversarial": ("paper/n8.keras", DIGITS, 0, {"goal": "adversarial"}),
    "n8, decisive": ("paper/n8.keras", DIGITS, 0, {"goal": "decisive"}),
    "n8, measure": ("paper/n8.keras", DIGITS, 0, None),
    "LeNet-5, decisive": ("public/mnist_lenet5.h5", DIGITS, 0, {"goal": "decisive", "sample": 100}),
    "convnet, decisive": ("public/mnist_convnet_keras3.keras", DIGITS, 0, {"goal": "decisive", "sample": 30}),
    "ResNet-8, closest": ("public/cifar10_resnet8.h5", PHOTOGRAPHS, 0.005, {"goal": "closest", "sample": 30}),
}


def time_here(folder, name):
    import deepcover_lab as dc

    model, (data, scale), omega, options = CALLS[name]
    dc.example("toy"), dc.generate, dc.measure
    started = time.perf_counter()
    subject = dc.Subject(folder / "models" / model, folder / "data" / data, scale=scale)
    suite = (
        dc.generate(subject, dc.SS(omega), workers=1, progress=False, **options)
        if options
        else dc.measure(subject)
    )
    print(json.dumps([time.perf_counter() - started, suite.covered, suite.total]))


def time_in(checkout, folder, name):
    command = [sys.executable, __file__, folder, checkout, "--call", name]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(checkout)}, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def compare(folder, checkout, names, runs):
    from common import print_table

    rows = []
    for name in names:
        turns = [
            [time_in(tree, folder, name) for tree in (checkout, Path(__file__).parents[1])]
            for _ in range(runs)
        ]
        (before, covered_before, _), (now, covered, total) = map(min, zip(*turns))
        times = {"there, s": f"{before:.2f}", "here, s": f"{now:.2f}", "times quicker": f"{before / now:.2f}"}
        rows.append(
            {"call": name, "pairs": total} | times | {"covered there": covered_before, "here": covered}
        )
    print_table(f"Against {checkout.name}", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--call", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.call:
        time_here(given.folder, given.call)
    else:
        names = [name for name in CALLS if any(word in name for word in given.only)]
        compare(given.folder.resolve(), given.checkout.resolve(), names, given.runs)
