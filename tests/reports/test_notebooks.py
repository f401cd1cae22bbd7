import pickle
from html.parser import HTMLParser

import pytest

import pyseqlab as sl
from pyseqlab.reports import SpanEvaluation, ablate, cross_validate, describe, evaluate, explain, spans_page

EVIL = "<script>$x$&amp;\x1b"
SENTENCES, TAGS = [[EVIL, "naps"], ["we", "run"]] * 3, [[EVIL, "V"], ["N", "V"]] * 3


class Markup(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data if self.tags[-1:] != ["style"] else ""


def spans(text, *triples):
    return [sl.Span(a, b, label, text[a:b], 0.5) for a, b, label in triples]


def test_show():
    shown = sl.show("Bank of Oslo " + EVIL, [(8, 12, "LOC"), {"start": 0, "end": 12, "label": EVIL}])
    safe = EVIL.replace("\x1b", "\\x1b")
    assert repr(shown) == f"[Bank of [Oslo](LOC)]({safe}) {safe}"
    assert Markup(shown._repr_html_()).text.strip() == f"Bank of OsloLOC{safe} {safe}"
    assert "50%" in sl.show("Oslo", spans("Oslo", (0, 4, "X")))._repr_html_()
    assert pickle.loads(pickle.dumps(shown))._repr_html_() == shown._repr_html_()
    assert Markup(sl.show("abcd", [(0, 3, "X"), (2, 4, "Y")])._repr_html_()).text.strip() == "abcdYX “abc”"


@pytest.mark.parametrize(
    "make",
    [
        lambda tagger: evaluate(tagger, SENTENCES, TAGS),
        lambda tagger: evaluate(tagger, SENTENCES, TAGS[::-1]).errors(),
        lambda tagger: cross_validate(tagger, SENTENCES, TAGS, folds=2),
        lambda tagger: ablate(tagger, SENTENCES, TAGS, dev=(SENTENCES, TAGS)),
        lambda tagger: explain(tagger, SENTENCES[0]),
        describe,
        lambda _: SpanEvaluation([EVIL], [spans(EVIL, (0, 8, EVIL))], [[]]),
        lambda _: explain(sl.SpanExtractor().fit([EVIL], [[(1, 7, EVIL)]]), EVIL),
    ],
)
def test_a_report_is_a_table_and_prints_readably(make):
    report = make(sl.PerceptronTagger().fit(SENTENCES, TAGS))
    assert repr(report) == f"{report}"
    assert "\n" in repr(report)
    markup = Markup(report._repr_html_())
    assert "table" in markup.tags
    assert "script" not in markup.tags
    assert "\x1b" not in markup.text


def test_mistakes_as_rows_and_confusions():
    text = "Jo Lee in Oslo, by Acme at noon"
    gold = spans(text, (0, 2, "PER"), (10, 14, "LOC"), (19, 23, "ORG"))
    evaluation = SpanEvaluation(
        [text], [gold], [spans(text, (0, 6, "PER"), (10, 14, "ORG"), (27, 31, "DAY"))]
    )
    assert set(evaluation.confusions) == {
        *[("PER", "PER, other edges", 1), ("LOC", "ORG", 1)],
        *[("ORG", "(nothing)", 1), ("(nothing)", "DAY", 1)],
    }
    assert [(row["kind"], row["text"]) for row in evaluation.mistakes()[:2]] == [
        ("missed", "Jo"),
        ("wrong", "Jo Lee"),
    ]
    assert "Jo Lee✗ PER 50%missed PER 50% “Jo” in" in Markup(spans_page(evaluation)).text
    tagger = sl.BaselineTagger().fit([["a"]], [["X"]])
    assert evaluate(tagger, [["a", "a"]], [["X", "Y"]]).mistakes() == [
        {"sentence": 0, "position": 1, "token": "a", "gold": "Y", "predicted": "X"}
    ]
