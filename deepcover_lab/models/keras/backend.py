"""Imports Keras, which fails without TensorFlow unless a backend has been chosen."""

from deepcover_lab.models.keras import choose_backend

choose_backend()

import keras  # noqa: E402

__all__ = ["keras"]
