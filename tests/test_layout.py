import ast
import graphlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import deepcover_lab

PACKAGE = Path(deepcover_lab.__file__).parent
ORDER = ["cli", "widgets", "export", "notebook", "views", "examples", "debug", "coverage", "proofs", "search"]
ORDER += [
    "results",
    "subject",
    "inputs",
    "data",
    "models",
    "lp",
    "criteria",
    "network",
    "limits",
    "progress_bar",
    "typed",
    "errors",
]
ONLY_IN = {"keras": "models.keras.backend", "pyomo": "lp.", "swiglpk": "lp.glpk", "onnx": "models.onnx"}
ONLY_IN |= {"onnxruntime": "models.onnx", "torch": "models."}
FILES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports(name):
    """Every module imported, also inside a function or only for its types."""
    for node in ast.walk(ast.parse(FILES[name].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{name} has a relative import"
            for path in (f"{node.module}.{alias.name}" for alias in node.names):
                yield path if path.removeprefix("deepcover_lab.") in FILES else node.module


def own_imports(name):
    return {module.partition(".")[2] for module in imports(name) if module.startswith("deepcover_lab.")}


def test_imports_run_down_the_layout_and_each_library_has_one_home():
    assert len(FILES) > 50
    for name in FILES:
        for module in imports(name):
            assert name.startswith(ONLY_IN.get(module.partition(".")[0], "")), f"{name} imports {module}"
        for module in own_imports(name):
            mine, theirs = (ORDER.index(path.partition(".")[0]) for path in (name, module))
            assert theirs >= mine, f"{name} imports {module}"


def test_no_files_import_each_other_in_a_circle():
    order = graphlib.TopologicalSorter({name: own_imports(name) for name in FILES}).static_order()
    assert set(order) == set(FILES)


def test_only_the_keras_folder_knows_keras():
    knowing = {name for name in FILES if any(m.startswith("models.keras") for m in own_imports(name))}
    assert [name for name in knowing if not name.startswith(("models", "examples."))] == []


def test_no_folder_has_more_than_twenty_modules():
    assert max(Counter(path.parent for path in FILES.values()).values()) <= 20


@pytest.mark.parametrize("module", ["deepcover_lab", "deepcover_lab.cli", "deepcover_lab.coverage.suite"])
def test_the_package_the_command_and_suites_do_not_load_keras(module):
    subprocess.run(
        [sys.executable, "-c", f"import sys, {module}; assert 'keras' not in sys.modules"], check=True
    )


def test_every_public_name_loads():
    assert "cover" in deepcover_lab.__all__
    assert all(getattr(deepcover_lab, name) for name in deepcover_lab.__all__)
