"""What every tagger offers."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from pyseqlab._core._decode import nbest
from pyseqlab.errors import NoPathError
from pyseqlab.features._batch import as_list
from pyseqlab.models.checks import as_sentences
from pyseqlab.models.estimator import Estimator, OnPass
from pyseqlab.models.fitted import (
    Allowed,
    AnyModel,
    FittedModel,
    Scores,
    Tagged,
    Tags,
    TokenEmissions,
    Tokens,
)
from pyseqlab.models.folds import Groups
from pyseqlab.models.labels import Label, Tag, read_tags
from pyseqlab.models.lemmas import UNKNOWN, Lemmatiser, check_lemmas
from pyseqlab.models.raw_text._runs import Break, Words
from pyseqlab.models.raw_text.segmenter import Segmenter, align_texts, cut_text, segmenter_trainer, split
from pyseqlab.spans import Offsets, Span
from pyseqlab.threads import Threads, map_threads, thread_count

NEW_LINE, BLANK_LINE = int(Break.NEW_LINE), int(Break.BLANK_LINE)

AnyTagger = TypeVar("AnyTagger", bound="Tagger")


class Training(NamedTuple):
    """What a tagger is given to learn from. `report` is to be called with a record of each pass."""

    sentences: Iterable[Tokens]
    tags: Tags
    dev: Tagged | None
    report: OnPass
    groups: Groups = None
    n_jobs: int | None = 1


class Tagger(Estimator):
    """An estimator that labels each token of a sentence. A subclass supplies `_learn`."""

    decoder: str = "viterbi"

    _model: FittedModel[TokenEmissions]
    _segmenter_kinds = (Segmenter,)

    def _learn(self, training: Training) -> AnyModel:
        """Check the settings and the data, and train."""
        raise NotImplementedError

    def fit(
        self: AnyTagger,
        sentences: Iterable[Tokens],
        tags: Tags,
        *,
        texts: Iterable[str] | None = None,
        lemmas: Iterable[Iterable[str | None]] | None = None,
        groups: Groups = None,
        dev: Tagged | None = None,
        on_pass: OnPass | None = None,
        n_jobs: int | None = 1,
    ) -> AnyTagger:
        """Learn from scratch, and return the tagger. If this fails, the tagger stays as it was.

        Parameters
        ----------
        sentences : iterable of lists of tokens
        tags : iterable of lists of labels
            A label is a str, an int or a bool. Where a token's label is not known, its tag may be None, or a
            set of the labels that it may have. For `HMMTagger(n_states=...)`, `tags` itself is None.
        texts : iterable of str, optional
            Each sentence's raw text, from which `predict_text` learns to split as the corpus does.
        lemmas : iterable of lists of str, optional
            Each word's lemma, for `predict_lemmas`. None and `_` are unknown. With these, `tags` may be None.
        groups : iterable, optional
            For each sentence, a name such as its document. The extended HMM holds out whole groups to
            calibrate itself. The other taggers hold nothing out.
        dev : (sentences, tags), optional
            Held-out data, which is scored after each pass. It never changes the model.
        on_pass : callable, optional
            Called with each record of `history_` as it is made: a dict with the number of the "pass", the
            trainer's own measure ("train" or "loss") and the scores on `dev`.
        n_jobs : int, default 1
            The number of threads, or -1 for one on each core. They share a CRF's passes, and learn from
            `texts` meanwhile. They never change the model.
        """
        history, aligned = self._start_fit(dev, on_pass), None
        if texts is not None:
            sentences = as_sentences(sentences)
            aligned = align_texts(sentences, as_list(texts, "texts"))
        if lemmas is not None:
            lemmas = check_lemmas(sentences := as_sentences(sentences), lemmas)
            if tags is None and not getattr(self, "n_states", None):
                tags = [[UNKNOWN] * len(tokens) for tokens in sentences]
            tags = tags if tags is None else read_tags(tags, list(map(len, sentences)), partial=True)
        with Threads(n_jobs) as threads:
            get_segmenter = aligned and threads.start(segmenter_trainer(aligned, list(sentences)))
            model = self._learn(Training(sentences, tags, dev, history.report, groups, n_jobs))
            if lemmas is not None:
                lemmatiser = _learn_lemmas(model, list(sentences), tags, lemmas)
                model = dataclasses.replace(model, lemmatiser=lemmatiser)
            if get_segmenter:
                model = dataclasses.replace(model, segmenter=get_segmenter())
        if self.__sklearn_is_fitted__() and self.has_lemmas_:  # The command's note of its columns is stale.
            self.metadata_ = {k: v for k, v in self.metadata_.items() if k not in ("layout", "only_lemmas")}
        return self._finish_fit(model, history)

    @property
    def scheme_(self) -> str | None:
        """The span scheme of the labels, or None if they do not mark spans."""
        return self._model.scheme

    @property
    def token_kind_(self) -> str:
        """What the tagger reads: "words", "columns" or "features"."""
        return self._model.emissions.token_kind

    @property
    def n_columns_(self) -> int:
        """The number of strings in each token."""
        return 1

    def _is_greedy(self) -> bool:
        if self.decoder not in ("viterbi", "greedy"):
            raise ValueError(f"decoder must be 'viterbi' or 'greedy', not {self.decoder!r}")
        return self.decoder == "greedy"

    def predict(
        self, sentences: Iterable[Tokens], *, allowed: Allowed = None, n_jobs: int | None = 1
    ) -> list[list[Label]]:
        """The best labels for each sentence.

        `allowed` has for each sentence None, or for each token None, a label or several labels, to which the
        answer must keep. `n_jobs` is a number of threads, or -1 for one on each core.
        """
        return self._model.predict(sentences, allowed, n_jobs, greedy=self._is_greedy())

    def predict_one(self, tokens: Tokens, *, allowed: Sequence[Tag] | None = None) -> list[Label]:
        """The best labels for one sentence. `allowed` has None, a label or several for each token."""
        if allowed is not None:
            return self.predict([tokens], allowed=[allowed])[0]
        # A short sentence takes about a microsecond, so the usual case makes no call that it can avoid.
        sentences = [tokens if type(tokens) is list else as_list(tokens, "sentence 0")]
        greedy = self.decoder != "viterbi" and self._is_greedy()
        try:
            rows: list[list[Label]] = self._model.labeller.tag(sentences, None, greedy, 0)
        except NoPathError as error:
            raise self._model.naming_token(error, sentences) from None
        return rows[0]

    @property
    def has_lemmas_(self) -> bool:
        """Whether `fit` was given lemmas."""
        return self._model.lemmatiser is not None

    def predict_lemmas(
        self, sentences: Iterable[Tokens], *, tags: Tags | None = None, n_jobs: int | None = 1
    ) -> list[list[str]]:
        """The lemma of each word. Give the `tags` if you have them, to spare tagging again."""
        if not (lemmatiser := self._model.lemmatiser):
            raise ValueError("this tagger has no lemmas: give fit some, as lemmas=")
        sentences = as_sentences(sentences)
        rows = (
            self.predict(sentences, n_jobs=n_jobs)
            if tags is None
            else read_tags(tags, [*map(len, sentences)])
        )
        return lemmatiser.predict(sentences, rows)

    def predict_text(self, text: str, *, wrapped: bool = False, n_jobs: int | None = 1) -> list[list[Span]]:
        """Split raw text into sentences and words, and tag those. Each word is a Span with no confidence.

        The words of a token such as `zum` all have that token's offsets. A line break ends a sentence, or
        with `wrapped`, only a blank line does. `n_jobs` threads share a long text.
        """
        if thread_count(n_jobs) > 1 and isinstance(text, str):
            blocks = list(cut_text(text, BLANK_LINE if wrapped else NEW_LINE))

            def work(block: slice) -> list[list[Span]]:
                words, tags = self._tag_text(text[block], wrapped=wrapped)
                return words.spans(tags, block.start)

            with contextlib.suppress(NoPathError):  # One thread finds it again, and its sentence's number.
                return list(itertools.chain.from_iterable(map_threads(work, blocks, n_jobs)))
        words, tags = self._tag_text(text, wrapped=wrapped)
        return words.spans(tags, 0)

    def _tag_text(self, text: str, *, wrapped: bool) -> tuple[Words, list[list[Label]]]:
        words = split(self._model, text, BLANK_LINE if wrapped else NEW_LINE)
        return words, self._model.predict(words.sentences, greedy=self._is_greedy())

    def predict_entities(self, text: str, *, wrapped: bool = False) -> list[Span]:
        """The spans that the labels of `predict_text` mark, in text order.

        If the tagger has probabilities, a span's confidence is that of exactly these words with this type.
        """
        if not self.scheme_:
            raise ValueError("this model's labels do not mark spans; predict_text gives each word's label")
        words = split(self._model, text, BLANK_LINE if wrapped else NEW_LINE)
        return self._entities(text, words.sentences, words.offsets())

    def _entities(self, text: str, sentences: list[list[str]], offsets: Offsets) -> list[Span]:
        """The spans that the sentences' best labels mark, given the offsets of each word in the text."""
        has_chances, types = hasattr(self, "predict_marginals"), self._model.label_types
        found = self._model.find_chunks(sentences, greedy=self._is_greedy(), probabilities=has_chances)
        firsts, spans = [0, *itertools.accumulate(map(len, sentences))], []
        for (i, first, stop, label), chance in zip(*(column.tolist() for column in found), strict=True):
            start, end = offsets.item(firsts[i] + first, 0), offsets.item(firsts[i] + stop - 1, 1)
            spans.append(Span(start, end, types[label], text[start:end], chance if has_chances else None))
        return spans

    def predict_nbest(
        self, tokens: Tokens, n: int, *, allowed: Sequence[Tag] | None = None
    ) -> list[tuple[list[Label], float]]:
        """Up to `n` taggings of one sentence with their scores, best first."""
        model = self._model
        return model.ask(lambda B: nbest(model.decoder.transitions, B, n, self.labels_), tokens, allowed)

    def factor_scores(self, tokens: Tokens) -> tuple[Scores, Scores]:
        """The tables (A, B) that the decoder sees, with start and end scores folded into B."""
        return self._model.factor_scores(tokens)

    def known(self, tokens: Tokens) -> list[bool]:
        """Whether training saw each token's word."""
        return self._model.emissions.known(tokens)

    def score(self, sentences: Iterable[Tokens], tags: Tags) -> float:
        """Span F1 if the labels mark spans, and otherwise the share of tokens tagged right."""
        return self._model.labels.score(tags, self.predict(sentences), self.scheme_).score


def _learn_lemmas(model: AnyModel, sentences: list[Any], tags: Any, lemmas: list[list[Any]]) -> Lemmatiser:
    """Learn lemmas with the tags as the model spells them, or where it has no such label, predicts them."""
    if model.emissions.token_kind == "features":
        raise ValueError("lemmas are edits of words, and these tokens are hand-made features")
    labels = {tag: model.labels.respelled(tag) for tag in {tag for row in tags or () for tag in row}}
    labels = {tag: label for tag, label in labels.items() if label in model.labels}
    rows = [[*map(labels.get, row)] for row in tags or ([None] * len(tokens) for tokens in sentences)]
    for i, row in enumerate(rows):
        if None in row:
            rows[i] = [
                a if a is not None else b for a, b in zip(row, model.predict([sentences[i]])[0], strict=True)
            ]
    return Lemmatiser.learn(sentences, rows, lemmas)
