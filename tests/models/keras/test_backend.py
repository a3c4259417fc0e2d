import importlib.util
import json
import os
import subprocess
import sys

import pytest

UNASKED = None if importlib.util.find_spec("tensorflow") else "jax"


@pytest.mark.parametrize(
    ("variable", "saved", "expected"),
    [(None, None, UNASKED), (None, "tensorflow", UNASKED), (None, "torch", None), ("numpy", None, "numpy")],
)
def test_importing_the_package_chooses_jax_only_where_keras_would_fail(tmp_path, variable, saved, expected):
    if saved:
        (tmp_path / "keras.json").write_text(json.dumps({"backend": saved}))
    environment = os.environ | {"KERAS_HOME": str(tmp_path), "KERAS_BACKEND": variable or ""}
    code = "import os, deepcover_lab; print(os.environ['KERAS_BACKEND'] or None)"
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.strip() == str(expected)
