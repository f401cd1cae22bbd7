"""Show what a model has learned, and why it labels something as it does."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sized
from typing import Any

import numpy as np

from pyseqlab.features.templates import PREVIOUS
from pyseqlab.models.checks import check_integer
from pyseqlab.models.linear.tagger import LinearTagger
from pyseqlab.models.raw_text.emissions import span_evidence
from pyseqlab.models.raw_text.extractor import SpanExtractor
from pyseqlab.models.raw_text.rules import check_rules
from pyseqlab.models.tagger import Tagger
from pyseqlab.reports.highlighting import show
from pyseqlab.text.printing import Report, counted, printable, table

Weighted = list[tuple[float, str]]


def describe(model: Any, *, top: int = 10, labels: Iterable[str] | None = None) -> Report:
    """Show a model's settings, its `top` features for each label or each of `labels`, and its transitions."""
    check_integer("top", top, at_least=1)
    features: dict[str, Weighted] = defaultdict(list)
    transitions: dict[tuple[str, str], float] = {}
    is_tagger = isinstance(model, Tagger | SpanExtractor)
    # The likeliest words are the same for every class, so Naive Bayes shows the most telling ones.
    has_ratios = hasattr(model, "log_ratios")
    for (feature, label), weight in (model.log_ratios() if has_ratios else model.weights()).items():
        if is_tagger and feature.startswith(PREVIOUS):
            transitions[feature.removeprefix(PREVIOUS), str(label)] = weight
        elif math.isfinite(weight):
            features[str(label)].append((weight, feature))
    # Beside the labels themselves, compound labels have shared parts with weights of their own.
    columns = list(dict.fromkeys([*map(str, model.labels_), *sorted(features)]))
    shown = columns if labels is None else [labels] if isinstance(labels, str) else list(map(str, labels))
    if unknown := [label for label in shown if label not in columns]:
        raise ValueError(f"the model has no label {unknown[0]!r}; it has {' '.join(columns[:50])}")

    if isinstance(model, SpanExtractor):  # Its weights belong to the roles in a span, as in B-PER.
        by_type = sorted(features, key=lambda label: label[2:])
        shown = [label for label in by_type if label in shown or label[2:] in shown]

    rows = [("label", "log ratio" if has_ratios else "weight", "strongest features")]
    for label in shown:
        for rank, (weight, feature) in enumerate(heapq.nlargest(top, features[label])):
            rows.append(("" if rank else label, f"{weight:.3f}", feature))
    sections = [_settings(model), table(rows, "<><")]
    if steps := [(weight, *pair) for pair, weight in transitions.items() if not set(pair).isdisjoint(shown)]:
        steps.sort(key=lambda step: -step[0])
        extremes = [(a, b, f"{weight:.3f}") for weight, a, b in steps[:top] + steps[top:][-top:]]
        if len(steps) > 2 * top:
            extremes.insert(top, ("...", "", ""))
        sections.append(table([("transition from", "to", "weight"), *extremes], "<<>"))
    return Report.of(*sections)


def _settings(model: Any) -> str:
    rows = [("model", type(model).__name__), ("weights", f"{model.n_weights_:,}")]
    rows.append((counted(len(model.labels_), "label"), " ".join(map(str, model.labels_))))
    if getattr(model, "scheme_", None):
        rows.append(("span scheme", model.scheme_))
    if getattr(model, "feature_groups_", None):
        rows.append(("feature groups", ", ".join(model.feature_groups_)))
    for name, value in model.get_params().items():
        is_large = isinstance(value, Sized) and not isinstance(value, str | list | tuple)
        if name == "rules" and value:
            value = [rule for rules in check_rules(value).values() for rule in rules]
        rows.append((name, f"({len(value):,} stored)" if is_large else str(value)))
    return table(rows, "<<", heading=False)


def explain(model: Any, example: Any, *, top: int = 5) -> Report:
    """Show why each token of a sentence, or a text, gets its label and not the next best.

    Each line gives what one feature or transition adds to the label's lead. They sum to the lead.
    For an extractor, this lists the text's spans, also those that were dropped, and explains each.
    """
    check_integer("top", top, at_least=1)
    if isinstance(model, SpanExtractor):
        return _explain_spans(model, example, top=top)
    if not isinstance(model, Tagger):
        label, evidence = model.predict_one(example), model.feature_scores(example)
        return _compare_with_rival(model.labels_, "The text", label, evidence, top=top)
    tokens = example if isinstance(example, str) else list(example)
    tags = model.predict_one(tokens)
    A, B = model.factor_scores(tokens)
    path = [model.labels_.index(tag) for tag in tags]
    sections = []
    for t, token in enumerate(tokens):
        evidence = model.feature_scores(tokens, t) if isinstance(model, LinearTagger) else {}
        # B also holds start and end scores, which for a linear tagger are 0 or forbid the label.
        evidence["(the token)"] = np.where(np.isinf(B[t]), B[t], 0) if evidence else B[t]
        if t > 0:
            evidence[f"(after {tags[t - 1]})"] = A[path[t - 1]]
        if t + 1 < len(tokens):
            evidence[f"(before {tags[t + 1]})"] = A[:, path[t + 1]]
        word = token if isinstance(token, str) else token[0] if isinstance(token, tuple) else f"token {t}"
        sections.append(_compare_with_rival(model.labels_, word, tags[t], evidence, top=top))
    return Report.of(*sections)


def _explain_spans(extractor: SpanExtractor, text: str, *, top: int) -> Report:
    """Set each span of the best path against the same runs with another type, or as no span."""
    kept = set(extractor.predict_one(text))
    if not (spans := extractor.predict_one(text, min_confidence=0)):
        return Report.of("No spans.")
    notes = ["rule" if x.confidence == 1 else "" if x in kept else "dropped" for x in spans]
    rows = [(*x[:3], f"{x.confidence:.2%}", note, x.text) for x, note in zip(spans, notes, strict=True)]
    listed = table([("start", "end", "label", "confidence", "", "text"), *rows], ">><><<")
    sections = [Report.with_markup(listed, show(text, spans).markup + listed.markup)]
    unexplained = {span[:3] for span in spans if span.confidence != 1}
    for layer in extractor._finder.layers:
        choices = layer.emissions.types + ["no span"] * layer.emissions.has_outside
        for (start, end, label), evidence in span_evidence(layer, text):
            if (start, end, label) in unexplained:
                unexplained.remove((start, end, label))
                sections.append(_compare_with_rival(choices, text[start:end], label, evidence, top=top))
    return Report.of(*sections)


def _compare_with_rival(
    labels: list[str], subject: str, label: str, evidence: Mapping[str, Any], *, top: int
) -> Report:
    """Set a label against its closest rival. `evidence` has a score for each label under each name."""
    winner = labels.index(label)
    totals = sum(evidence.values(), np.zeros(len(labels)))
    rivals = np.where(np.arange(len(labels)) == winner, -np.inf, totals)
    rival = int(rivals.argmax())
    if rivals[rival] == -np.inf:
        return Report.of(
            printable(f"{subject}: {label}, as no other label is possible between its neighbours")
        )
    leads = [(float(scores[winner] - scores[rival]), name) for name, scores in evidence.items()]
    leads = sorted((item for item in leads if item[0]), key=lambda item: -abs(item[0]))
    if len(leads) > top + 1:
        leads[top:] = [(sum(lead for lead, _ in leads[top:]), f"({len(leads) - top} more)")]
    heading = f"{subject}: {label}, ahead of {labels[rival]} by {totals[winner] - totals[rival]:.3f}"
    lines = table([("", f"{lead:+.3f}", name) for lead, name in leads], "<><", heading=False)
    return Report.of(printable(heading), *[lines] * bool(leads), gap="\n")
