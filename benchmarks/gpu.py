"""Times gradient search on ResNet-8 wherever Keras runs it, and replays the saved suite on another machine.

python benchmarks/gpu.py REFERENCE_FOLDER search suite.npz     (on the GPU)
python benchmarks/gpu.py REFERENCE_FOLDER replay suite.npz     (on a CPU)
"""

import sys
from pathlib import Path

from common import replay_independently
from convolutions import share_in_passes, subject

import deepcover_lab as dc

if __name__ == "__main__":
    folder, action, path = sys.argv[1:]
    resnet = subject(Path(folder), "cifar10_resnet8.h5")
    if action == "search":
        suite, seconds, share = share_in_passes(
            lambda: dc.generate(
                resnet, dc.SS(0.005), goal="closest", sample=32, method="gradient", progress=False
            )
        )
        suite.save(path)
        print(
            suite,
            f"{1000 * seconds / suite.total:.1f} ms a pair once compiled, {share:.0%} in the model's passes",
        )
    else:
        suite = dc.load_suite(path)
        replay_independently(resnet, suite.witnesses)
        print(f"All {suite.covered} witnesses hold here.")
