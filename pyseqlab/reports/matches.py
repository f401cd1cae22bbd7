"""Precision, recall and F1, as rows of a table or as JSON can hold them."""

from collections.abc import Mapping
from typing import Any

from pyseqlab.metrics import Matches, Tally, sum_matches
from pyseqlab.reports.text import table


def matches_dict(matches: Matches) -> dict[str, Any]:
    return {"precision": matches.precision, "recall": matches.recall, "f1": matches.f1, **matches._asdict()}


def spans_dict(by_type: Mapping[str, Matches]) -> dict[str, Any]:
    total, spans = sum_matches(by_type.values()), {name: matches_dict(x) for name, x in by_type.items()}
    return {"precision": total.precision, "recall": total.recall, "f1": total.f1, "spans": spans}


def span_summary(by_type: Mapping[str, Matches], kind: str = "span") -> list[tuple[str, object]]:
    total = sum_matches(by_type.values())
    return [
        (f"{kind} precision", Tally(total.correct, total.predicted)),
        (f"{kind} recall", Tally(total.correct, total.gold)),
        (f"{kind} F1", f"{total.f1:.2%}"),
    ]


def matches_rows(heading: str, by_name: Mapping[str, Matches]) -> list[tuple[object, ...]]:
    rows: list[tuple[object, ...]] = [(heading, "gold", "predicted", "correct", "precision", "recall", "F1")]
    for name, matches in by_name.items():
        shares = (f"{share:.2%}" for share in (matches.precision, matches.recall, matches.f1))
        rows.append((str(name) or "(no type)", *matches, *shares))
    return rows


def matches_table(heading: str, by_name: Mapping[str, Matches]) -> str:
    return table(matches_rows(heading, by_name), "<>>>>>>")
