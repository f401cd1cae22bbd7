"""Imports point one way, and importing the package stays light."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pyseqlab

PACKAGE = Path(__file__).parent.parent / "pyseqlab"

# A module may import from its own layer and from those below it.
LAYERS = [
    "train __main__",
    "cli spacy",
    "__init__",
    "streaming",
    "reports",
    "torch",
    "models",
    "features",
    "formats",
    "storage",
    "text",
    "metrics spans",
    "decoder _simd",
    "_core _viterbi",
    "demo errors limits threads",
]
DEPTHS = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}

# Python's parser cannot read Cython, so one pattern serves both.
IMPORT = re.compile(r"^ *(?:from (pyseqlab[\w.]*) c?import (\([^)]*\)|.*)|c?import (pyseqlab[\w.]*))", re.M)


def import_graph():
    """The modules that each one imports. A .pxd counts as part of its .pyx."""
    sources = {}
    for path in PACKAGE.rglob("*"):
        if path.suffix in (".py", ".pyx", ".pxd"):
            module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            module = module.removesuffix(".__init__")
            sources[module] = sources.get(module, "") + path.read_text(encoding="utf-8")
    graph = {module: set() for module in sources}
    for module, source in sources.items():
        for origin, names, whole in IMPORT.findall(source):
            dotted = [f"{origin}.{name}" for name in re.findall(r"(\w+)(?: as \w+)?", names)] or [whole]
            graph[module] |= {name if name in sources else origin for name in dotted}
    return graph


def depth(module):
    part = f"{module}.__init__".split(".")[1]
    assert part in DEPTHS, f"give {part} a place in LAYERS"
    return DEPTHS[part]


def test_imports_point_down():
    edges = [(module, imported) for module, imports in import_graph().items() for imported in imports]
    assert ("pyseqlab._viterbi", "pyseqlab._core._simd") in edges
    assert ("pyseqlab.cli.train", "pyseqlab.demo") in edges
    assert [(module, imported) for module, imported in edges if depth(imported) < depth(module)] == []


def test_no_imports_form_a_cycle():
    graphlib.TopologicalSorter(import_graph()).prepare()  # Raises CycleError.


def loaded_by(statement):
    program = f"import sys, numpy; old = set(sys.modules); {statement}; print(*set(sys.modules) - old)"
    return subprocess.check_output([sys.executable, "-c", program], text=True).split()


def test_importing_loads_no_library_but_numpy():
    loaded = loaded_by("from pyseqlab import *")
    libraries = {name.partition(".")[0] for name in loaded if not name.startswith(("_cy", "cython"))}
    assert libraries - sys.stdlib_module_names <= {"numpy", "pyseqlab"}
    assert "numpy.random" not in loaded


def test_models_are_imported_on_first_use():
    assert "pyseqlab.models" not in loaded_by("import pyseqlab as sl; sl.viterbi; sl.features.GROUPS")


def test_type_checkers_see_the_names_that_programs_do():
    stub = ast.parse((PACKAGE / "__init__.pyi").read_text("utf-8"))
    declared = [node.asname for node in ast.walk(stub) if isinstance(node, ast.alias) and node.asname]
    assert sorted(declared) == sorted(pyseqlab.__all__)
    assert all(hasattr(pyseqlab, name) for name in declared)
    assert not hasattr(pyseqlab, "no_such_name")


def test_dir_shows_only_the_public_names():
    assert {name for name in dir(pyseqlab) if not name.startswith("_")} == set(pyseqlab.__all__)
