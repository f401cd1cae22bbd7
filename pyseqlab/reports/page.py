"""Write one self-contained HTML page of texts, with their right, wrong and missed spans highlighted."""

import html
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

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
section p { white-space: pre-wrap; overflow-wrap: anywhere; line-height: 2; margin: 0 }
mark { background: none; color: inherit; padding: .15em 0 }
mark.right { background: #d3f0d6 }
mark.wrong { background: #ffd6d2 }
mark.missed { border-bottom: 3px dashed #b56a00 }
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
    """Highlight a text's spans. They may overlap, so it is cut at every edge. Each label follows its span."""
    starting, ending = defaultdict(list), defaultdict(list)
    for verdict in verdicts:
        starting[verdict.span.start].append(verdict.kind)
        ending[verdict.span.end].append(verdict)
    open_kinds: Counter[str] = Counter()
    for start, end in pairwise(sorted({0, len(text), *starting, *ending})):
        open_kinds.update(starting[start])
        escaped, kinds = _escape(text[start:end]), " ".join(+open_kinds)
        yield f'<mark class="{kinds}">{escaped}</mark>' if kinds else escaped
        for kind, span in ending[end]:
            open_kinds[kind] -= 1
            sure = "" if span.confidence is None else f", confidence {span.confidence:.2f}"
            hint = f"{kind}: characters {span.start}-{span.end}{sure}"
            yield f'<bdi class="{kind}" title="{hint}">{_SIGNS[kind]} {_escape(span.label)}</bdi>'


def _escape(text: object) -> str:
    return html.escape(without_controls(str(text)).encode(errors="backslashreplace").decode())
