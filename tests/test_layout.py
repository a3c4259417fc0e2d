import ast
import subprocess
import sys
from pathlib import Path

import pytest

import deepcover_lab

PACKAGE = Path(deepcover_lab.__file__).parent
ORDER = ["cli", "launch", "widgets", "export", "views", "examples", "debug", "coverage", "search", "subject"]
ORDER += ["lp", "criteria", "network", "errors"]
ONLY_IN = {"keras": "subject/backend.py", "pyomo": "lp/modelling.py", "swiglpk": "lp/glpk.py"}


def imports(node):
    """Every module imported, but for those in a result's display hook."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield from [node.module] if isinstance(node, ast.ImportFrom) else (alias.name for alias in node.names)
    elif not (isinstance(node, ast.FunctionDef) and node.name.startswith("_repr_")):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def test_imports_run_down_the_layout_and_each_library_has_one_home():
    files = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py"]
    assert len(files) > 50
    for file in files:
        for module in imports(ast.parse((PACKAGE / file).read_text(encoding="utf-8"))):
            top, part, *_ = *module.split("."), None
            assert ONLY_IN.get(top, file.as_posix()) == file.as_posix(), f"{file} imports {module}"
            if top == "deepcover_lab" and part:
                assert ORDER.index(part) >= ORDER.index(file.parts[0].removesuffix(".py")), (
                    f"{file} imports {module}"
                )


@pytest.mark.parametrize("module", ["deepcover_lab", "deepcover_lab.cli", "deepcover_lab.coverage.workers"])
def test_the_package_the_command_and_workers_do_not_load_keras(module):
    subprocess.run(
        [sys.executable, "-c", f"import sys, {module}; assert 'keras' not in sys.modules"], check=True
    )


def test_every_public_name_loads():
    assert all(getattr(deepcover_lab, name) for name in deepcover_lab.__all__)
