"""Write one self-contained HTML page of texts, with their right, wrong and missed spans highlighted."""

import html
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from textwrap import shorten

from pyseqlab.metrics import sum_matches
from pyseqlab.reports.evaluation import SpanEvaluation, Verdict, matches_rows
from pyseqlab.text.printing import without_controls

_SIGNS = {"right": "✓", "wrong": "✗", "missed": "missed"}

_HEAD = """<!DOCTYPE html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff; max-width: 60em;
  margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.4em; overflow-wrap: anywhere }
table { border-collapse: collapse; margin-bottom: 1.5em; font-variant-numeric: tabular-nums }
th, td { padding: .1em .7em; text-align: right }
th:first-child, td:first-child { text-align: left; padding-left: 0; overflow-wrap: anywhere }
th, tr:last-child td { border-bottom: 1px solid #999; font-weight: 600 }
section { border-top: 1px solid #ddd; margin-top: .8em; content-visibility: auto;
  contain-intrinsic-size: auto 6em }
h2 { font-size: .8em; font-weight: 400; color: #666; margin: .6em 0 0 }
section p { white-space: pre-wrap; overflow-wrap: anywhere; line-height: 2.3; margin: 0 }
mark { background: none; color: inherit; padding: .15em 0 }
mark.right, mark.wrong { border: 1px solid; border-radius: .3em; padding: .3em .1em }
mark mark.right, mark mark.wrong { padding: .05em .1em }
mark.right { background: #d3f0d6; border-color: #1f7434 }
mark.wrong { background: #ffd6d2; border-color: #b3261e }
mark.missed { border-bottom: 3px dashed #b56a00 }
mark.twice { border-bottom: 5px double #b56a00 }
bdi { font-size: .68em; font-weight: 600; color: #fff; border-radius: .3em; padding: .1em .35em;
  margin: 0 .15em; white-space: nowrap; user-select: none; vertical-align: .15em }
bdi.right { background: #1f7434 }
bdi.wrong { background: #b3261e }
bdi.missed { background: #8f5400 }
#only:checked ~ .clean { display: none }
</style>
"""

_KEY = """<p><mark class="right">Right</mark> spans have the gold label and offsets.
<mark class="wrong">Wrong</mark> ones were predicted, but are not gold.
<mark class="missed">Missed</mark> ones are gold, but were not predicted.</p>
<input type="checkbox" id="only"> <label for="only">Show only texts with mistakes</label>
"""


def spans_page(evaluation: SpanEvaluation, *, title: str = "Spans") -> str:
    """Give the page's HTML. It has no script, loads nothing, and shows any markup in the data as text."""
    head, *rows = matches_rows("span", {**evaluation.spans, "(all)": sum_matches(evaluation.spans.values())})
    markup = [_HEAD, f"<title>{_escape(title)}</title>\n<h1>{_escape(title)}</h1>\n<table>\n"]
    for tag, row in [("th", head), *(("td", row) for row in rows)]:
        cells = (f"{cell:,}" if isinstance(cell, int) else _escape(cell) for cell in row)
        markup += ["<tr>", *(f"<{tag}>{cell}</{tag}>" for cell in cells), "</tr>\n"]
    markup += ["</table>\n", _KEY]
    for name, text, verdicts in zip(evaluation.names, evaluation.texts, evaluation.verdicts(), strict=True):
        kind = "clean" if all(verdict.kind == "right" for verdict in verdicts) else "faulty"
        markup += [
            f'<section class="{kind}"><h2>{_escape(name)}</h2><p dir="auto">',
            *_highlighted(text, verdicts),
        ]
        markup.append("</p></section>\n")
    return "".join(markup)


def _highlighted(text: str, verdicts: list[Verdict]) -> Iterator[str]:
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
        escaped = _escape(text[start:end])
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
    words += [f"“{shorten(text, 30, placeholder='…')}”"] * (at != end)
    return (
        f'<bdi class="{kind}" title="characters {start}-{end}">{_escape(" ".join(filter(None, words)))}</bdi>'
    )


def _escape(text: object) -> str:
    return html.escape(without_controls(str(text)).encode(errors="backslashreplace").decode())
