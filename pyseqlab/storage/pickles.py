"""Pickles of models. Today's hold a model file and name only `unpickle`, so that name must never change.

The pickles of releases 0.1.0 and 0.2.0 name inner modules instead, and many of those are gone. Python imports
a pickle's modules by name, so `OldModules` stands in for each one that it cannot find.
"""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

OLD_MODULES = {
    *("_chain", "features._strings", "formats.model_file", "models.baseline", "models.crf"),
    *("models.naive_bayes", "models.perceptron", "models.perceptron_classifier"),
    *("models.classifier.emissions", "reports.span_evaluation"),
    *(f"models.text{name}" for name in ("", "._runs", ".annotations", ".chunks", ".confidence")),
    *(f"models.text.{name}" for name in ("emissions", "extractor", "segmenter")),
}

HOMES = {
    "Adjustment": "models.raw_text.annotations",
    "Archive": "storage.model_file",
    "Break": "models.raw_text._runs",
    "SpanEvaluation": "reports.evaluation",
    "SpanReport": "models.raw_text.annotations",
    "restore": "_core._chain",
    "strings_from_arrays": "text._strings",
}
"""Where each class or function of an old module is today, unless it is a public name of the package."""

ONLY_VALUES = ("Calibration", "ChunkFinder", "Reading", "RunEmissions", "Segmenter", "TextEmissions")
"""An old pickle's objects of these classes load as plain tuples, whose values then go into an archive."""


def unpickle(kind: str | type, model_file: bytes | None, attributes: dict[str, Any]) -> Any:
    """Rebuild an estimator from its class or its name, its file if it is fitted, and its attributes."""
    from pyseqlab.storage.model_file import read_model

    cls: Any = getattr(sys.modules["pyseqlab"], kind) if isinstance(kind, str) else kind
    estimator = cls.__new__(cls)
    estimator._unpickle(model_file and read_model("a pickle", model_file), attributes)
    return estimator


def upgraded(state: Any) -> tuple[Any, dict[str, Any]]:
    """The archive in today's format, or None, and the other attributes, from the state in an old pickle."""
    from pyseqlab.storage.migrations import migrate

    if isinstance(state, tuple):
        version, (attributes, archive) = 1, state
    else:
        version, attributes, archive = 2, state, state.pop("_model", None)
    if archive:
        archive.shared = {}
        if "_reading" in attributes:
            _, types, least_break, (weights, least) = attributes.pop("_reading")
            archive.header |= {
                "types": types,
                "least_break": least_break,
                "least_confidence": least,
            }
            archive.put("confidence_weights", weights)
        migrate(archive.header, archive.arrays, version)
    return archive, attributes


def keep_archive(archive: Any, *kinds: object) -> Any:
    """Leave the fitted model of a 0.2.0 pickle as its archive, which `upgraded` then finds."""
    return archive


class _Values(tuple[Any, ...]):
    def __new__(cls, *values: Any) -> "_Values":
        return super().__new__(cls, values)


def old_names(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which finds what old pickles expect it to have."""

    def find(name: str) -> Any:
        if name in ONLY_VALUES:
            return _Values
        if name in HOMES:
            return getattr(importlib.import_module(f"pyseqlab.{HOMES[name]}"), name)
        if name in sys.modules["pyseqlab"].__all__:
            return getattr(sys.modules["pyseqlab"], name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


class OldModules:
    """The last finder on `sys.meta_path`, and the loader of what it finds."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        loader: Any = self
        is_old = name.startswith("pyseqlab.") and name.removeprefix("pyseqlab.") in OLD_MODULES
        return ModuleSpec(name, loader, is_package=True) if is_old else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = old_names(module.__name__)
