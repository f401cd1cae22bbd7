"""Write one self-contained HTML page of texts, with their right, wrong and missed spans highlighted."""

from pyseqlab.metrics import sum_matches
from pyseqlab.reports.evaluation import CONFUSIONS_SHOWN, SpanEvaluation, confusion_table, matches_table
from pyseqlab.reports.highlighting import STYLE, highlighted
from pyseqlab.text.printing import as_html

_HEAD = """<!DOCTYPE html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff; max-width: 60em;
  margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.4em; overflow-wrap: anywhere }
table { display: inline-table; vertical-align: top; border-collapse: collapse; margin: 0 2em 1.5em 0;
  font-variant-numeric: tabular-nums }
th, td { padding: .1em .7em .1em 0; overflow-wrap: anywhere }
th { border-bottom: 1px solid #999 }
label { margin-right: .8em }
section { border-top: 1px solid #ddd; margin-top: .8em; content-visibility: auto;
  contain-intrinsic-size: auto 6em }
h2 { font-size: .8em; font-weight: 400; color: #666; margin: .6em 0 0 }
#only:checked ~ .clean { display: none }
</style>
"""

_KEY = """<p><mark class="right">Right</mark> spans have the gold label and offsets.
<mark class="wrong">Wrong</mark> ones were predicted, but are not gold.
<mark class="missed">Missed</mark> ones are gold, but were not predicted. A percentage is a confidence.</p>
<input type="checkbox" id="only"> <label for="only">Show only texts with mistakes</label><br>
<input type="radio" name="label" id="all" checked> <label for="all">Any label</label>
"""


def spans_page(evaluation: SpanEvaluation, *, title: str = "Spans") -> str:
    """Give the page's HTML. It has no script, loads nothing, and shows any markup in the data as text."""
    scores = matches_table("span", {**evaluation.spans, "(all)": sum_matches(evaluation.spans.values())})
    numbers = {label: i for i, label in enumerate(evaluation.spans)}
    # A text has the class `has3` if it has a span of label 3, and `bad3` if it has a mistake in one.
    hidden = "#l{0}:checked ~ section:not(.has{0}), #only:checked ~ #l{0}:checked ~ section:not(.bad{0})"
    filters = "".join(hidden.format(i) + " { display: none }\n" for i in numbers.values())
    markup = [_HEAD, STYLE, f"<style>\n{filters}</style>\n<title>{as_html(title)}</title>\n"]
    markup += [f'<body class="pyseqlab">\n<h1>{as_html(title)}</h1>\n', scores.markup]
    confusions = evaluation.confusions[: 2 * CONFUSIONS_SHOWN]
    markup += [confusion_table(confusions).markup if confusions else "", _KEY]
    for label, i in numbers.items():
        markup.append(
            f'<input type="radio" name="label" id="l{i}"> <label for="l{i}">{as_html(label)}</label>\n'
        )
    for name, text, verdicts in zip(evaluation.names, evaluation.texts, evaluation.verdicts(), strict=True):
        bad = {f"bad{numbers[span.label]}" for kind, span in verdicts if kind != "right"}
        classes = " ".join(
            sorted({*(bad or ["clean"]), *(f"has{numbers[span.label]}" for _, span in verdicts)})
        )
        markup.append(
            f'<section class="{classes}"><h2>{as_html(name)}</h2>{highlighted(text, verdicts)}</section>\n'
        )
    return "".join(markup)
