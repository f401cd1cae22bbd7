"""The spaCy component `pyseqlab`, which spaCy finds through an entry point."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from spacy.attrs import LEMMA, MORPH, POS, TAG
from spacy.language import Language
from spacy.parts_of_speech import IDS
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import filter_spans, minibatch

import pyseqlab as sl
from pyseqlab.models.tagger import Tagger
from pyseqlab.text.characters import BYTE_ORDER_MARK

FILE_NAME = "model"

_COLUMNS: WeakKeyDictionary[Tagger, Any] = WeakKeyDictionary()


class Component:
    """This annotates each Doc with a saved model of any kind, which travels with the pipeline."""

    def __init__(self, nlp: Language, name: str, model: str | None, spans_key: str) -> None:
        self.name, self.path, self.spans_key = name, model, spans_key
        # A saved pipeline still names the first file, which may be gone. `from_disk` then brings the model.
        self._model: Any = sl.load(model) if model and os.path.exists(model) else None

    @property
    def estimator(self) -> Any:
        """The loaded model. spaCy would take an attribute named `model` for a network of its own."""
        if self._model is None:
            raise ValueError(f"there is no model at {self.path!r}: give its path as config={{'model': ...}}")
        return self._model

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 256) -> Iterator[Doc]:
        model = self.estimator
        annotate = (
            self._tag
            if isinstance(model, Tagger)
            else self._extract
            if isinstance(model, sl.SpanExtractor)
            else self._classify
        )
        for batch in minibatch(docs, batch_size):
            annotate(batch)
            yield from batch

    def _classify(self, docs: list[Doc]) -> None:
        names = list(map(str, self.estimator.labels_))
        for doc, chances in zip(
            docs, self.estimator.predict_proba([doc.text for doc in docs]).tolist(), strict=True
        ):
            doc.cats.update(zip(names, chances, strict=True))

    def _extract(self, docs: list[Doc]) -> None:
        """Put every span in the group, widened to whole tokens. The outermost that fit are entities."""
        for doc, found in zip(docs, self.estimator.predict([doc.text for doc in docs]), strict=True):
            spans: list[Any] = [doc.char_span(*span[:3], alignment_mode="expand") for span in found]
            earlier = doc.spans.get(self.spans_key) or SpanGroup(doc)
            details: Any = {
                "scores": [1.0] * len(earlier),
                "offsets": [[x.start_char, x.end_char] for x in earlier],
            }
            details |= earlier.attrs
            details["scores"] = [*map(float, details["scores"]), *(x.confidence for x in found)]
            details["offsets"] = [*details["offsets"], *(list(x[:2]) for x in found)]
            doc.spans[self.spans_key] = SpanGroup(
                doc, name=self.spans_key, attrs=details, spans=[*earlier, *spans]
            )
            _add_entities(doc, [x for x, own in zip(spans, found, strict=True) if _fits(x, own)])

    def _tag(self, docs: list[Doc]) -> None:
        if self.estimator.token_kind_ != "words":
            raise ValueError("this tagger reads columns or hand-made features, and spaCy gives it only words")
        words = [
            [doc.vocab.strings[key].strip(BYTE_ORDER_MARK) or " " for key in doc.to_array("ORTH").tolist()]
            for doc in docs
        ]
        places = list(map(self._sentences, docs, words))
        sentences = [[own[i] for i in row] for own, rows in zip(words, places, strict=True) for row in rows]
        if self.estimator.scheme_:
            model, rows = self.estimator._model, [(i, row) for i, own in enumerate(places) for row in own]
            found = model.find_chunks(sentences, greedy=self.estimator._is_greedy(), probabilities=False)
            entities: list[list[Span]] = [[] for _ in docs]
            for sentence, first, stop, label in found.rows.tolist():
                i, row = rows[sentence]
                entities[i].append(
                    Span(docs[i], row[first], row[stop - 1] + 1, model.label_types[label] or "SPAN")
                )
            for doc, own in zip(docs, entities, strict=True):
                _add_entities(doc, own)
        if self.estimator.has_lemmas_ or not self.estimator.scheme_:
            self._set_attributes(docs, places, sentences, self.estimator.predict(sentences))

    def _sentences(self, doc: Doc, words: list[str]) -> list[list[int]]:
        """List the tokens of each sentence, without white space. Unless spaCy has ended them, stops do."""
        from pyseqlab.text.punctuation import is_stop

        starts = doc.to_array("SENT_START") == 1
        if not doc.has_annotation("SENT_START"):
            at_stops = self.estimator._model.punctuation.stops_end_sentences
            starts[1:] = [
                word.count("\n") > 1
                or (
                    at_stops
                    and len(word) < 4
                    and is_stop(word[0])
                    and not after[0].islower()
                    and after[0].isalnum()
                )
                for word, after in pairwise(words)
            ]
        numbers = starts.cumsum().tolist()
        return [
            list(row)
            for _, row in groupby((i for i, x in enumerate(words) if not x.isspace()), numbers.__getitem__)
        ]

    def _set_attributes(
        self,
        docs: list[Doc],
        places: list[list[list[int]]],
        sentences: list[list[str]],
        tags: list[list[Any]],
    ) -> None:
        from pyseqlab.formats.conllu import Columns

        if self.estimator not in _COLUMNS:
            _COLUMNS[self.estimator] = Columns.of(self.estimator)
        vocab, columns = docs[0].vocab, _COLUMNS[self.estimator]
        encoders = {
            "upos": (POS, lambda x: IDS.get(x, 0)),
            "xpos": (TAG, lambda x: 0 if x == "_" else vocab.strings.add(x)),
            "feats": (MORPH, vocab.morphology.add),
        }
        names = [name for name in encoders if name in columns.filled and not self.estimator.scheme_]
        values_of = {
            label: [encoders[name][1](columns.cells(label)[name]) for name in names]
            for label in dict.fromkeys(chain(*tags))
        }
        table = np.array([*map(values_of.get, chain(*tags))], np.uint64).reshape(
            sum(map(len, tags)), len(names)
        )
        attributes = [encoders[name][0] for name in names]
        if self.estimator.has_lemmas_:
            lemmas = chain(*self.estimator.predict_lemmas(sentences, tags=tags))
            table = np.column_stack([table, np.array([*map(cache(vocab.strings.add), lemmas)], np.uint64)])
            attributes.append(LEMMA)
        done = 0
        for doc, rows in zip(docs, places, strict=True):
            if len(doc) and attributes:
                values, own = doc.to_array(attributes).reshape(len(doc), -1), [*chain(*rows)]
                if len(own) < len(doc):  # White space gets what spaCy's own models give it.
                    spaces = {POS: IDS["SPACE"], TAG: vocab.strings.add("_SP"), LEMMA: doc.to_array("ORTH")}
                    for k, attribute in enumerate(attributes):
                        values[:, k] = spaces.get(attribute, vocab.morphology.add(""))
                values[own] = table[done : (done := done + len(own))]
                doc.from_array(attributes, values)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        self.estimator.save(Path(path, FILE_NAME))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> "Component":
        self._model = sl.load(Path(path, FILE_NAME))
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.to_disk(folder)
            return Path(folder, FILE_NAME).read_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> "Component":
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, FILE_NAME).write_bytes(data)
            return self.from_disk(folder)


def _fits(span: Span, found: sl.Span) -> bool:
    """Tell whether widening a span to spaCy's tokens added nothing, or only a byte-order mark."""
    return (span.start_char, span.end_char) == found[:2] or span.text.strip(BYTE_ORDER_MARK) == found.text


def _add_entities(doc: Doc, spans: list[Span]) -> None:
    """Add the longest spans that overlap none of the entities that a Doc has already."""
    taken = {i for entity in doc.ents for i in range(entity.start, entity.end)}
    doc.ents = (*doc.ents, *filter_spans(x for x in spans if taken.isdisjoint(range(x.start, x.end))))


@Language.factory("pyseqlab", default_config={"model": None, "spans_key": "sc"})
def make_component(nlp: Language, name: str, model: str | None, spans_key: str) -> Component:
    return Component(nlp, name, model, spans_key)
