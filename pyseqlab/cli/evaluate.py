"""`pyseqlab evaluate` scores a model on labelled files."""

import argparse
import json
import os
from typing import Any

from pyseqlab.cli.console import say
from pyseqlab.cli.files import (
    add_file_arguments,
    add_jobs_argument,
    add_model_argument,
    check_not_input,
    file_options,
    load_with_rules,
)
from pyseqlab.cli.labelled import read_labelled
from pyseqlab.formats.conllu import Columns
from pyseqlab.formats.layout import Request
from pyseqlab.reports.page import spans_page
from pyseqlab.reports.plots import check_picture, plot_confusions
from pyseqlab.reports.scoring import evaluate
from pyseqlab.storage.atomic import check_writable, write_atomically
from pyseqlab.streaming import request_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("gold", nargs="+", metavar="GOLD", help="the labelled data: files or folders")
    parser.add_argument("--json", action="store_true", help="give the figures as JSON")
    parser.add_argument("--errors", action="store_true", help="also list the mistakes, in their sentences")
    parser.add_argument("--strict", action="store_true", help="count only spans that are well formed")
    parser.add_argument("--plot", metavar="PICTURE", help="draw the confusion matrix: .png, .svg or .pdf")
    parser.add_argument("--html", metavar="PAGE", help="write the texts, with right, wrong and missed spans")
    parser.add_argument("--recall", type=float, metavar="R", help="that of the redaction that is scored")
    add_jobs_argument(parser)
    add_file_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    if args.json and args.errors:
        raise ValueError("--errors is a table for reading, so give either it or --json")
    for output in filter(None, (args.plot, args.html)):
        check_not_input(output, [args.model, args.rules, *args.gold])
        check_writable(output)
    if args.plot:
        check_picture(args.plot)
    model = load_with_rules(args)
    request, scheme = request_for(model, **file_options(args)), getattr(model, "scheme_", None)
    extracts = request.unit == "text"
    if args.html and not (extracts or scheme):
        raise ValueError("--html shows spans, and this model's labels mark none: try --errors")
    if args.plot and extracts:
        raise ValueError("an extractor has no confusion matrix to --plot: try --html")
    if getattr(model, "has_lemmas_", False) and args.column is None:
        request = request._replace(column=_trained_columns(model, request))
    gold = read_labelled(args.gold, request, scheme)
    has_tags = not gold.lemmas or "+" in str(request.column)
    if gold.lemmas and has_tags and gold.layout.format == "conllu":
        parts = list(Columns.of(model).parts)
        if gold.layout.label_column_names != parts:
            raise ValueError(f"the model's labels are {'+'.join(parts)}: name those, or leave out --column")
    evaluation = evaluate(
        model,
        gold.inputs,
        gold.labels if has_tags else None,
        lemmas=gold.lemmas,
        strict=args.strict,
        recall=args.recall,
        n_jobs=args.jobs,
    )
    if extracts:
        evaluation.names = _short(gold.places)
    if args.plot:
        plot_confusions(evaluation, args.plot)
        say(f"Drew the confusion matrix in {args.plot}")
    if args.html:
        title = " on ".join(os.path.basename(os.path.abspath(path)) for path in (args.model, args.gold[0]))
        spans = evaluation if extracts else evaluation.of_spans(_short(gold.places))
        with write_atomically(args.html) as file:
            file.write(spans_page(spans, title=title).encode())
        say(f"Wrote the page {args.html}")
    if args.errors:
        print(evaluation.errors(), end="\n\n")
    print(json.dumps(evaluation.to_dict(), indent=2) if args.json else evaluation)


def _trained_columns(tagger: Any, request: Request) -> str:
    """Name the columns that a tagger with lemmas answers with, as its training file called them."""
    names, trained = Columns.of(tagger).filled, request.trained
    if names[1:] and trained and trained.names:
        names = ["lemma", *trained.label_column_names]
    return "+".join(names)


def _short(places: list[str]) -> list[str]:
    """Drop the folders that all the places share, which should stay private if a report is passed on."""
    paths = list(map(os.path.abspath, places))
    shared = os.path.commonpath(list(map(os.path.dirname, paths)))
    return [path[len(shared) :].lstrip(os.sep) for path in paths]
