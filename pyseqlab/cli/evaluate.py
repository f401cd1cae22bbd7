"""`pyseqlab evaluate`"""

import argparse
import json

from pyseqlab.cli.console import say
from pyseqlab.cli.files import (
    add_file_arguments,
    add_jobs_argument,
    check_not_input,
    file_options,
    read_labelled,
)
from pyseqlab.models.load import load
from pyseqlab.reports.evaluation import evaluate
from pyseqlab.reports.plots import check_picture, plot_confusions
from pyseqlab.streaming import request_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("gold", nargs="+", metavar="GOLD", help="the labelled data: files or folders")
    parser.add_argument("--json", action="store_true", help="give the figures as JSON")
    parser.add_argument("--errors", action="store_true", help="also list the mistakes, in their sentences")
    parser.add_argument("--strict", action="store_true", help="count only spans that are well formed")
    parser.add_argument("--plot", metavar="PICTURE", help="draw the confusion matrix: .png, .svg or .pdf")
    add_jobs_argument(parser)
    add_file_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.json and args.errors:
        raise ValueError("--errors is a table for reading, so give either it or --json")
    if args.plot:
        check_not_input(args.plot, [args.model, *args.gold])
        check_picture(args.plot)
    model = load(args.model)
    gold = read_labelled(args.gold, request_for(model, **file_options(args)), getattr(model, "scheme_", None))
    evaluation = evaluate(model, gold.inputs, gold.labels, strict=args.strict, n_jobs=args.jobs)
    if args.plot:
        plot_confusions(evaluation, args.plot)
        say(f"Drew the confusion matrix in {args.plot}")
    if args.errors:
        print(evaluation.errors(), end="\n\n")
    print(json.dumps(evaluation.to_dict(), indent=2) if args.json else evaluation)
