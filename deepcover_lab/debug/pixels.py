"""The layout of an input that is a picture."""

import numpy as np


def as_pixels(values: np.ndarray, picture: tuple[int, ...]) -> np.ndarray:
    """Flat values -> (rows, columns, channels), whichever way round the picture keeps its channels."""
    image = np.reshape(values, picture)
    if image.ndim == 3 and image.shape[0] <= 4 < image.shape[2]:
        image = np.moveaxis(image, 0, -1)
    return image.reshape(*image.shape[:2], -1)
