"""Tells pandas' objects without importing pandas, which is slow to load and of no use to arrays."""

import sys
from importlib import import_module


def is_pandas(value: object, kind: str = "DataFrame") -> bool:
    return "pandas" in sys.modules and isinstance(value, getattr(import_module("pandas"), kind))
