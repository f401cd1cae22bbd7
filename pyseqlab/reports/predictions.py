"""Predictions with their confidences and runners-up, as JSON can hold them."""

from collections.abc import Iterator
from typing import Any


def has_probabilities(model: object) -> bool:
    return hasattr(model, "predict_marginals") or hasattr(model, "predict_proba")


def sentence_details(
    tagger: Any, sentences: list[list[Any]], tags: list[list[str]], *, confidence: bool, nbest: int | None
) -> Iterator[dict[str, Any]]:
    """The confidence of a label is its marginal probability at its token."""
    index = {label: i for i, label in enumerate(tagger.labels_)}
    marginals = tagger.predict_marginals(sentences) if confidence else []
    for i, (tokens, labels) in enumerate(zip(sentences, tags, strict=True)):
        details: dict[str, Any] = {"tokens": tokens, "labels": labels}
        if confidence:
            chosen = marginals[i][range(len(labels)), [index[label] for label in labels]]
            details["confidences"] = chosen.round(6).tolist()
        if nbest:
            best = tagger.predict_nbest(tokens, nbest)
            details["nbest"] = [{"labels": path, "score": score} for path, score in best]
        yield details


def document_details(
    classifier: Any, texts: list[str], labels: list[str], *, confidence: bool
) -> Iterator[dict[str, Any]]:
    highest = classifier.predict_proba(texts).max(axis=1).round(6).tolist() if confidence else []
    for i, (text, label) in enumerate(zip(texts, labels, strict=True)):
        yield {"text": text, "label": label} | ({"confidence": highest[i]} if confidence else {})
