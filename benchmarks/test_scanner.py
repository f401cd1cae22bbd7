"""The scanner, beside a regular expression that finds nearly the same tokens and their offsets."""

import re

import pytest

from benchmarks.corpora import tagged
from pyseqlab.text._scanner import scan

RUNS = re.compile(r"[^\W\d_]+|\d+|\S")


@pytest.mark.parametrize("unit", ["sentences", "one text"])
@pytest.mark.parametrize("corpus", ["ewt-upos", "lithuanian"])
def test_scan(compare, corpus, unit):
    texts = [" ".join(words) for words in tagged(corpus, "train")[0]]
    if unit == "one text":
        texts = ["\n".join(texts)]
    peers = {"re": lambda: [[match.span() for match in RUNS.finditer(text)] for text in texts]}
    compare(lambda: [scan(text) for text in texts], peers, target=1, count=sum(map(len, texts)))
