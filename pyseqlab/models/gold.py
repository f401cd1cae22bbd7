"""Gold tags, checked against their sentences and numbered for training."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import is_normalized

import numpy as np
from numpy.typing import NDArray

from pyseqlab import limits
from pyseqlab.decoder import Decoder
from pyseqlab.errors import NoPathError, warn
from pyseqlab.features._batch import as_list
from pyseqlab.models._labels import LabelSets, number_tags
from pyseqlab.models.labels import Label, Labels, Tag, named_by
from pyseqlab.spans import (
    are_bare,
    check_span_labels,
    find_faults,
    in_every_role,
    infer_scheme,
    is_span_label,
    repair,
    roles_and_types,
    scheme_named,
    scheme_of_labels,
    scheme_tables,
)

STRAY_SHARE = 0.05
"""Up to this share of the tags beside unknown ones may be an O or an I-PER by mistake."""


class SpanLabelWarning(UserWarning):
    """Some training tags do not follow the span scheme that the others do."""


class Gold(NamedTuple):
    """The labels of some training data, their span scheme, and the set of them that each token may take."""

    labels: Labels
    scheme: str | None
    sets: LabelSets


def read_gold(
    tags: Iterable[Iterable[Tag]],
    lengths: NDArray[np.int64],
    *,
    scheme: str | None = "auto",
    labels: Iterable[Label] | None = None,
    learned: Labels | tuple[()] = (),
    mend: bool = True,
) -> Gold:
    """Number the training tags: by `labels` if given, or else in sorted order along with those `learned`.

    With `mend`, stray span labels are first made well formed. A tag may be None or a set.
    """
    rows, distinct, ids = number_tags(as_list(tags, "tags"), lengths, partial=True)
    if not lengths.any():
        raise ValueError("there is nothing to train on: no sentence has a token")
    is_composed = all(is_normalized("NFC", tag) for tag in [*learned, *distinct] if isinstance(tag, str))
    if not is_composed or (learned and not all(type(tag) is type(learned[0]) for tag in named_by(distinct))):
        new = [label for label in named_by(distinct) if not learned or learned.find(label) is None]
        spellings = Labels.sorted_from([*learned, *new])
        rows = [list(map(spellings.respelled, row)) for row in rows]
        rows, distinct, ids = number_tags(rows, lengths, partial=True)
    if frozenset() in distinct:
        index, row = next((index, row) for index, row in enumerate(rows) if frozenset() in row)
        place = f"sentence {index}, token {row.index(frozenset())}"
        raise ValueError(f"{place} has an empty set of labels: give None where the label is not known")
    labels = None if labels is None else Labels(labels)
    if labels is None and not learned and distinct == [None]:
        raise ValueError("there is nothing to train on: every tag is None, so no label is known")
    whole = [tag for tag in distinct if isinstance(tag, str)]
    names = [x for x in (*named_by(distinct), *learned, *(labels or ())) if isinstance(x, str)]
    is_named = scheme not in ("auto", None)
    if scheme == "auto":
        scheme = _scheme_of(rows, whole, [*named_by(distinct), *(labels or ())])
    elif scheme is not None:
        scheme = scheme_named(scheme)
        if scheme != "iob1" and are_bare(names):
            raise ValueError(
                f"the {scheme} scheme needs roles, as in B-PER, but the labels have none: "
                "give the scheme io, or no scheme if they mark no spans"
            )
    has_unknown = None in distinct  # Mending may add some, which the user did not write.
    if scheme and (message := find_faults(rows, scheme, names).message()):
        warn(f"in the training tags, {message}", SpanLabelWarning)
        if mend:
            # Tags in another scheme than the one asked for lack the labels to spell their spans in it.
            converts = is_named and labels is None and infer_scheme(rows, whole) != scheme
            spelled = in_every_role(whole, scheme) if converts else []
            mended = repair(rows, scheme, [*spelled, *names])
            rows, distinct, ids = number_tags(mended, lengths, partial=True)
    seen = named_by(distinct)
    if scheme and has_unknown and not learned:
        _check_outside_is_labelled(rows, seen, scheme, labels)
    labels = Labels.sorted_from([*learned, *seen]) if labels is None else labels
    if scheme and mend:
        check_span_labels(labels, scheme, any_role=True)
    limits.check_sentence_cells(int(lengths.argmax()), int(lengths.max()), len(labels))
    if unlisted := {repr(label) for label in seen if labels.find(label) is None}:
        shown = ", ".join(sorted(unlisted))
        warn(f"gold labels that are not in `labels` will never be predicted: {shown}")
    gold = Gold(labels, scheme, labels.sets(distinct, ids))
    has_sets = any(isinstance(tag, frozenset) for tag in distinct)
    if scheme and mend and has_sets and (impossible := _impossible_sentences(gold, scheme, lengths)):
        warn(
            f"in the training tags, the {scheme} scheme allows no choice from the sets of labels in "
            f"{len(impossible):,} of the sentences, first in sentence {impossible[0]}",
            SpanLabelWarning,
        )
    return gold


def _check_outside_is_labelled(
    rows: list[list[Tag]], seen: list[Label], scheme: str, listed: Labels | None
) -> None:
    """Refuse entities with None for all else, from which a model learns that every word is in a span.

    Data in which every word has a field has no O either. It shows that by sentences that are wholly labelled,
    or by labels that carry on a span from an unknown one.
    """

    roles = dict(zip(seen, roles_and_types(list(map(str, seen))), strict=True))
    outside = {label for label, (role, _) in roles.items() if role == "O"}
    if listed and not any(role == "O" for role, _ in roles_and_types(listed.names)):
        return

    def share_outside(rows: Iterable[list[Tag]]) -> float:
        known = [not outside.isdisjoint(named_by([tag])) for row in rows for tag in row if tag is not None]
        return sum(known) / max(len(known), 1)

    if share_outside(row for row in rows if None in row) > STRAY_SHARE or share_outside(rows) > 0.5:
        return
    names = list(dict.fromkeys(map(str, seen)))
    may_start = dict(zip(names, scheme_tables(names, scheme, any_length=True)[1] == 0, strict=True))
    after_unknown = [may_start.get(str(b), True) for row in rows for a, b in pairwise(row) if a is None and b]
    whole = [None not in row for row in rows if any(row)]
    if after_unknown.count(False) <= STRAY_SHARE * len(after_unknown) and 2 * sum(whole) < len(whole):
        raise ValueError(
            "hardly a token is tagged O, so the model would put every word in a span: None means that a "
            "label is unknown, so write O outside the spans; or if every word lies in one, give a linear "
            "tagger `labels` without O"
        )


def _impossible_sentences(gold: Gold, scheme: str, lengths: NDArray[np.int64]) -> list[int]:
    """The sentences whose tags agree with no tagging that the scheme allows."""
    A, start, end = scheme_tables(gold.labels.names, scheme, any_length=True)
    decoder, (set_ids, members) = Decoder(A, start=start, end=end), gold.sets.table()
    scores = np.where(members | ~members.any(axis=1, keepdims=True), 0, -np.inf)
    impossible = []
    for index, ids in enumerate(np.split(set_ids, lengths.cumsum()[:-1])):
        try:
            decoder.viterbi(scores[ids])
        except NoPathError:
            impossible.append(index)
    return impossible


def _scheme_of(rows: Sequence[Sequence[Tag]], whole: list[str], named: list[Label]) -> str | None:
    """The scheme of tags that use the `whole` labels, where `named` also has those in sets and settings.

    Few or partial tags may fit several schemes. The labels then decide, if the tags keep to what they say.
    """
    found = infer_scheme(rows, whole) if whole else None
    if set(named) == set(whole) or not all(isinstance(label, str) for label in named):
        return found
    if found and all(is_span_label(label, found) for label in named):
        return found
    suggested = scheme_of_labels(dict.fromkeys(named))
    is_open = found or set(whole) <= {"O", "o"}
    return suggested if is_open and suggested and not find_faults(rows, suggested).strays else found
