"""What every classifier offers. A document is a sentence of one token, so the taggers' machinery serves."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab.errors import warn
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models.calibration import softmax
from pyseqlab.models.checks import as_texts, check_flag, check_integer
from pyseqlab.models.classifier.calibration import fit_held_out
from pyseqlab.models.classifier.ngrams import check_preset
from pyseqlab.models.classifier.problem import (
    ClassWeight,
    DocumentProblem,
    Documents,
    Examples,
    check_documents,
    check_weights,
)
from pyseqlab.models.classifier.weights import DocumentEmissions
from pyseqlab.models.estimator import Estimator, OnPass, train_beside
from pyseqlab.models.fitted import FittedModel, Scores
from pyseqlab.models.folds import Groups
from pyseqlab.models.labels import Label
from pyseqlab.threads import thread_count

DocumentModel = FittedModel[DocumentEmissions]
AnyClassifier = TypeVar("AnyClassifier", bound="Classifier")


class Classifier(Estimator):
    """A linear model of texts. A subclass supplies `_train` and `_train_on_subset`."""

    _emission_kinds = (DocumentEmissions,)
    _model: DocumentModel
    _usual_temperature: float | None = None
    """This stands in for a calibrated temperature. It is None where scores are logs of probabilities."""
    _takes_offsets = False
    """Whether class weights need the offsets of calibration.py, which `_train` must then apply."""

    features: str
    class_weight: ClassWeight
    calibrate: bool

    def _merges_repeats(self) -> bool:
        """Whether a text counts once, however often it is given."""
        return False

    def _train(self, problem: DocumentProblem, report: OnPass) -> DocumentEmissions:
        """Learn from all the examples, and call `report` with a record of each pass."""
        raise NotImplementedError

    def _train_on_subset(self, problem: DocumentProblem, examples: Examples) -> DocumentEmissions:
        """Learn from some examples a model whose scores are on the same scale, for calibration."""
        raise NotImplementedError

    def fit(
        self: AnyClassifier,
        texts: Iterable[str],
        labels: Iterable[Label],
        sample_weight: ArrayLike | None = None,
        *,
        groups: Groups = None,
        dev: Documents | None = None,
        on_pass: OnPass | None = None,
        n_jobs: int | None = 1,
    ) -> AnyClassifier:
        """Learn from scratch, and return the classifier. If this fails, the classifier stays as it was.

        Parameters
        ----------
        texts : iterable of str
        labels : iterable of str, int or bool
            One for each text. There must be at least two distinct ones.
        sample_weight : array of numbers, optional
            How much each text counts, on top of `class_weight`. A text whose weight is 0 is left out.
        groups : iterable, optional
            For each text, a name such as its source or template. Calibration holds out whole groups.
        dev : (texts, labels), optional
            Held-out data, which is scored after each pass. It never changes the model.
        on_pass : callable, optional
            Called with each record of `history_` as it is made.
        n_jobs : int, default 1
            The number of threads, or -1 for one on each core. It never changes the model. With several,
            `on_pass` gets the records only at the end.
        """
        history = self._start_fit(dev, on_pass)
        preset, calibrate = check_preset(self.features), check_flag("calibrate", self.calibrate)
        problem = DocumentProblem.read(
            preset,
            (texts, labels),
            dev,
            sample_weight=sample_weight,
            class_weight=self.class_weight,
            groups=groups,
            merge_repeats=self._merges_repeats(),
        )
        log_weights, n_threads = problem.log_weights * self._takes_offsets, thread_count(n_jobs)
        finish: Callable[[OnPass], DocumentEmissions] = partial(self._train, problem)
        temperature = None
        if calibrate or log_weights.any():
            trial = partial(fit_held_out, problem, self._train_on_subset, log_weights)
            finish, [(offsets, temperature)] = train_beside(
                finish, [trial], 1 if log_weights.any() else n_threads
            )
            if offsets is not None:  # Training has had to wait for these.
                finish = partial(self._train, problem._replace(offsets=offsets))
        emissions = finish(history.report)
        if calibrate and temperature:
            emissions = replace(emissions, temperature=temperature, is_calibrated=True)
        else:
            emissions = replace(emissions, temperature=self._usual_temperature)
        return self._finish_fit(FittedModel(problem.labels, emissions), history)

    def predict(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> list[Label]:
        """The best label for each text. `n_jobs` counts threads."""
        return self._model.predict(as_texts(texts), n_jobs=n_jobs)

    def predict_one(self, text: str) -> Label:
        """The best label for one text."""
        return self._model.labeller.tag([text], None, False, 0)[0]

    def class_scores(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> Scores:
        """An (N, K) array of each label's score for each text, in `labels_` order. The highest wins."""
        blocks = self._model.map_emissions(lambda B, _: [B], as_texts(texts), n_jobs=n_jobs)
        return np.concatenate([np.empty((0, len(self.labels_))), *blocks])

    def _logits(self, texts: Iterable[str], n_jobs: int | None) -> Scores:
        """The logs of the probabilities, but for a constant in each row."""
        emissions = self._model.emissions
        if emissions.temperature is None:
            return self.class_scores(texts, n_jobs=n_jobs)
        return emissions.scores_per_root_length(as_texts(texts), n_jobs) / emissions.temperature

    def _probability_logits(self, texts: Iterable[str], n_jobs: int | None) -> Scores:
        """The logits, with a warning if the caller should not read them as probabilities."""
        if self._model.emissions.temperature and not self.temperature_:
            warn(
                "this classifier is not calibrated, so its probabilities are a rough guess; "
                "train it again, with calibrate=True and several texts of each class"
            )
        return self._logits(texts, n_jobs)

    def decision_function(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> Scores:
        """An (N, K) array whose softmax is `predict_proba`. For two classes, the second's N log odds."""
        logits = self._logits(texts, n_jobs)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    def predict_proba(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> Scores:
        """An (N, K) array of each label's probability for each text, in `labels_` order."""
        return softmax(self._probability_logits(texts, n_jobs))

    def predict_log_proba(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> Scores:
        """The log of `predict_proba`, which stays finite where that rounds to 0."""
        logits = self._probability_logits(texts, n_jobs)
        return np.subtract(logits, np.logaddexp.reduce(logits, axis=1, keepdims=True), out=logits)

    def predict_nbest(self, text: str, n: int) -> list[tuple[Label, float]]:
        """Up to `n` labels for one text with their probabilities, best first."""
        [row] = self.predict_proba([text])
        best = np.argsort(-row, kind="stable")[: check_integer("n", n, at_least=1)]
        return [(self._model.labels[k], float(row[k])) for k in best.tolist()]

    def score(
        self, texts: Iterable[str], labels: Iterable[Label], sample_weight: ArrayLike | None = None
    ) -> float:
        """The share of texts that get their label, or with `sample_weight`, the share of their weight."""
        texts, gold = check_documents(texts, labels)
        weights = check_weights(sample_weight, len(texts))
        predicted = self.predict(texts)
        [gold] = self._model.labels.resolve([gold], [predicted])
        return float(np.average(list(map(operator.eq, gold, predicted)), weights=weights)) if texts else 0.0

    @property
    def temperature_(self) -> float | None:
        """What calibration divides the scores by, besides the root of the text's length. None without it."""
        return self._model.emissions.temperature if self._model.emissions.is_calibrated else None

    def weights(self) -> dict[tuple[str, Label], float]:
        """Every weight that is not 0, by (feature, label)."""
        return self._by_name(self._model.emissions.weights)

    def _by_name(self, weights: SparseMatrix) -> dict[tuple[str, Label], float]:
        return weights.by_name(lambda ids: self._model.emissions.features.names(ids.tolist()), self.labels_)

    def feature_scores(self, text: str) -> dict[str, Scores]:
        """What each known feature of a text adds to the score of each label. They sum to `class_scores`."""
        return self._model.emissions.feature_scores(text)

    @property
    def classes_(self) -> NDArray[Any]:
        """`labels_` as an array, as scikit-learn asks for them."""
        return np.array(self.labels_, object if isinstance(self.labels_[0], str) else None)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags  # Only scikit-learn calls this, so it is loaded.

        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier"
        tags.classifier_tags = ClassifierTags()
        return tags
