"""What every tagger does once it can fill the decoder's tables."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyseqlab._core._nbest import nbest
from pyseqlab.decoder import Decoder
from pyseqlab.errors import NoPathError
from pyseqlab.features._batch import as_list
from pyseqlab.metrics import span_f1, tally
from pyseqlab.models._labeller import Labeller, Scorer
from pyseqlab.models.estimator import Model
from pyseqlab.models.gold import read_tags
from pyseqlab.spans import check_scheme, span_constraints
from pyseqlab.storage.model_file import Archive
from pyseqlab.threads import map_slices

Table = NDArray[np.float64]
Tokens = Iterable[Any]
"""One sentence: words, tuples of a word and extra columns, or hand-made features."""

Tagged = tuple[Iterable[Tokens], Iterable[Iterable[str]]]
"""Sentences and their tags."""

Choices = Sequence[str | Iterable[str] | None]
"""For each token of a sentence: None for any label, one label, or several."""

Result = TypeVar("Result")


class NoTaggingError(NoPathError):
    """A sentence has no possible tagging. `token` is the one at `position`."""

    token: Any

    def __str__(self) -> str:
        where = f"sentence {self.sequence}, token {self.position} ({self.token!r:.60})"
        if self.greedy:
            return f"{where}: greedy decoding reached a dead end; a path may exist, so try Viterbi"
        return f"{where}: no path exists, since every label there is forbidden or cannot be reached"


class Tagger(Model):
    """A subclass fits or restores its scores, then calls `_set_tables`."""

    decoder: str = "viterbi"
    scheme_: str | None
    """The span scheme of the labels, or None if they do not mark spans."""
    token_kind_: str = "words"
    n_columns_: int = 1
    n_weights_: int

    def _set_tables(
        self,
        labels: list[str],
        scheme: str | None,
        scorer: Scorer,
        transitions: Table,
        start: Table | None = None,
        *,
        constrained: bool = True,
    ) -> None:
        """Make the tagger ready. Unless told otherwise, steps that the scheme forbids score -inf."""
        self._A, self._start, self._end = transitions, np.zeros(len(labels)), np.zeros(len(labels))
        if scheme and constrained:
            forbidden, self._start, self._end = span_constraints(labels, scheme)
            self._A = transitions + forbidden
        if start is not None:
            self._start += start
        self._decoder = Decoder(self._A, start=self._start, end=self._end)
        self._labeller = Labeller(scorer, self._decoder.transitions, labels)
        self._labels, self.scheme_, self.metadata_ = tuple(labels), scheme, vars(self).get("metadata_", {})

    def _store(self, archive: Archive) -> None:
        archive.header["scheme"] = self.scheme_

    @staticmethod
    def _saved_scheme(archive: Archive) -> str | None:
        scheme: str | None = archive.header["scheme"]
        if scheme is not None:
            check_scheme(scheme)
        return scheme

    def _is_greedy(self) -> bool:
        if self.decoder not in ("viterbi", "greedy"):
            raise ValueError(f"decoder must be 'viterbi' or 'greedy', not {self.decoder!r}")
        return self.decoder == "greedy"

    def known(self, tokens: Tokens) -> list[bool]:
        """Whether training saw each token's word."""
        raise NotImplementedError

    def predict(
        self,
        sentences: Iterable[Tokens],
        *,
        allowed: Iterable[Choices | None] | None = None,
        n_jobs: int | None = 1,
    ) -> list[list[str]]:
        """The best labels for each sentence. `allowed` restricts them, and `n_jobs` counts threads."""
        greedy = self._is_greedy()

        def tag(part: list[Any], choices: list[Any] | None, first: int) -> list[list[str]]:
            return self._labeller.tag(part, choices, greedy, first)

        return self._in_parts(tag, sentences, allowed, n_jobs)

    def predict_one(self, tokens: Tokens, *, allowed: Choices | None = None) -> list[str]:
        """The best labels for one sentence."""
        # A short sentence takes about a microsecond, so the usual case makes no call that it can avoid.
        tokens = tokens if type(tokens) is list else as_list(tokens, "sentence 0")
        greedy = self.decoder != "viterbi" and self._is_greedy()
        try:
            rows: list[list[str]] = self._labeller.tag(
                [tokens], None if allowed is None else [allowed], greedy, 0
            )
            return rows[0]
        except AttributeError:
            self._check_fitted()
            raise
        except NoPathError as error:
            raise self._naming_token(error, tokens, 0) from None

    def _in_parts(
        self,
        work: Callable[[list[Any], list[Any] | None, int], list[Result]],
        sentences: Iterable[Tokens],
        allowed: Iterable[Choices | None] | None,
        n_jobs: int | None,
    ) -> list[Result]:
        """Share out `work(sentences, allowed, index of the first)`, which gives a result per sentence."""
        self._check_fitted()
        sentences = as_list(sentences, "sentences")
        choices = None if allowed is None else as_list(allowed, "allowed")
        if choices is not None and len(choices) != len(sentences):
            raise ValueError(f"there are {len(sentences)} sentences, but allowed has {len(choices)} entries")

        def work_on(part: slice) -> list[Result]:
            return work(sentences[part], choices and choices[part], part.start)

        try:
            return map_slices(work_on, len(sentences), n_jobs)
        except NoPathError as error:
            index = error.sequence or 0
            raise self._naming_token(error, sentences[index], index) from None

    def _ask(
        self, query: Callable[[Table], Result], tokens: Tokens, allowed: Choices | None = None
    ) -> Result:
        """`query(emissions)` for one sentence. The caller has checked that the tagger is fitted."""
        tokens = as_list(tokens, "sentence 0")
        try:
            return query(self._labeller.block_emissions([tokens], [allowed], 0, 0)[0])
        except NoPathError as error:
            raise self._naming_token(error, tokens, 0) from None

    def _naming_token(self, error: NoPathError, tokens: Tokens, index: int) -> NoTaggingError:
        # Without transition scores a greedy search is exact, so its dead end means that there is no path.
        named = NoTaggingError(error.position, index, error.greedy and bool(self._A.any()))
        named.token = next(iter(list(tokens)[error.position :]), None)
        return named

    def predict_nbest(
        self, tokens: Tokens, n: int, *, allowed: Choices | None = None
    ) -> list[tuple[list[str], float]]:
        """Up to `n` taggings of one sentence with their scores, best first."""
        self._check_fitted()
        transitions = self._decoder.transitions
        return self._ask(lambda emissions: nbest(transitions, emissions, n, self.labels_), tokens, allowed)

    def factor_scores(self, tokens: Tokens) -> tuple[Table, Table]:
        """The tables (A, B) that the decoder sees, with start and end scores folded into B."""
        self._check_fitted()
        emissions = self._ask(np.asarray, tokens)
        emissions[:1] += self._start
        emissions[-1:] += self._end
        return self._A.copy(), emissions

    def score(self, sentences: Iterable[Tokens], tags: Iterable[Iterable[str]]) -> float:
        """Span F1 if the labels mark spans, and otherwise the share of tokens tagged right."""
        predicted = self.predict(sentences)
        gold = read_tags(tags, [len(labels) for labels in predicted])
        return (
            span_f1(gold, predicted, scheme=self.scheme_) if self.scheme_ else tally(gold, predicted).accuracy
        )


def check_dev(dev: object, parts: str = "sentences, tags") -> None:
    if not isinstance(dev, tuple | list) or len(dev) != 2:
        raise TypeError(f"dev must be a pair: ({parts})")
