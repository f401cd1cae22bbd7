"""The most-frequent-tag baseline."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._counts import count_pairs
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.estimator import OnPass
from pyseqlab.models.fitted import FittedModel, Scores, Tokens
from pyseqlab.models.hmm._table_scorer import TableScorer
from pyseqlab.models.hmm.counting import Corpus, one_pass
from pyseqlab.models.hmm.word_table import WordTable
from pyseqlab.models.labels import Label
from pyseqlab.models.tagger import Tagged, Tagger, Tags


class RankTable(WordTable):
    """The baseline's emissions. They are not probabilities, so a token cannot be left unobserved."""

    name: ClassVar[str] = "ranks"

    def scorer(self) -> Scorer:
        return TableScorer(self.words, self.cells, self.unseen, unobserved=False)


class BaselineTagger(Tagger):
    """Gives a word its most frequent training tag, and an unknown word the most frequent tag of all.

    Of tags that tie, the one seen first wins. Scores are minus ranks: a word's own tags score 0, -1 and so
    on, and all others follow by their overall frequency.

    Parameters
    ----------
    scheme : str or None, default "auto"
        The span scheme, which only decides how `score` counts. None treats the labels as plain tags.

    Attributes
    ----------
    labels_, scheme_, n_weights_, history_, metadata_
        The sorted labels, their span scheme or None, the size of the model, one record of training, and a
        dict of your own that is saved with the model.
    """

    _emission_kinds = (RankTable,)
    decoder = "greedy"  # It has no transition scores, so this is exact, and quicker with many labels.

    def __init__(self, *, scheme: str | None = "auto") -> None:
        self.scheme = scheme

    def _learn(
        self, sentences: Iterable[Tokens], tags: Tags, dev: Tagged | None, report: OnPass
    ) -> FittedModel[RankTable]:
        corpus = Corpus.read(sentences, tags, self.scheme, mend=False)
        labels, scheme, sets = corpus.gold
        overall = count_pairs(np.zeros_like(sets.ids), sets.ids, 1, len(labels))
        unseen = _minus_ranks(overall, np.zeros_like(sets.ids), sets.ids) - len(labels)
        by_word = corpus.word_counts()
        table = RankTable(
            corpus.vocabulary, by_word._replace(values=_minus_ranks(by_word, corpus.words, sets.ids)), unseen
        )
        model = FittedModel(labels, table, scheme=scheme, constrained=False)
        report(one_pass(model, dev))
        return model

    def weights(self) -> dict[tuple[str, Label], float]:
        """The score of each ("word=dog", tag) that was seen. Any other pair scores as ("<UNK>", tag)."""
        return dict(self._model.emissions.named_cells(self._model.labels))


def _minus_ranks(counts: SparseMatrix, keys: NDArray[np.int32], tags: NDArray[np.int32]) -> Scores:
    """0 for the largest count of each row, -1 for the next, and so on. The earlier pair wins a tie."""
    rows = counts.rows
    cells = (rows << 32 | counts.columns).searchsorted(keys.astype(np.int64) << 32 | tags)
    firsts = np.full(len(rows), len(cells))
    np.minimum.at(firsts, cells, np.arange(len(cells)))
    scores = np.empty(len(rows))
    scores[np.lexsort((firsts, -counts.values, rows))] = counts.starts[rows] - np.arange(len(rows))
    return scores
