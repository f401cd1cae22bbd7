"""Highlight spans in their text, for a notebook and for the page of mistakes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from pyseqlab.models.raw_text.annotations import check_spans
from pyseqlab.spans import Span
from pyseqlab.text.printing import Report, as_html, without_controls

STYLE = """<style>
.pyseqlab .text { white-space: pre-wrap; overflow-wrap: anywhere; line-height: 2.3; margin: 0 }
.pyseqlab mark { background: none; color: inherit; padding: .15em 0 }
.pyseqlab mark:not(.missed) { color: #1b1b1b; border: 1px solid; border-radius: .3em; padding: .3em .1em }
.pyseqlab mark mark:not(.missed) { padding: .05em .1em }
.pyseqlab mark.found { background: #dbe9fb; border-color: #24589c }
.pyseqlab mark.right { background: #d3f0d6; border-color: #1f7434 }
.pyseqlab mark.wrong { background: #ffd6d2; border-color: #b3261e }
.pyseqlab mark.missed { border-bottom: 3px dashed #b56a00 }
.pyseqlab mark.twice { border-bottom: 5px double #b56a00 }
.pyseqlab bdi { font-size: .68em; font-weight: 600; color: #fff; border-radius: .3em; padding: .1em .35em;
  margin: 0 .15em; white-space: nowrap; user-select: none; vertical-align: .15em }
.pyseqlab bdi.found { background: #24589c }
.pyseqlab bdi.right { background: #1f7434 }
.pyseqlab bdi.wrong { background: #b3261e }
.pyseqlab bdi.missed { background: #8f5400 }
</style>
"""

_SIGNS = {"right": "✓", "wrong": "✗", "missed": "missed"}


class Verdict(NamedTuple):
    kind: str
    """A predicted span is "right" or "wrong", or without gold, "found". A gold one may be "missed"."""
    span: Span


def show(text: str, spans: Iterable[Sequence[Any] | Mapping[str, Any]] | Mapping[str, Any]) -> Report:
    """Highlight a text's spans in a notebook. At a prompt, and printed, each is `[text](LABEL)`.

    The spans are those of `predict_one`, or are given as for `fit`.
    """
    given = spans if isinstance(spans, Mapping) else list(spans)
    [(checked, _, _)] = check_spans([text], [given])
    sure = {tuple(span[:3]): span.confidence for span in given if isinstance(span, Span)}
    found = sorted({x._replace(confidence=sure.get(x[:3])) for x in checked if x.text}, key=lambda x: x[:3])
    signs = [(x.start, 1, -x.end, "[") for x in found] + [
        (x.end, 0, -x.start, f"]({x.label})") for x in found
    ]
    parts, done = list[str](), 0
    for at, _, _, sign in sorted(signs):
        parts += text[done:at], sign
        done = at
    markup = STYLE + highlighted(text, [Verdict("found", span) for span in found])
    return Report.with_markup(without_controls("".join([*parts, text[done:]])), markup)


def highlighted(text: str, verdicts: list[Verdict]) -> str:
    return f'<p class="text" dir="auto">{"".join(_marked(text, verdicts))}</p>'


def _marked(text: str, verdicts: list[Verdict]) -> Iterator[str]:
    """Highlight a text's spans, each followed by its badge.

    Predicted spans nest, so each is one element. A missed span may cross them, so it is cut at their edges,
    and its badge waits for the end of any that it would part.
    """
    starting, ending = defaultdict(list), defaultdict(list)
    for verdict in sorted(verdicts, key=lambda verdict: -verdict.span.end):
        starting[verdict.span.start].append(verdict)
        ending[verdict.span.end].append(verdict)
    around: list[Verdict] = []
    waiting: list[Verdict] = []
    n_missed = 0
    for start, end in pairwise(sorted({0, len(text), *starting, *ending})):
        for verdict in starting[start]:
            n_missed += verdict.kind == "missed"
            if verdict.kind != "missed":
                around.append(verdict)
                yield f'<mark class="{verdict.kind}">'
        escaped = as_html(text[start:end])
        yield f'<mark class="missed{" twice" * (n_missed > 1)}">{escaped}</mark>' if n_missed else escaped
        ended = [verdict for verdict in reversed(ending[end]) if verdict.kind == "missed"]
        n_missed, waiting = n_missed - len(ended), waiting + ended
        while around and around[-1].span.end <= end:
            yield f"{_badge(around.pop(), end)}</mark>"
        if not around:
            yield from (_badge(verdict, end) for verdict in waiting)
            waiting = []


def _badge(verdict: Verdict, at: int) -> str:
    """Name a span's label and its confidence. A badge that does not stand at its span's end quotes it."""
    kind, (start, end, label, text, confidence) = verdict
    words = [_SIGNS.get(kind, ""), label, "" if confidence is None else f"{confidence:.0%}"]
    words += [f"“{' '.join(text.split())[:30] + '…' * (len(text) > 30)}”"] * (at != end)
    return (
        f'<bdi class="{kind}" title="characters {start}-{end}">{as_html(" ".join(filter(None, words)))}</bdi>'
    )
