"""Predictions with their offsets, confidences and runners-up, as JSON can hold them."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from pyseqlab.spans import Chunks, Span

Details = dict[str, Any]


class Part(NamedTuple):
    """A line or a paragraph of raw text, with its tagged sentences."""

    text: str
    line: int
    offset: int | None
    """Where it starts in its file, if it stands there as it is."""
    start: int
    """Where it starts in the text that its words' offsets count."""
    sentences: list[list[Span]]


def sentence_details(
    tagger: Any, sentences: list[list[Any]], tags: list[list[str]], *, confidence: bool, nbest: int | None
) -> Iterator[Details]:
    """The confidence of a label is its marginal probability at its token."""
    index = {label: i for i, label in enumerate(tagger.labels_)}
    marginals = tagger.predict_marginals(sentences) if confidence else []
    for i, (tokens, labels) in enumerate(zip(sentences, tags, strict=True)):
        details: Details = {"tokens": tokens, "labels": labels}
        if confidence:
            chosen = marginals[i][range(len(labels)), [index[label] for label in labels]]
            details["confidences"] = chosen.round(6).tolist()
        if nbest:
            best = tagger.predict_nbest(tokens, nbest)
            details["nbest"] = [{"labels": path, "score": score} for path, score in best]
        yield details


def passage_details(
    tagger: Any, parts: list[Part], *, confidence: bool, nbest: int | None
) -> Iterator[Details]:
    """An object for each part of a raw text."""
    sentences = [words for part in parts for words in part.sentences]
    tokens, tags = (
        [[w.text for w in words] for words in sentences],
        [[w.label for w in words] for words in sentences],
    )
    of_sentences = sentence_details(tagger, tokens, tags, confidence=confidence, nbest=nbest)
    chunks = iter(Chunks.of(tags, tagger.labels_).by_sentence() if tagger.scheme_ else [])
    for part in parts:
        start, some = part.start, part.sentences
        each = list(islice(of_sentences, len(some)))
        details: Details = {"line": part.line, "text": part.text}
        for key in ("tokens", "labels", "confidences")[: 2 + confidence]:
            details[key] = [*chain.from_iterable(one[key] for one in each)]
        details["offsets"] = [(word.start - start, word.end - start) for words in some for word in words]
        details["sentence_lengths"] = list(map(len, some))
        if nbest:
            details["nbest"] = best_joined([one["nbest"] for one in each], nbest)
        if tagger.scheme_:
            offsets = iter(details["offsets"])
            rows = [(list(islice(offsets, len(words))), next(chunks)) for words in some]
            entities = [chunk.span(part.text, places) for places, row in rows for chunk in row]
            details["entities"] = span_details(entities, part.offset)
        yield details


def best_joined(choices: list[list[Details]], n: int) -> list[Details]:
    """The n best taggings of several sentences together, from the n best of each."""
    best: list[tuple[float, Any]] = [(0.0, None)]  # A score, and a linked list of choices from last to first.
    for options in choices:
        longer = [(score + one["score"], (one["labels"], rest)) for score, rest in best for one in options]
        best = sorted(longer, key=lambda pair: -pair[0])[:n]
    joined = []
    for score, rest in best:
        rows = []
        while rest:
            labels, rest = rest
            rows.append(labels)
        joined.append({"labels": [*chain.from_iterable(reversed(rows))], "score": score})
    return joined


def span_details(spans: Iterable[Span], offset: int | None = None) -> list[Details]:
    """`offset` is where the spans' text starts in its file, if it is only a part of that."""
    found = []
    for start, end, label, text, confidence in spans:
        found.append(details := {"start": start, "end": end, "label": label, "text": text})
        if confidence is not None:
            details["confidence"] = round(confidence, 6)
        if offset is not None:
            details["file_start"], details["file_end"] = offset + start, offset + end
    return found


def document_details(
    classifier: Any, texts: list[str], labels: list[str], *, confidence: bool, nbest: int | None
) -> Iterator[Details]:
    names = classifier.labels_
    rows = classifier.predict_proba(texts) if texts and (confidence or nbest) else []
    for i, (text, label) in enumerate(zip(texts, labels, strict=True)):
        details: Details = {"text": text, "label": label}
        if confidence:
            details["confidence"] = round(float(rows[i].max()), 6)
        if nbest:
            best = np.argsort(-rows[i], kind="stable")[:nbest].tolist()
            details["nbest"] = [{"label": names[k], "confidence": round(float(rows[i][k]), 6)} for k in best]
        yield details
