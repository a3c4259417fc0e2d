"""ResNet-18 from PyTorch, with its published weights (a 47 MB download), on photographs.

python benchmarks/resnet18.py [--pairs IN_ALL]
"""

import argparse
import time

import numpy as np
import torch
from common import oracle, peak_megabytes, print_table, random_pairs
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

import deepcover_lab as dc
from deepcover_lab.examples.vgg16 import DEVIATION, MEAN, photographs

SCALE, OFFSET = (values[:, None, None] for values in (1 / (255 * DEVIATION), -MEAN / DEVIATION))


class Block(nn.Module):
    def __init__(self, before, after, stride):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        self.act1, self.act2, self.downsample = nn.ReLU(), nn.ReLU(), nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(
                nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)
            )

    def forward(self, x):
        inner = self.act1(self.bn1(self.conv1(x)))
        return self.act2(self.bn2(self.conv2(inner)) + self.downsample(x))


def resnet18():
    """The parts have the names that the weights' file gives them."""
    parts = {"conv1": nn.Conv2d(3, 64, 7, 2, 3, bias=False), "bn1": nn.BatchNorm2d(64), "act1": nn.ReLU()}
    parts["maxpool"] = nn.MaxPool2d(3, 2, 1)
    for number, width in enumerate((64, 128, 256, 512), 1):
        stride = min(number, 2)
        parts[f"layer{number}"] = nn.Sequential(Block(width // stride, width, stride), Block(width, width, 1))
    parts |= {"pool": nn.AdaptiveAvgPool2d(1), "flatten": nn.Flatten(), "fc": nn.Linear(512, 1000)}
    module = nn.Sequential()
    for name, part in parts.items():
        module.add_module(name, part)
    module.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return module.eval()


def values_in_pytorch(subject, x):
    """Each layer's u, from the module itself."""
    found = []
    activations = [part for part in subject.model.modules() if isinstance(part, nn.ReLU)]
    hooks = [
        part.register_forward_pre_hook(lambda _, inputs: found.append(inputs[0])) for part in activations
    ]
    with torch.no_grad():
        found.append(subject.model(torch.tensor(x * SCALE + OFFSET).float()[None]))
    for hook in hooks:
        hook.remove()
    return {name: u.numpy().ravel() for name, u in zip(subject.layers, found, strict=True)}


def holds_in_pytorch(subject, witness):
    one, two = (values_in_pytorch(subject, x) for x in (witness.x1, witness.x2))
    parts = (oracle.condition_holds, witness.condition), (oracle.decision_holds, witness.decision)
    return all(holds(witness.criterion, f.neurons, one[f.layer], two[f.layer]) for holds, f in parts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=60)
    count = parser.parse_args().pairs
    x = np.moveaxis(photographs(), -1, 1)
    subject = dc.Subject(resnet18(), x, scale=SCALE, offset=OFFSET, value_range=(0, 255), name="resnet18")
    started = time.process_time()
    results = [dc.cover(subject, dc.SS(0.005), *pair) for pair in random_pairs(subject, count)]
    seconds, witnesses = time.process_time() - started, [*filter(None, results)]
    assert all(holds_in_pytorch(subject, witness) for witness in witnesses)
    levels = [255 * witness.distance for witness in witnesses]
    row = {
        "neurons": f"{subject.network.neurons:,}",
        "pairs": count,
        "covered": f"{len(witnesses) / count:.1%}",
        "decisive": f"{np.mean([witness.decisive for witness in witnesses]):.0%}",
        "grey levels: median, most": f"{np.median(levels):.0f}, {max(levels):.0f}",
        "CPU s a pair": f"{seconds / count:.1f}",
        "peak GB": f"{peak_megabytes() / 1024:.1f}",
        "not found in": ", ".join(dict.fromkeys(gap.condition.layer for gap in results if not gap)),
    }
    print_table("ResNet-18, SS with omega 0.5%", [row])
