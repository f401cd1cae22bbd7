"""What every model shares: settings, saving and pickling, by scikit-learn's conventions."""

import functools
import inspect
import json
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pyseqlab.metrics import Tally
from pyseqlab.models.checks import check_labels
from pyseqlab.storage.atomic import Path
from pyseqlab.storage.model_file import Archive, write_model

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
