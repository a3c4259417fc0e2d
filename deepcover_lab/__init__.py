"""MC/DC-style coverage for Keras models, with every result proven on the model itself.

The names in __init__.pyi load on first use, so that importing this package loads neither Keras nor Bokeh.
"""

import lazy_loader

from deepcover_lab.coverage.garbage import making_old
from deepcover_lab.models.keras import choose_backend
from deepcover_lab.notebook import register_pictures

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = making_old()(_load)
choose_backend()
register_pictures()
