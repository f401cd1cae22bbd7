"""Fast, exact sequence labelling on an ordinary CPU."""

import importlib.util
import re
import sys
from typing import Any

try:
    from pyseqlab._simd import cpu_target as cpu_target
except ModuleNotFoundError as error:
    raise ImportError(
        f"{__path__[0]} is not compiled for this Python: run `pip install -e .` in the checkout, "
        "or leave the checkout to use an installed copy"
    ) from error

from pyseqlab.storage.pickles import OldModules

sys.meta_path.append(OldModules())

# Each name is imported on first use, so that a program waits only for the models that it needs.
with open(f"{__path__[0]}/__init__.pyi", encoding="utf-8") as _stub:
    _MODULES = {name: module for module, name in re.findall(r"from (pyseqlab\S+) import (\w+)", _stub.read())}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        globals()[name] = getattr(importlib.import_module(_MODULES[name]), name)
        return globals()[name]
    if name.isidentifier() and name[0] != "_" and importlib.util.find_spec(f"{__name__}.{name}"):
        return importlib.import_module(f"{__name__}.{name}")  # Such as `pyseqlab.features`.
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*_MODULES, *(name for name in globals() if name.startswith("__"))})
