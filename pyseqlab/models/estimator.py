"""What every model shares: settings, saving and pickling, by scikit-learn's conventions."""

import functools
import inspect
import json
import math
import numbers
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from pyseqlab import limits
from pyseqlab.metrics import Tally
from pyseqlab.storage.model_file import Archive, Path, write_model

Record = dict[str, Any]
"""One pass of training. docs/tagging.md lists the keys."""

OnPass = Callable[[Record], object]
AnyModel = TypeVar("AnyModel", bound="Model")


class NotFittedError(ValueError, AttributeError):
    """A model was used before it was fitted."""


class Model:
    """A subclass takes its settings as keywords, keeps them as given, and checks them in `fit`."""

    _labels: tuple[str, ...]
    history_: list[Record]
    metadata_: dict[str, Any]
    """Anything JSON can hold. It is saved with the model."""

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    @property
    def labels_(self) -> list[str]:
        """The labels, in the order of every table's columns. It is a copy, so the caller may sort it."""
        self._check_fitted()
        return list(self._labels)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self: AnyModel, **settings: Any) -> AnyModel:
        if unknown := settings.keys() - self._defaults().keys():
            raise ValueError(
                f"{type(self).__name__} has no setting {min(unknown)!r}; "
                f"it has: {', '.join(self._defaults())}"
            )
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        import reprlib

        shown = {name: reprlib.repr(value) for name, value in self.get_params().items()}
        changed = [name for name, default in self._defaults().items() if shown[name] != reprlib.repr(default)]
        return f"{type(self).__name__}({', '.join(f'{name}={shown[name]}' for name in changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "_labels" in vars(self)

    def __sklearn_tags__(self) -> Any:
        utils = sys.modules["sklearn.utils"]  # Only scikit-learn calls this, so it is loaded.
        inputs = utils.InputTags(two_d_array=False, string=True)
        return utils.Tags(None, utils.TargetTags(required=True), input_tags=inputs)

    def _check_fitted(self) -> None:
        if "_labels" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted: call fit, or load a saved model")

    def save(self, path: Path) -> None:
        """Write the model to one file, for `pyseqlab.load`. An old file is replaced only on success."""
        self._check_fitted()
        write_model(path, self._to_archive())

    def _saved_settings(self) -> dict[str, Any]:
        return self.get_params()

    def _store(self, archive: Archive) -> None:
        """Add what `_restore` needs."""
        raise NotImplementedError

    def _restore(self, archive: Archive, labels: list[str]) -> None:
        """Become the fitted model in an archive, checking everything before a kernel sees it."""
        raise NotImplementedError

    def _to_archive(self) -> Archive:
        settings = json.loads(json.dumps(self._saved_settings(), default=_plain))
        archive = Archive({"model": type(self).__name__, "settings": settings, "labels": self.labels_})
        archive.header |= {"history": self.history_, "metadata": self.metadata_}
        self._store(archive)
        return archive

    def _from_archive(self, archive: Archive) -> None:
        self._restore(archive, check_labels(archive.strings("labels")))
        self.metadata_ = dict(archive.header["metadata"])
        self.history_ = [
            {key: Tally(*value) if isinstance(value, list) else value for key, value in record.items()}
            for record in archive.header["history"]
        ]

    def __getstate__(self) -> tuple[dict[str, Any], Archive | None]:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return public, self._to_archive() if self.__sklearn_is_fitted__() else None

    def __setstate__(self, state: tuple[dict[str, Any], Archive | None]) -> None:
        public, archive = state
        vars(self).update(public)
        if archive:
            self._from_archive(archive)
            vars(self).update(public)


def _plain(setting: Any) -> Any:
    """A setting such as a numpy number or a set, as JSON can hold it."""
    return setting.tolist() if isinstance(setting, np.generic | np.ndarray) else sorted(setting)


def recorder(history: list[Record], on_pass: OnPass | None) -> OnPass:
    """A function that numbers a pass's record, adds it to `history` and tells `on_pass`."""

    def report(record: Record) -> None:
        history.append({"pass": len(history) + 1, **record})
        if on_pass:
            on_pass(history[-1])

    return report


def check_labels(labels: list[str]) -> list[str]:
    if not 1 <= len(labels) <= limits.MAX_LABELS:
        raise ValueError(
            f"there are {len(labels):,} distinct labels, and a model takes 1 to {limits.MAX_LABELS:,}"
            + ("; are the words and the labels swapped?" if labels else "")
        )
    return labels


def check_number(name: str, value: Any, *, at_least: float = 0, below: float = 1e100) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if math.isnan(value) or not at_least <= float(value) < below:
        raise ValueError(f"{name} must be at least {at_least:g} and below {below:g}, not {value}")
    return float(value)


def check_integer(name: str, value: Any, *, at_least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if int(value) < at_least:
        raise ValueError(f"{name} must be at least {at_least}, not {value}")
    return int(value)


def check_seed(seed: Any) -> None:
    if check_integer("seed", seed) >= 2**32:
        raise ValueError(f"seed must be below 2**32, not {seed}")


def check_reusable(settings: dict[str, Any]) -> None:
    """A setting is read again by each fit and by `save`, so it must not be used up by reading."""
    for name, value in settings.items():
        if isinstance(value, Iterator):
            raise TypeError(f"{name} must be a list, not an iterator that can be read only once")


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)
