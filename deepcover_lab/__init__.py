"""MC/DC-style coverage for Keras models, with every result proven on the model itself.

Names load on first use, so that importing this package loads neither Keras nor Bokeh.
"""

import importlib
from typing import Any

_MODULES = {
    "errors": ["InputError"],
    "criteria.changes": ["Absolute", "Boundary", "Ratio"],
    "criteria.criteria": ["DS", "DV", "SS", "SV", "VS", "VV"],
    "criteria.distances": ["L1", "L2", "SSIM", "Linf"],
    "criteria.features": ["Feature"],
    "subject.subject": ["Subject"],
    "search.one_pair": ["cover"],
    "search.results": ["NotFound", "Witness"],
    "coverage.measuring": ["compare", "measure"],
    "coverage.suite": ["Suite"],
    "coverage.suite_file": ["load_suite"],
    "coverage.sweep": ["generate"],
    "debug.tracing": ["Trace", "trace"],
    "export.images": ["write_images"],
    "export.report": ["write_report"],
    "widgets.plots": ["plot_distances", "plot_layers", "plot_lp_sizes", "plot_map", "plot_top_k"],
    "widgets.lab": ["lab"],
    "widgets.teaching": ["coffee_table", "criteria_diagram"],
    "widgets.magic": ["load_ipython_extension"],
    "examples": ["EXAMPLES", "example", "training_data"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
