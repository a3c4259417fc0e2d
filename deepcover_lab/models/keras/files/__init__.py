"""Opens the files that Keras 2 and Keras 3 save."""

from deepcover_lab.models.keras.files.loading import load_file

__all__ = ["load_file"]
