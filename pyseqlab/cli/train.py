"""`pyseqlab train` trains a model on labelled files, and saves it."""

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
from pyseqlab.cli.files import (
    add_file_arguments,
    add_jobs_argument,
    check_not_input,
    file_options,
    typed_text,
)
from pyseqlab.cli.labelled import read_labelled
from pyseqlab.cli.settings import KINDS, add_settings, build_model, setting_files
from pyseqlab.features.words import WordFeatures
from pyseqlab.formats.corpus import holds_spans
from pyseqlab.formats.layout import Request
from pyseqlab.models.checks import check_integer
from pyseqlab.models.linear.tagger import LinearTagger
from pyseqlab.models.tagger import Tagger
from pyseqlab.reports.cross_validation import cross_validate
from pyseqlab.reports.plots import check_picture, plot_learning_curves
from pyseqlab.reports.remarks import describe_columns, describe_pass, smoothing_grid
from pyseqlab.reports.scoring import evaluate
from pyseqlab.storage.atomic import check_writable
from pyseqlab.text.printing import counted

_IN_PASSES = ("perceptron", "crf", "classifier", "extractor")

_DEMOS = {
    "sentence": (demo.SENTENCES_TRAIN, demo.SENTENCES_DEV, "train.conllu --dev dev.conllu"),
    "document": (demo.DOCUMENTS_TRAIN, demo.DOCUMENTS_DEV, "train.tsv --dev dev.tsv"),
    "text": (demo.SPANS_TRAIN, demo.SPANS_DEV, "export.jsonl --folds 5"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("train", nargs="*", metavar="TRAIN", help="the labelled data: files or folders")
    parser.add_argument(
        "--dev", action="append", help="held-out data, scored after each pass; may be repeated"
    )
    parser.add_argument("-o", "--output", metavar="MODEL", help="default: a new file named after TRAIN")
    parser.add_argument("--limit", type=int, metavar="N", help="train on N examples, drawn after shuffling")
    parser.add_argument("--folds", type=int, metavar="N", help="cross-validate first, on N folds of TRAIN")
    parser.add_argument(
        "--groups", type=typed_text, metavar="COLUMN", help="hold out together the examples that agree here"
    )
    parser.add_argument(
        "--no-segmenter", action="store_true", help="do not learn from CoNLL-U how to split raw text"
    )
    parser.add_argument("--tune", action="store_true", help="choose the HMM's smoothing on DEV")
    parser.add_argument("--plot", metavar="PICTURE", help="draw the learning curves: .png, .svg or .pdf")
    add_jobs_argument(parser)
    add_settings(parser, list(KINDS))
    add_file_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    request = Request("sentence", **file_options(args))
    args.model = args.model or (
        "extractor" if "rules" in args or holds_spans(args.train, request) else "perceptron"
    )
    also_used = ["shuffle", "seed"] * (args.limit is not None) + ["seed"] * (args.folds is not None)
    model, is_demo = build_model(args, also_used=also_used), not args.train
    if not isinstance(model, Tagger):
        request = request._replace(unit="text" if args.model == "extractor" else "document")
    if is_demo and "rules" in args:
        check_not_input(output := args.output or _free_name(args.rules), [args.rules])
        model.save(output)
        return report(
            f"Saved an extractor of rules alone, for {counted(len(model.labels_), 'label')}, to {output}"
        )
    if is_demo:
        _use_demo(args, request.unit)
    _check_plan(args, needs_name=not is_demo)

    scheme, with_texts = getattr(model, "scheme", "auto"), isinstance(model, Tagger) and not args.no_segmenter
    train = read_labelled(
        args.train,
        request._replace(groups=args.groups),
        scheme,
        with_texts=with_texts,
        nested=getattr(args, "nested", "auto"),
    )
    held_out = read_labelled(args.dev, train.request_for_more(request), scheme) if args.dev else None
    only_lemmas = bool(train.lemmas) and "+" not in args.column
    if only_lemmas and args.plot:
        raise ValueError(
            "lemmas are not learned in passes, so leave out --plot, or name a column of tags too"
        )
    if request.unit != "text":
        model.metadata_ = {"layout": train.layout._asdict()} | ({"only_lemmas": True} if only_lemmas else {})
    dev = (held_out.inputs, held_out.labels) if held_out and not only_lemmas else None
    chosen = _draw(len(train.inputs), args)
    inputs, labels = [train.inputs[i] for i in chosen], [train.labels[i] for i in chosen]
    extras = {"groups": [train.groups[i] for i in chosen]} if args.groups is not None else {}
    if train.lemmas:
        extras["lemmas"] = [train.lemmas[i] for i in chosen]
    if request.unit != "text" and not only_lemmas:
        _check_labels(args, set(labels if request.documents else chain.from_iterable(labels)) - {None})
    if args.folds is not None:
        seed = getattr(args, "seed", 0)
        result = cross_validate(
            model,
            inputs,
            labels,
            folds=args.folds,
            seed=seed,
            groups=extras.get("groups"),
            lemmas=extras.get("lemmas"),
            on_fold=_report_fold,
            n_jobs=args.jobs,
        )
        report(f"{result}\n\nTraining on all of the data:")

    began = time.perf_counter()
    if with_texts and (texts := train.texts_to_learn):
        extras["texts"] = [texts[i] for i in chosen]
    _fit(args, model, inputs, labels, dev=dev, n_jobs=args.jobs, **extras)
    if isinstance(model, LinearTagger) and isinstance(read := model._model.emissions.features, WordFeatures):
        for remark in describe_columns(read, inputs):
            say(remark)
    learned = counted(model.n_weights_, "weight") + ", and how to split raw text," * ("texts" in extras)
    report(f"Learned {learned} in {time.perf_counter() - began:.2f} s")
    if request.unit == "text" and model._model.emissions.has_outside:
        report(model.redaction_.capitalize())
    if args.output or not is_demo:
        output = args.output or _free_name(args.train[0])
        model.save(output)
        report(f"Saved the model to {output}")
    if held_out:
        evaluation = evaluate(model, held_out.inputs, held_out.labels, lemmas=held_out.lemmas)
        report(f"\nOn the dev data:\n{evaluation.summary()}")
    if args.plot:
        _plot(args, model, inputs, labels, dev=dev)
    if is_demo:
        example = _DEMOS[request.unit][2] + ("" if args.model == "perceptron" else f" --model {args.model}")
        report(f"\nFor a real model, give it your own data:\n    python -m pyseqlab.train {example}")


def _use_demo(args: argparse.Namespace, unit: str) -> None:
    if args.dev:
        raise ValueError("--dev is given but no training file: put one before it")
    say("No file is given, so this trains on a tiny bundled corpus, which is model-labelled.")
    args.train, args.dev = ([str(file)] for file in _DEMOS[unit][:2])


def _check_plan(args: argparse.Namespace, *, needs_name: bool) -> None:
    """Raise now any error that would otherwise come only after the training."""
    if args.tune and (args.model != "hmm" or not args.dev or "k_transition" in args or "k_emission" in args):
        raise ValueError(
            "--tune needs --model hmm and --dev, and chooses --k-transition and --k-emission itself"
        )
    if args.limit is not None:
        check_integer("--limit", args.limit, at_least=1)
    if args.folds is not None:
        check_integer("--folds", args.folds, at_least=2)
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
    """Name a model after its training file, so that it replaces no file in the current folder."""
    name = os.path.basename(os.path.abspath(train))
    stem = (
        re.sub(r"(?i)(\.(conllu?|iob2?|txt|ann|[ct]sv|jsonl?|xml|ya?ml|parquet|spacy))?(\.gz)?$", "", name)
        or "corpus"
    )
    names = (f"{stem}-{number}.model" for number in itertools.count(2))
    return next(name for name in chain([f"{stem}.model"], names) if not os.path.lexists(name))


def _draw(n_examples: int, args: argparse.Namespace) -> list[int]:
    """Choose the examples to train on, which are all of them unless --limit is given."""
    order = np.arange(n_examples)
    if args.limit is not None and args.limit < n_examples:
        if shuffle := getattr(args, "shuffle", True):
            np.random.RandomState(getattr(args, "seed", 0)).shuffle(order)
        say(f"Training on {args.limit:,} of them, {'drawn at random' if shuffle else 'taken from the start'}")
    return list(order[: args.limit].tolist())


def _report_fold(number: int, fold: Any) -> None:
    score = f"{fold.measure} {fold.score:.2%}" if fold.has_gold else "no span to find"
    report(f"fold {number:2}  {score}")


def _check_labels(args: argparse.Namespace, labels: set[str]) -> None:
    if len(labels) == 1:
        remedy = "raise --limit, or let it shuffle" if args.limit else "add data, or choose another --column"
        raise ValueError(
            f"{args.train[0]}: there is only one class to learn, the label {min(labels)!r}: {remedy}"
        )


def _fit(
    args: argparse.Namespace, model: Any, inputs: list[Any], labels: list[Any], *, dev: Any, **extras: Any
) -> None:
    if args.tune:
        report(smoothing_grid(model.tune(inputs, labels, dev=dev)))
        report(f"Chose --k-transition {model.k_transition:g} --k-emission {model.k_emission:g}")
        if not extras:  # Tuning has fit the model, but without groups or raw texts.
            return
    with progress_bar("passes", total=getattr(model, "passes", None)) as bar:

        def on_pass(record: dict[str, Any]) -> None:
            if args.model in _IN_PASSES or "log_likelihood" in record:
                bar.clear()
                report(describe_pass(record))
            if not bar.update():
                bar.refresh()

        model.fit(inputs, labels, dev=dev, on_pass=on_pass, **extras)


def _plot(args: argparse.Namespace, model: Any, inputs: list[Any], labels: list[Any], *, dev: Any) -> None:
    """Draw the learning curves, with a line at the accuracy of the simplest model of the kind."""
    levels = {}
    if args.model != "extractor":
        is_tagger = isinstance(model, Tagger)
        simplest: Any = sl.BaselineTagger() if is_tagger else sl.NaiveBayesClassifier()
        level = evaluate(simplest.fit(inputs, labels), *dev).accuracy
        levels[f"dev, {'most frequent tag' if is_tagger else 'Naive Bayes'}"] = level
    title = f"{type(model).__name__} on {os.path.basename(os.path.abspath(args.train[0]))}"
    plot_learning_curves(model.history_, args.plot, levels=levels, title=title)
    say(f"Drew the learning curves in {args.plot}")
