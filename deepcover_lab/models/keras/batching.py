"""How many inputs go through a Keras model at once. Each batch size is compiled anew, so there are only two."""

from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.models.keras.backend import keras

TINY = 4096  # neurons; up to here a full batch costs no more than a few
FEW, MOST = 4, 256
CPU_VALUES = 2**21  # neurons times inputs; more would only fall out of the cache
HOST_VALUES = 2**28  # the same on a GPU, since what it computes comes back to the host
DEVICE_BYTES = 64  # for a neuron: the tensors that a pull-back keeps, the gradients, and room for the rest
UNTOLD_MEMORY = 2**31  # TensorFlow does not say how much a GPU has


class Batches(NamedTuple):
    few: int
    full: int
    lanes: int  # the larger of the two that is worth differentiating

    @classmethod
    def of(cls, neurons: int, variables: list[Any], at_least: int) -> Batches:
        on_cpu = int(np.clip(CPU_VALUES // neurons, at_least, MOST))
        few = on_cpu if neurons <= TINY else min(on_cpu, FEW)
        fits = min(device_memory(variables) // DEVICE_BYTES, HOST_VALUES) // neurons
        if fits < max(on_cpu, 2 * few):
            return cls(few, on_cpu, few)
        full = max(min(2 ** (fits.bit_length() - 1), MOST), on_cpu)
        return cls(few, full, full)


def device_memory(variables: list[Any]) -> int:
    """The bytes that are free on the accelerator that holds these weights; 0 if they are on a CPU."""
    backend, value = keras.backend.backend(), variables[0].value if variables else None
    if value is None:
        return 0
    if backend == "jax":
        stats = next(iter(value.devices())).memory_stats() or {}
        return max(stats.get("bytes_limit", 0) - stats.get("bytes_in_use", 0), 0)
    if backend == "torch" and value.is_cuda:
        import torch

        return torch.cuda.mem_get_info(value.device)[0]
    return UNTOLD_MEMORY if backend == "tensorflow" and "GPU" in value.device else 0
