import os
from pathlib import Path

import pytest

os.environ.setdefault("KERAS_BACKEND", "jax")


@pytest.fixture(scope="session")
def missing():
    """Call it with a reason: it skips on a user's machine and fails in CI."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def shared(missing):
    """The folder of other people's models and data."""
    folder = Path(os.environ.get("DEEPCOVER_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "models").is_dir():
        missing("needs the reference models: set DEEPCOVER_SHARED to their folder")
    return folder
