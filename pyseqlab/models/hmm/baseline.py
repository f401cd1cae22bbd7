"""The most-frequent-tag baseline."""

from collections.abc import Iterable

import numpy as np

from pyseqlab.models._counts import count_pairs
from pyseqlab.models.hmm.counting import Corpus, CountingTagger
from pyseqlab.models.hmm.word_table import WordTable
from pyseqlab.models.tagger import Table, Tokens
from pyseqlab.models.weights import Weights
from pyseqlab.storage.model_file import Archive


class BaselineTagger(CountingTagger):
    """Gives a word its most frequent training tag, and an unknown word the most frequent tag of all.

    Of tags that tie, the one seen first wins. Scores are minus ranks: a word's own tags score 0, -1 and so
    on, and all others follow by their overall frequency.
    """

    decoder = "greedy"  # It has no transition scores, so this is exact, and quicker with many labels.

    def __init__(self, *, scheme: str | None = "auto") -> None:
        self.scheme = scheme

    def _learn(self, sentences: Iterable[Tokens], tags: Iterable[Iterable[str]]) -> None:
        corpus = Corpus.read(sentences, tags, self.scheme, mend=False)
        labels, scheme, ids = corpus.gold
        by_word, overall = corpus.word_counts(), count_pairs(np.zeros_like(ids), ids, 1, len(labels))
        unseen = np.empty(len(labels))
        unseen[overall.columns] = _minus_ranks(overall) - len(labels)
        self._adopt(
            labels,
            scheme,
            WordTable(corpus.vocabulary, by_word._replace(values=_minus_ranks(by_word)), unseen),
        )

    def _adopt(self, labels: list[str], scheme: str | None, table: WordTable) -> None:
        self._set_tables(
            labels,
            scheme,
            table.scorer(unobserved=False),
            np.zeros((len(labels), len(labels))),
            constrained=False,
        )
        self._table, self._vocabulary = table, table.words
        self.n_weights_ = len(table.cells.values) + len(labels)

    def weights(self) -> dict[tuple[str, str], float]:
        """The score of each ("word=dog", tag) that was seen. Any other pair scores as ("<UNK>", tag)."""
        self._check_fitted()
        return {(feature, label): score for feature, label, score in self._table.named_cells(self.labels_)}

    def _store(self, archive: Archive) -> None:
        super()._store(archive)
        self._table.store(archive)

    def _restore(self, archive: Archive, labels: list[str]) -> None:
        self._adopt(labels, self._saved_scheme(archive), WordTable.restore(archive, len(labels)))


def _minus_ranks(counts: Weights) -> Table:
    """0 for the largest count of each row, -1 for the next, and so on. Earlier cells win ties."""
    rows = counts.features
    scores = np.empty(len(rows))
    scores[np.lexsort((-counts.values, rows))] = counts.starts[rows] - np.arange(len(rows))
    return scores
