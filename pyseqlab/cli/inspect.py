"""`pyseqlab inspect` shows what a model has learned, or why it labels a sentence as it does."""

import argparse
import re
from typing import Any

from pyseqlab.cli.files import typed_text
from pyseqlab.formats.layout import Layout
from pyseqlab.models.load import load
from pyseqlab.models.tagger import Tagger
from pyseqlab.reports.inspection import describe, explain
from pyseqlab.text.printing import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "--top", type=int, default=8, metavar="N", help="features shown (default: %(default)s)"
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--label", action="append", type=typed_text, help="show only this label; give it again for more"
    )
    choice.add_argument(
        "--sentence",
        "--text",
        type=typed_text,
        help="explain the labels of this text; tokens are parted by spaces, and their columns by slashes",
    )


def execute(args: argparse.Namespace) -> None:
    model = load(args.model)
    if args.sentence is not None:
        example = _tokens(args.sentence, model) if isinstance(model, Tagger) else args.sentence
        print(explain(model, example, top=args.top))
        return
    report = describe(model, top=args.top, labels=args.label)
    if layout := Layout.saved_in(model.metadata_):
        print(printable(f"Trained on {layout}"), end="\n\n")
    print(report)


def _tokens(sentence: str, tagger: Tagger) -> list[Any]:
    if tagger.token_kind_ == "features":
        raise ValueError(
            "the model reads hand-made features: give them to pyseqlab.reports.explain in Python"
        )
    words = re.findall(r"[^ \t\r\n]+", sentence)
    if tagger.token_kind_ == "words":
        return words
    tokens = [tuple(word.rsplit("/", tagger.n_columns_ - 1)) for word in words]
    if any(len(token) < tagger.n_columns_ for token in tokens):
        raise ValueError(f"the model reads {tagger.n_columns_} columns: join them with slashes, as in dog/NN")
    return tokens
