"""`pyseqlab ablate` shows what each feature group adds to a tagger."""

import argparse

from pyseqlab.cli.console import progress_bar
from pyseqlab.cli.files import add_file_arguments, add_jobs_argument, file_options
from pyseqlab.cli.labelled import read_labelled
from pyseqlab.cli.settings import add_settings, build_model
from pyseqlab.formats.layout import Request
from pyseqlab.reports.ablation import ablate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("train", nargs="+", metavar="TRAIN", help="the labelled data: files or folders")
    parser.add_argument(
        "--dev", required=True, action="append", help="held-out data, to score each system on"
    )
    add_jobs_argument(parser)
    add_settings(parser, ["perceptron", "crf"])
    add_file_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    args.model = args.model or "perceptron"
    tagger = build_model(args)
    request = Request("sentence", **file_options(args))
    train = read_labelled(args.train, request, tagger.scheme)
    dev = read_labelled(args.dev, train.request_for_more(request), tagger.scheme)
    with progress_bar("systems", delay=1) as bar:
        ablation = ablate(
            tagger,
            train.inputs,
            train.labels,
            dev=(dev.inputs, dev.labels),
            n_jobs=args.jobs,
            on_trial=lambda _: bar.update(),
        )
    print(ablation)
