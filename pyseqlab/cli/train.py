"""`pyseqlab train`"""

import argparse
import itertools
import os
import re
import time
from itertools import chain
from typing import Any

import numpy as np

import pyseqlab as sl
from pyseqlab import demo
from pyseqlab.cli.console import progress_bar, report, say
from pyseqlab.cli.files import add_file_arguments, check_not_input, file_options, read_labelled
from pyseqlab.cli.settings import KINDS, add_settings, build_model, setting_files
from pyseqlab.formats.corpus import Corpus
from pyseqlab.formats.layout import Request
from pyseqlab.models.checks import check_integer
from pyseqlab.models.estimator import Record
from pyseqlab.models.tagger import Tagger
from pyseqlab.reports.evaluation import evaluate
from pyseqlab.reports.plots import check_picture, plot_learning_curves
from pyseqlab.reports.text import counted
from pyseqlab.reports.training import describe_pass, smoothing_grid
from pyseqlab.storage.atomic import check_writable

_IN_PASSES = ("perceptron", "crf", "classifier")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("train", nargs="*", metavar="TRAIN", help="the labelled data: files or folders")
    parser.add_argument(
        "--dev", action="append", help="held-out data, scored after each pass; may be repeated"
    )
    parser.add_argument("-o", "--output", metavar="MODEL", help="default: a new file named after TRAIN")
    parser.add_argument("--limit", type=int, metavar="N", help="train on N examples, drawn after shuffling")
    parser.add_argument("--tune", action="store_true", help="choose the HMM's smoothing on DEV")
    parser.add_argument("--plot", metavar="PICTURE", help="draw the learning curves: .png, .svg or .pdf")
    add_settings(parser, list(KINDS))
    add_file_arguments(parser)


def run(args: argparse.Namespace) -> None:
    model = build_model(args, also_used=() if args.limit is None else ("shuffle", "seed"))
    is_tagger, is_demo = isinstance(model, Tagger), not args.train
    if is_demo:
        _use_demo(args, is_tagger)
    _check_plan(args, needs_name=not is_demo)

    request = Request("sentence" if is_tagger else "document", **file_options(args))
    scheme = getattr(model, "scheme", "auto")
    train = read_labelled(args.train, request, scheme)
    dev = read_labelled(args.dev, train.teach(request), scheme) if args.dev else None
    inputs, labels = _draw(train, args)
    _check_labels(args, set(chain.from_iterable(labels) if is_tagger else labels))

    began = time.perf_counter()
    _fit(args, model, inputs, labels, dev)
    report(f"Learned {counted(model.n_weights_, 'weight')} in {time.perf_counter() - began:.2f} s")
    if args.output or not is_demo:
        model.metadata_["layout"] = train.layout._asdict()
        output = args.output or _free_name(args.train[0])
        model.save(output)
        report(f"Saved the model to {output}")
    if dev:
        report(f"\nOn the dev data:\n{evaluate(model, dev.inputs, dev.labels).summary()}")
    if args.plot:
        _plot(args, model, inputs, labels, dev)
    if is_demo:
        example = "train.conllu --dev dev.conllu" if is_tagger else "train.tsv --dev dev.tsv"
        kind = "" if args.model == "perceptron" else f" --model {args.model}"
        report(f"\nFor a real model, give it your own data:\n    python -m pyseqlab.train {example}{kind}")


def _use_demo(args: argparse.Namespace, is_tagger: bool) -> None:
    if args.dev:
        raise ValueError("--dev is given but no training file: put one before it")
    say("No file is given, so this trains on a tiny bundled corpus, which is model-labelled.")
    files = (
        (demo.SENTENCES_TRAIN, demo.SENTENCES_DEV)
        if is_tagger
        else (demo.DOCUMENTS_TRAIN, demo.DOCUMENTS_DEV)
    )
    args.train, args.dev = ([str(file)] for file in files)


def _check_plan(args: argparse.Namespace, *, needs_name: bool) -> None:
    """Meet now any error that would otherwise come after the training."""
    if args.tune and (args.model != "hmm" or not args.dev or "k_transition" in args or "k_emission" in args):
        raise ValueError(
            "--tune needs --model hmm and --dev, and chooses --k-transition and --k-emission itself"
        )
    if args.limit is not None:
        check_integer("--limit", args.limit, at_least=1)
    if args.plot:
        if args.model not in _IN_PASSES:
            raise ValueError(f"--model {args.model} does not learn in passes, so leave out --plot")
        if not args.dev:
            raise ValueError("--plot draws the scores on held-out data: add --dev")
        if args.output and os.path.realpath(args.output) == os.path.realpath(args.plot):
            raise ValueError(f"{args.plot}: -o and --plot name the same file: change one")
        check_picture(args.plot)
    for output in filter(None, (args.output, args.plot)):
        check_not_input(output, [*args.train, *(args.dev or []), *setting_files(args)])
    if args.output or needs_name:
        check_writable(args.output or _free_name(args.train[0]))


def _free_name(train: str) -> str:
    """A name in the current folder that no file has."""
    name = os.path.basename(os.path.abspath(train))
    stem = re.sub(r"(?i)(\.(conllu?|iob2?|txt|[ct]sv|jsonl?))?(\.gz)?$", "", name) or "corpus"
    names = (f"{stem}-{number}.model" for number in itertools.count(2))
    return next(name for name in chain([f"{stem}.model"], names) if not os.path.lexists(name))


def _draw(data: Corpus, args: argparse.Namespace) -> tuple[list[Any], list[Any]]:
    """The examples that --limit leaves."""
    if args.limit is None or args.limit >= len(data.inputs):
        return data.inputs, data.labels
    order = np.arange(len(data.inputs))
    if shuffle := getattr(args, "shuffle", True):
        np.random.RandomState(getattr(args, "seed", 0)).shuffle(order)
    how = "drawn at random" if shuffle else "taken from the start"
    say(f"Training on {args.limit:,} of them, {how}")
    return [data.inputs[i] for i in order[: args.limit]], [data.labels[i] for i in order[: args.limit]]


def _check_labels(args: argparse.Namespace, labels: set[str]) -> None:
    if len(labels) == 1:
        cure = "raise --limit, or let it shuffle" if args.limit else "add data, or choose another --column"
        raise ValueError(
            f"{args.train[0]}: there is only one class to learn, the label {min(labels)!r}: {cure}"
        )


def _fit(
    args: argparse.Namespace, model: Any, inputs: list[Any], labels: list[Any], dev: Corpus | None
) -> None:
    held_out = (dev.inputs, dev.labels) if dev else None
    if args.tune:
        report(smoothing_grid(model.tune(inputs, labels, dev=held_out)))
        report(f"Chose --k-transition {model.k_transition:g} --k-emission {model.k_emission:g}")
        return
    with progress_bar("passes", total=getattr(model, "passes", None)) as bar:

        def on_pass(record: Record) -> None:
            if args.model in _IN_PASSES:
                bar.clear()
                report(describe_pass(record))
            if not bar.update():
                bar.refresh()

        model.fit(inputs, labels, dev=held_out, on_pass=on_pass)


def _plot(args: argparse.Namespace, model: Any, inputs: list[Any], labels: list[Any], dev: Any) -> None:
    """The curves, above the level that the simplest model of the kind reaches."""
    name, simplest = (
        ("most frequent tag", sl.BaselineTagger())
        if isinstance(model, Tagger)
        else ("Naive Bayes", sl.NaiveBayesClassifier())
    )
    level = evaluate(simplest.fit(inputs, labels), dev.inputs, dev.labels).accuracy
    title = f"{type(model).__name__} on {os.path.basename(os.path.abspath(args.train[0]))}"
    plot_learning_curves(model.history_, args.plot, levels={f"dev, {name}": level}, title=title)
    say(f"Drew the learning curves in {args.plot}")
