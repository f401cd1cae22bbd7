"""The most-frequent-tag baseline."""

from typing import ClassVar

import numpy as np

from pyseqlab.features._sparse import number_rows
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.fitted import FittedModel
from pyseqlab.models.hmm._scorers import TableScorer
from pyseqlab.models.hmm.counting import Ids, WordCorpus, dev_record
from pyseqlab.models.hmm.word_table import WordTable
from pyseqlab.models.labels import Label
from pyseqlab.models.tagger import Tagger, Training


class RankTable(WordTable):
    """The baseline's emissions. They are not probabilities, so a token cannot be left unobserved."""

    name: ClassVar[str] = "ranks"

    def scorer(self) -> Scorer:
        return TableScorer(self.words, self.cells, self.unseen, unobserved=False)


class BaselineTagger(Tagger):
    """Gives a word its most frequent training tag, and an unknown word the most frequent tag of all.

    Of tags that tie, the one seen first wins. Scores are minus ranks: a word's own tags score 0, -1 and so
    on, and all others follow by their overall frequency. With partial labels, it counts the tokens that have
    exactly one.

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
    _model: FittedModel[RankTable]
    decoder = "greedy"  # Without transition scores greedy decoding is exact, and it is quicker.

    def __init__(self, *, scheme: str | None = "auto") -> None:
        self.scheme = scheme

    def _learn(self, training: Training) -> FittedModel[RankTable]:
        sentences, tags, dev, report, *_ = training
        corpus = WordCorpus.read(sentences, tags, self.scheme, mend=False)
        labels, scheme, _ = corpus.gold
        words, tag_ids = corpus.words[corpus.tags >= 0], corpus.tags[corpus.tags >= 0]
        if not len(words):
            raise ValueError("the baseline counts the tokens that have exactly one label, and there are none")
        cells = _minus_ranks(words, tag_ids, len(corpus.vocabulary))
        overall = _minus_ranks(np.zeros_like(words), tag_ids, 1)
        unseen = np.full(len(labels), -2.0 * len(labels))  # A label that only sets name comes last.
        unseen[overall.columns] = overall.values - len(labels)
        table = RankTable(corpus.vocabulary, cells, unseen)
        model = FittedModel(labels, table, scheme=scheme, constrained=False, punctuation=corpus.punctuation())
        report(dev_record(model, dev))
        return model

    def weights(self) -> dict[tuple[str, Label], float]:
        """The score of each ("word=dog", tag) that was seen. Any other pair scores as ("<UNK>", tag)."""
        return self._model.emissions.named_cells(self._model.labels)


def _minus_ranks(keys: Ids, tags: Ids, n_keys: int) -> SparseMatrix:
    """0 for each key's most frequent tag, -1 for the next, and so on. The one seen first wins a tie."""
    pairs = number_rows(np.stack([keys, tags], axis=1))
    counts = np.bincount(pairs)
    rows, columns = np.empty((2, len(counts)), np.int64)
    rows[pairs], columns[pairs] = keys, tags
    order = np.argsort(rows << 32 | (len(pairs) - counts), kind="stable")
    ranked = SparseMatrix.from_counts(np.bincount(rows, minlength=n_keys), columns[order], counts[order])
    return ranked._replace(values=(ranked.starts[ranked.rows] - np.arange(len(counts))).astype(np.float64))
