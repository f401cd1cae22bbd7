"""What every estimator shares: settings, fitting, saving and pickling, by scikit-learn's conventions."""

import functools
import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from pyseqlab.metrics import Tally
from pyseqlab.models.checks import check_pair, check_reusable
from pyseqlab.models.fitted import AnyModel, Emissions, FittedModel
from pyseqlab.models.labels import Label
from pyseqlab.models.scikit_learn import ScikitLearnProtocol
from pyseqlab.storage.atomic import PathLike
from pyseqlab.storage.model_file import Archive, model_bytes, write_model
from pyseqlab.storage.pickles import unpickle, upgraded
from pyseqlab.threads import map_threads, thread_count

PassRecord = dict[str, Any]
"""What is known after one pass of training. `Tagger.fit` and `Classifier.fit` list the keys."""

OnPass = Callable[[PassRecord], object]
Trained = TypeVar("Trained")
AnyEstimator = TypeVar("AnyEstimator", bound="Estimator")


class History(NamedTuple):
    """The records of one training, and the caller's function that wants to see each."""

    records: list[PassRecord]
    on_pass: OnPass | None

    def report(self, record: PassRecord) -> None:
        self.records.append({"pass": len(self.records) + 1, **record})
        if self.on_pass:
            self.on_pass(self.records[-1])


def train_beside(
    train: Callable[[OnPass], Trained], trials: list[Callable[[], Any]], n_jobs: int | None
) -> tuple[Callable[[OnPass], Trained], list[Any]]:
    """Run some trials on held-out data. Return a function that does what `train` does, and their results.

    Given threads, `train` runs beside the trials, and that function has only its records left to report.
    """
    if thread_count(n_jobs) == 1:
        return train, [trial() for trial in trials]
    records: list[PassRecord] = []
    trained, *results = map_threads(lambda call: call(), [lambda: train(records.append), *trials], n_jobs)

    def finish(report: OnPass) -> Any:
        for record in records:
            report(record)
        return trained

    return finish, results


class NotFittedError(ValueError, AttributeError):
    """A model was used before it was fitted."""


class Estimator(ScikitLearnProtocol):
    """Settings, and once it is fitted or loaded, one `FittedModel`.

    A subclass takes its settings as keywords and keeps them as given, as a dataclass does. Its `fit` makes
    the fitted model between `_start_fit` and `_finish_fit`.
    """

    _emission_kinds: ClassVar[tuple[type[Emissions], ...]]
    """What the emissions in this class's model files may be."""
    _segmenter_kinds: ClassVar[tuple[type[Emissions], ...]] = ()

    history_: list[PassRecord]
    """A record of each pass of training."""

    @functools.cached_property
    def _model(self) -> AnyModel:
        """The fitted model. Until fitting or loading sets this attribute, reading it raises an error."""
        raise NotFittedError(f"this {type(self).__name__} is not fitted: call fit, or load a saved model")

    @functools.cached_property
    def metadata_(self) -> dict[str, Any]:
        """Anything that JSON can hold. It is saved with the model."""
        if not self._has_only_rules:
            self._model  # noqa: B018 (it raises unless the model is fitted)
        return {}

    @property
    def _has_only_rules(self) -> bool:
        """Whether this is an extractor that works without a fitted model."""
        return False

    @property
    def labels_(self) -> list[Label]:
        """The labels, in the order of every table's columns. It is a copy, so the caller may sort it."""
        return list(self._model.labels)

    @property
    def n_weights_(self) -> int:
        """How many numbers the model has learned."""
        return 0 if self._has_only_rules else self._model.n_weights

    def _start_fit(self, dev: object, on_pass: OnPass | None, *, resume: bool = False) -> History:
        """Check what every `fit` takes, and begin its history."""
        check_reusable(self.get_params())
        if dev is not None:
            check_pair("dev", dev)
        return History(list(self.history_) if resume else [], on_pass)

    def _finish_fit(self: AnyEstimator, model: AnyModel, history: History) -> AnyEstimator:
        """Only this changes the estimator, so an error or Ctrl-C during training leaves it as it was."""
        self._model, self.history_ = model, history.records
        return self

    @classmethod
    def _holding(cls: type[AnyEstimator], model: AnyModel, **settings: Any) -> AnyEstimator:
        """An estimator around a model that was made without training."""
        estimator = cls(**settings)
        return estimator._finish_fit(model, estimator._start_fit(None, None))

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, by name."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self: AnyEstimator, **settings: Any) -> AnyEstimator:
        """Change some settings, and return the estimator."""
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
        return "_model" in vars(self)

    def save(self, path: PathLike) -> None:
        """Write the model to one file, for `pyseqlab.load`. An old file is replaced only on success."""
        archive = self._to_archive()
        archive.header["settings"] = json.loads(json.dumps(self._settings_to_save(), default=_plain))
        archive.header["metadata"] = self.metadata_
        write_model(path, archive)

    def _settings_to_save(self) -> dict[str, Any]:
        settings = self.get_params() | dict.fromkeys(self._settings_in_model())
        if isinstance(by_label := settings.get("class_weight"), Mapping):  # JSON's keys can only be str.
            settings["class_weight"] = list(by_label.items())
        return settings

    @classmethod
    def _settings_from_file(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if isinstance(settings.get("class_weight"), list):
            settings["class_weight"] = dict(settings["class_weight"])
        return settings

    def _settings_in_model(self) -> Mapping[str, Any]:
        """Settings such as a path to clusters, whose contents the fitted model holds, with those contents.

        They are left out of the file's settings, since a path is nobody else's business.
        """
        return {}

    def _to_archive(self) -> Archive:
        """The fitted model and its history. A file and a pickle each keep the settings in their own way."""
        archive = Archive({"model": type(self).__name__, "settings": {}, "metadata": {}})
        if not self._has_only_rules:
            self._model.store(archive)
            archive.header["history"] = self.history_
        return archive

    def _restore(self, archive: Archive) -> None:
        """Take the fitted model and its history from an archive that `_to_archive` made."""
        self._model = FittedModel.from_archive(archive, self._emission_kinds, self._segmenter_kinds)
        self.history_ = [
            {key: Tally(*value) if isinstance(value, list) else value for key, value in record.items()}
            for record in archive.header.get("history", [])
        ]
        vars(self).update(self._settings_in_model())

    @classmethod
    def _from_archive(cls: type[AnyEstimator], archive: Archive) -> AnyEstimator:
        estimator = cls(**cls._settings_from_file(dict(archive.header["settings"])))
        if archive.arrays or not estimator._has_only_rules:
            estimator._restore(archive)
        estimator.metadata_ = dict(archive.header["metadata"])
        return estimator

    def _attributes_to_pickle(self) -> dict[str, Any]:
        """The settings, and any other attributes that a fitted model's archive does not give back."""
        held = self._settings_in_model() if self.__sklearn_is_fitted__() else {}
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("_model", "history_") and not (name in held and _is_same(held[name], value))
        }

    def __reduce__(self) -> tuple[Any, ...]:
        cls, file = type(self), model_bytes(self._to_archive()) if self.__sklearn_is_fitted__() else None
        kind = cls.__name__ if cls.__module__.partition(".")[0] == "pyseqlab" else cls
        return unpickle, (kind, file, self._attributes_to_pickle())

    def _unpickle(self, archive: Archive | None, attributes: dict[str, Any]) -> None:
        vars(self).update(self._defaults())
        if archive:
            self._restore(archive)
        # Some attributes of 0.1.0 are properties today.
        vars(self).update(
            (name, value)
            for name, value in attributes.items()
            if not isinstance(getattr(type(self), name, None), property)
        )

    def __setstate__(self, state: Any) -> None:
        """Only the pickles of 0.1.0 and 0.2.0 have a state."""
        self._unpickle(*upgraded(state))


def _is_same(held: Any, given: Any) -> bool:
    """Whether a setting is the very object that the fitted model holds, or a dict of those."""
    if type(held) is type(given) is dict:
        return held.keys() == given.keys() and all(held[name] is given[name] for name in held)
    return held is given


def _plain(setting: Any) -> Any:
    """A setting such as a numpy number or a set, as JSON can hold it."""
    if isinstance(setting, np.generic | np.ndarray):
        return setting.tolist()
    return sorted(setting) if isinstance(setting, set | frozenset) else list(setting)
