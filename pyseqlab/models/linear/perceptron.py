"""The averaged structured perceptron (Collins, 2002)."""

from __future__ import annotations  # So help() shows the short names of types.

from collections.abc import Iterable
from dataclasses import dataclass

from pyseqlab.models.checks import check_number
from pyseqlab.models.labels import Label
from pyseqlab.models.linear.perceptron_trainer import USUAL, PerceptronSettings, train_perceptron
from pyseqlab.models.linear.problem import Clusters, LinearModel, Problem, VectorSource, WordLists
from pyseqlab.models.linear.tagger import LinearTagger
from pyseqlab.models.tagger import Training


@dataclass(kw_only=True, eq=False, repr=False)
class PerceptronTagger(LinearTagger):
    """A linear tagger trained by the averaged structured perceptron. It is the one to try first.

    A token is a word, a tuple of a word and extra columns, or a list or dict of hand-made features. With
    `features="basic", margin=0` the algorithm is exactly the textbook's.

    Parameters
    ----------
    features : str or list of str, default "default"
        "default", "basic" (the word alone), or names of feature groups and templates such as "suffix3[-1]".
    passes : int, optional
        Passes over the data. By default 10, and up to 100 for a small corpus that is not yet well fitted.
    average : bool, default True
        Keep the mean of the weights over training, and not the last ones.
    margin : float, default 45
        By how much a gold label must win while training.
    refine : bool, optional
        Whether to go beyond the textbook: use dropout, favour late weights and rare spans, cut long
        sequences, count repeated sentences once, and scale hand-made features. By default yes,
        unless `features="basic"` or `margin=0`.
    dropout : float, optional
        The share of each token's features left out at random while training: 0.25 with `refine`, else 0.
    step : float, default 1
        The learning rate. Only its ratio to the margin affects the labels.
    shuffle : bool, default True
        Take the sentences in a new random order in each pass.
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
    decoder : {"viterbi", "greedy"}, default "viterbi"
        "greedy" commits to each label from left to right, in training too.

    Attributes
    ----------
    labels_ : list
        The labels, in the order of every table's columns.
    scheme_ : str or None
        The span scheme that was found or given.
    transitions_ : (K, K) array
        The weight of each label being followed by each other.
    n_weights_ : int
        The number of weights that are not 0.
    history_ : list of dict
        For each pass, its number, the tokens right while learning as "train", and any scores on dev data.
    metadata_ : dict
        Anything of your own that JSON can hold. It is saved with the model.

    References
    ----------
    Collins, "Discriminative training methods for hidden Markov models", EMNLP 2002.

    Examples
    --------
    >>> sentences, tags = [["the", "dog"], ["dogs", "bark"]], [["DET", "NOUN"], ["NOUN", "VERB"]]
    >>> tagger = PerceptronTagger().fit(sentences, tags)
    >>> tagger.predict_one(["the", "dogs"])
    ['DET', 'NOUN']
    """

    features: str | Iterable[str] = "default"
    passes: int | None = None
    average: bool = True
    margin: float = USUAL.margin
    refine: bool | None = None
    dropout: float | None = None
    step: float = 1.0
    shuffle: bool = True
    seed: int = 0
    labels: Iterable[Label] | None = None
    clusters: Clusters | None = None
    word_lists: WordLists | None = None
    vectors: VectorSource | None = None
    scheme: str | None = "auto"
    decoder: str = "viterbi"

    @property
    def n_examples_(self) -> int:
        """The sentences trained on so far, counted once per pass."""
        return self._model.n_trained

    def _learn(self, training: Training, old: LinearModel | None = None) -> LinearModel:
        settings = PerceptronSettings.of(self, usual_dropout=USUAL.dropout)._replace(
            learning_rate=check_number("step", self.step, at_least=1e-100), greedy=self._is_greedy()
        )
        problem = Problem(self._recipe(), training.sentences, training.tags, dev=training.dev, old=old)
        return problem.model(train_perceptron(problem, settings=settings, report=training.report))
