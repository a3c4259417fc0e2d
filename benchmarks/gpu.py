"""Gradient search on a GPU, against the same machine's processor. The GPU's witnesses are replayed on that.

python benchmarks/gpu.py REFERENCE_FOLDER [--sample PAIRS_FROM_EACH_TWO_LAYERS]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import loky
from common import print_table, replay_independently, timed
from convolutions import share_in_passes, subject

import deepcover_lab as dc
from deepcover_lab.models.keras.batching import device_memory

WITHOUT_GPU = {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""}


def search(folder, sample, path):
    """Saves its suite at `path` or, if one is there, replays that."""
    resnet = subject(folder, "cifar10_resnet8.h5")
    sweep = partial(
        dc.generate, resnet, dc.SS(0.005), goal="closest", sample=sample, method="gradient", progress=False
    )
    _, first = timed(sweep)
    suite, seconds, share = share_in_passes(sweep)
    if path.exists():
        replay_independently(resnet, dc.load_suite(path).witnesses)
    else:
        suite.save(path)
    return {
        "on": "GPU" if device_memory(resnet.model.weights) else "CPU",
        "pairs": suite.total,
        "covered": suite.covered,
        "first run, s": f"{first:.1f}",
        "once compiled, s": f"{seconds:.2f}",
        "in the model's passes": f"{share:.0%}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sample", type=int, default=64)
    given, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for environment in ({}, WITHOUT_GPU):
            with loky.ProcessPoolExecutor(1, env=environment) as process:
                rows.append(
                    process.submit(search, given.folder, given.sample, Path(scratch, "suite.npz")).result()
                )
    print_table("ResNet-8", rows)
