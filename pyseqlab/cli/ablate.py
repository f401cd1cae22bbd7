"""`pyseqlab ablate`"""

import argparse

from pyseqlab.cli.console import Progress
from pyseqlab.cli.files import add_file_arguments, add_jobs_argument, read_sentences
from pyseqlab.cli.settings import add_settings, build_model
from pyseqlab.formats.layout import Expected
from pyseqlab.reports.ablation import ablate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("train", metavar="TRAIN", help="the labelled data")
    parser.add_argument("--dev", required=True, help="held-out data, to score each system on")
    add_jobs_argument(parser)
    add_settings(parser, ["perceptron", "crf"])
    add_file_arguments(parser)


def run(args: argparse.Namespace) -> None:
    tagger = build_model(args)
    train = read_sentences(args.train, args, Expected(), tagger.scheme)
    dev = read_sentences(args.dev, args, train.expected, tagger.scheme)
    with Progress("systems") as progress:
        ablation = ablate(
            tagger,
            train.inputs,
            train.labels,
            dev=(dev.inputs, dev.labels),
            n_jobs=args.jobs,
            on_trial=lambda _: progress.advance(),
        )
    print(ablation)
