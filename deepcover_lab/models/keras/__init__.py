"""Keras models. Nothing outside this folder knows Keras, and this file does not import it."""

import importlib.util
import json
import os
import sys
from pathlib import Path


def choose_backend() -> None:
    """Chooses JAX where `import keras` would fail: nothing is chosen, and TensorFlow is not installed."""
    if "keras" in sys.modules or os.environ.get("KERAS_BACKEND"):
        return
    # Keras writes "tensorflow" into its settings unasked, so that is no choice.
    if _saved_backend() == "tensorflow" and not importlib.util.find_spec("tensorflow"):
        os.environ["KERAS_BACKEND"] = "jax"


def _saved_backend() -> str:
    settings = Path(os.path.expanduser(os.environ.get("KERAS_HOME", "~/.keras")), "keras.json")
    try:
        return json.loads(settings.read_text()).get("backend", "tensorflow")
    except OSError, ValueError:
        return "tensorflow"
