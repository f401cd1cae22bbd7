"""The linear-chain conditional random field (Lafferty et al., 2001)."""

from __future__ import annotations  # So help() shows the short names of types.

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyseqlab.models.checks import as_sentences, check_flag, check_integer, check_number, check_seed
from pyseqlab.models.fitted import Allowed, Scores, Tags, Tokens
from pyseqlab.models.labels import Label, Tag, read_tags
from pyseqlab.models.linear.crf_trainer import CRFSettings, train_crf
from pyseqlab.models.linear.problem import Clusters, LinearModel, Problem, VectorSource, WordLists
from pyseqlab.models.linear.tagger import LinearTagger
from pyseqlab.models.tagger import Training
from pyseqlab.spans import repair
from pyseqlab.threads import Threads

TOLERANCE, USUAL_ITERATIONS = 0.005, 100
"""Whoever allows more passes than usual wants the optimum, so the default tolerance then shrinks."""


@dataclass(kw_only=True, eq=False, repr=False)
class CRFTagger(LinearTagger):
    """A linear-chain conditional random field: a linear tagger whose scores are probabilities.

    `fit` minimises sum(-log P(tags | sentence)) + c1 * |w|_1 + c2 * |w|^2, scaled as in CRFsuite. A token is
    a word, a tuple of a word and extra columns, or a list or dict of hand-made features.

    Parameters
    ----------
    features : str or list of str, default "default"
        "default", "basic" (the word alone), or names of feature groups and templates such as "suffix3[-1]".
    c1, c2 : float, default 0.05 and 0.2
        The L1 and L2 penalties. More c1 gives a smaller model, and more c2 gives lower confidences.
    max_iterations : int, default 100
        The most passes over the data. Training usually stops by itself after 25 to 45.
    tolerance : float, optional
        Stop once five steps together gain less than this share of the objective. By default it is 0.005,
        and less if `max_iterations` is over 100.
    min_freq : float, default 1
        How often a feature must occur with a label to count as seen with it.
    all_possible_states : bool, optional
        Whether a feature has weights for labels that it was not seen with. By default, frequent ones do.
    all_possible_transitions : bool, optional
        Whether pairs of labels that were not seen have weights. By default they do, up to 100 labels.
    refine : bool, optional
        Whether to go beyond the textbook: a recall cost, repeated sentences counted once, and tempered
        confidences. By default yes, unless `features="basic"` or the features are hand-made.
    recall_cost : float, optional
        For span labels: by how much more than other labels O must lose at a span's start while training.
        With `refine` it grows with the rarity of spans, from 0 to 5. Otherwise it is 0.
    seed : int, default 0
        The same data and seed give the same model.
    labels : list, optional
        The labels that may be predicted, in the order that breaks ties. By default, those in the data.
    clusters : path or dict, optional
        Word clusters: a file in the `paths` format, or a dict from words to bit strings.
    word_lists : dict, optional
        From a name to a list of words and phrases, or to the path of a file with one on each line.
    vectors : str, path or (words, array), optional
        Pretrained word vectors: a text file, or a Hugging Face model as a folder or as "hf://NAME".
    scheme : str or None, default "auto"
        The span scheme, such as "iob2". None treats the labels as plain tags.

    Attributes
    ----------
    labels_ : list
        The labels, in the order of every table's columns.
    scheme_ : str or None
        The span scheme that was found or given.
    transitions_ : (K, K) array
        The weight of each label being followed by each other.
    n_weights_, n_tokens_ : int
        The number of weights that are not 0, and of the tokens learned from.
    history_ : list of dict
        For each pass, its number, the objective as "loss", and any scores on dev data.
    metadata_ : dict
        Anything of your own that JSON can hold. It is saved with the model.

    References
    ----------
    Lafferty, McCallum and Pereira, "Conditional random fields", ICML 2001.
    Andrew and Gao, "Scalable training of L1-regularized log-linear models", ICML 2007.
    Gimpel and Smith, "Softmax-margin CRFs", NAACL 2010, for the recall cost.

    Examples
    --------
    >>> tagger = CRFTagger().fit([["the", "dog"], ["dogs", "bark"]], [["DET", "NOUN"], ["NOUN", "VERB"]])
    >>> tagger.predict_one(["the", "dogs"])
    ['DET', 'NOUN']
    """

    features: str | Iterable[str] = "default"
    c1: float = 0.05
    c2: float = 0.2
    max_iterations: int = USUAL_ITERATIONS
    tolerance: float | None = None
    min_freq: float = 1
    all_possible_states: bool | None = None
    all_possible_transitions: bool | None = None
    refine: bool | None = None
    recall_cost: float | None = None
    seed: int = 0
    labels: Iterable[Label] | None = None
    clusters: Clusters | None = None
    word_lists: WordLists | None = None
    vectors: VectorSource | None = None
    scheme: str | None = "auto"

    def _learn(self, training: Training, old: LinearModel | None = None) -> LinearModel:
        settings, refine = self._checked_settings(), self.refined
        problem = Problem(self._recipe(), training.sentences, training.tags, dev=training.dev, old=old)
        if self.refine is None and not problem.of_words:
            refine = False  # Hand-made features keep CRFsuite's objective.
        with Threads(training.n_jobs) as threads:
            solution = train_crf(problem, settings, refine=refine, report=training.report, threads=threads)
        return problem.model(solution)

    def _checked_settings(self) -> CRFSettings:
        def checked(check: Callable[..., Any], name: str, **limits: int) -> Any:
            """Check one setting. As in CRFsuite, None stands for its default."""
            value = self._defaults()[name] if getattr(self, name) is None else getattr(self, name)
            return None if value is None else check(name, value, **limits)

        most = checked(check_integer, "max_iterations", at_least=1)
        tolerance = checked(check_number, "tolerance")
        return CRFSettings(
            c1=checked(check_number, "c1"),
            c2=checked(check_number, "c2"),
            max_iterations=most,
            tolerance=TOLERANCE * min(1, USUAL_ITERATIONS / most) ** 3 if tolerance is None else tolerance,
            min_freq=checked(check_number, "min_freq"),
            all_possible_states=checked(check_flag, "all_possible_states"),
            all_possible_transitions=checked(check_flag, "all_possible_transitions"),
            recall_cost=checked(check_number, "recall_cost"),
            seed=check_seed(self.seed),
        )

    @property
    def n_tokens_(self) -> int:
        """The tokens learned from so far, or 0 if the weights came from elsewhere."""
        return self._model.n_trained

    def predict_marginals(
        self, sentences: Iterable[Tokens], *, allowed: Allowed = None, n_jobs: int | None = 1
    ) -> list[Scores]:
        """A (T, K) array per sentence of each label's probability at each token, in `labels_` order."""
        return self._model.marginals(sentences, allowed, n_jobs)

    def conditional_log_probability(self, tokens: Tokens, tags: Iterable[Tag]) -> float:
        """log P(tags | tokens). It is -inf for a tagging that the model forbids."""
        return self._model.conditional_log_probability(tokens, tags)

    def objective(self, sentences: Iterable[Tokens], tags: Tags) -> float:
        """The sum of -log P(tags | sentence), plus c1 * |w|_1 + c2 * |w|^2.

        This is what `fit` minimises, unless it is refined or has a recall cost.
        """
        model, settings = self._model, self._checked_settings()
        rows = as_sentences(sentences)
        gold = read_tags(tags, [len(tokens) for tokens in rows], partial=True)
        if model.scheme and model.constrained:
            gold = repair(gold, model.scheme, model.labels)

        def log_partitions(B: Scores, starts: list[int]) -> Scores:
            return model.decoder.log_partition_batch(B, np.diff(starts))

        loss = sum(model.map_emissions(log_partitions, rows)) - sum(
            model.map_emissions(log_partitions, rows, gold)
        )
        weights = np.append(model.emissions.weights.values, self.transitions_)
        return float(loss + settings.c1 * np.abs(weights).sum() + settings.c2 * np.square(weights).sum())
