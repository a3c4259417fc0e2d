"""Imports Keras, which fails without TensorFlow unless a backend has been chosen."""

import importlib.util
import json
import os
import sys
from pathlib import Path


def _saved_choice() -> str:
    settings = Path(os.environ.get("KERAS_HOME", Path.home() / ".keras")) / "keras.json"
    try:
        return json.loads(settings.read_text()).get("backend", "tensorflow")
    except (OSError, ValueError):
        return "tensorflow"


if "keras" not in sys.modules and not os.environ.get("KERAS_BACKEND"):
    # Keras writes "tensorflow" into its settings unasked, so that counts only where it is installed.
    saved = _saved_choice()
    os.environ["KERAS_BACKEND"] = saved if importlib.util.find_spec(saved) else "jax"

import keras  # noqa: E402

__all__ = ["keras"]
