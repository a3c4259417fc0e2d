"""The inputs that a model labels wrongly, and what to compare one with."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from deepcover_lab.errors import InputError
from deepcover_lab.inputs.labels import Head
from deepcover_lab.network.arrays import Array, chunks
from deepcover_lab.subject import Subject


def mistakes(subject: Subject) -> pd.DataFrame:
    """A row for each mislabelled input, the surest first: its `number`, `truth`, `label` and that label's `chance`."""
    head, wrong = subject.head, np.flatnonzero(subject.truth != subject.predictions)
    sure = np.zeros(len(wrong))
    for rows, u in subject.runner.batches(subject.samples.x[wrong], [head.layer]):
        sure[rows] = chances(head, u[head.layer])
    columns = {"number": wrong, "truth": subject.truth[wrong], "label": subject.predictions[wrong]}
    return pd.DataFrame(columns | {"chance": sure}).sort_values("chance", ascending=False, kind="stable")


def chances(head: Head, u: Array) -> Array:
    """The output layer's u (batch, neurons) -> the probability of each row's label."""
    return softmax(head.logits(u.astype(float)), axis=1).max(axis=1)


def nearest_correct(subject: Subject, mislabelled: Any) -> int:
    """The number of the nearest input (L2, in shares of the range) that has its class and is labelled so."""
    x, number = subject.samples.one(mislabelled).ravel(), subject.samples.index_of(mislabelled)
    if number < 0 or subject.accuracy is None:
        raise InputError("This input's true label is not known. Give a second input to compare it with.")
    truth = subject.truth[number]
    if subject.predictions[number] == truth:
        raise InputError(f"Input {number} is labelled correctly. Give a second input to compare it with.")
    alike = np.flatnonzero((subject.truth == truth) & (subject.predictions == truth))
    if not len(alike):
        raise InputError(
            f"No input of class {subject.class_names[truth]!r} is labelled correctly. Give a second input."
        )
    steps = (np.subtract(subject.samples.flat[rows], x, dtype=float) for rows in chunks(subject.samples.flat))
    distances = np.concatenate([np.linalg.norm(step / subject.domain.span, axis=1) for step in steps])
    return int(alike[distances[alike].argmin()])
