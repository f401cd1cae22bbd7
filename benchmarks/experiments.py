"""Rerun the teaching experiments of docs/experiments.md: `python -m benchmarks.experiments`."""

import argparse
import random
from pathlib import Path

import pyseqlab as sl
from benchmarks import corpora
from pyseqlab.reports import ablate, evaluate, plot_confusions, plot_learning_curves
from pyseqlab.reports.remarks import smoothing_grid
from pyseqlab.text.printing import table

# The order breaks ties. The corpus's 25th tag, ~, is left out, as in the run that published the counts.
OCT27_LABELS = list("!#$&,A@EDGMLONPSRUTVYXZ^")
TEXTBOOK = {"features": "basic", "margin": 0}
FEW_REVIEWS = 1000


def show(title, report):
    print(f"## {title}\n\n{report}\n", flush=True)


def averaging(train, dev, pictures):
    tagger = sl.PerceptronTagger(**TEXTBOOK, shuffle=False, labels=OCT27_LABELS).fit(*train, dev=dev)
    rows = [(record["pass"], record["dev_plain"], record["dev_averaged"]) for record in tagger.history_]
    show("Plain and averaged weights on oct27", table([("pass", "plain", "averaged"), *rows], ">>>"))
    plot_learning_curves(tagger.history_, pictures / "oct27-curves.png", title="Textbook perceptron on oct27")

    evaluation = evaluate(tagger, *dev)
    show("The averaged tagger, tag by tag", evaluation)
    plot_confusions(evaluation, pictures / "oct27-confusions.png")


def ablation(train, dev):
    show("Feature groups on oct27", ablate(sl.PerceptronTagger(), *train, dev=dev, n_jobs=-1))


def smoothing(train, dev, corpus_name):
    hmm = sl.HMMTagger()
    show(f"The HMM's smoothing on {corpus_name}", smoothing_grid(hmm.tune(*train, dev=dev)))
    taggers = {
        "most frequent tag": sl.BaselineTagger().fit(*train),
        "best HMM of the grid": hmm,
        "HMM with its extension": sl.HMMTagger(extension=True).fit(*train),
    }
    rows = [(name, evaluate(tagger, *dev).overall) for name, tagger in taggers.items()]
    show("The HMM against the baseline", table(rows, "<>"))


def sentiment(train, test, pictures):
    reviews = list(zip(*train, strict=True))
    few = random.Random(0).sample(reviews, min(FEW_REVIEWS, len(reviews)))
    by_label = sorted(reviews, key=lambda review: review[1], reverse=True)
    runs = {"full": (reviews, True), "few": (few, True), "unshuffled": (by_label, False)}
    rows = [("training set", "reviews", "plain", "averaged", "Naive Bayes")]
    for name, (examples, shuffle) in runs.items():
        texts, labels = zip(*examples, strict=True)
        history = sl.PerceptronClassifier(**TEXTBOOK, shuffle=shuffle).fit(texts, labels, dev=test).history_
        bayes = sl.NaiveBayesClassifier().fit(texts, labels).score(*test)
        accuracies = history[-1]["dev_plain"].accuracy, history[-1]["dev_averaged"].accuracy, bayes
        rows.append((name, len(examples), *(f"{accuracy:.2%}" for accuracy in accuracies)))
        path = pictures / f"imdb-{name}.png"
        plot_learning_curves(history, path, levels={"dev, Naive Bayes": bayes}, title=f"IMDB, {name}")
    show("Sentiment on IMDB, after ten passes", table(rows, "<>>>>"))


def parse(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.experiments", description=__doc__)
    data = corpora.FOLDER or "data"
    parser.add_argument("--data", type=Path, default=data, help="default: PYSEQLAB_DATA, or else data")
    parser.add_argument("--imdb", nargs=2, metavar=("TRAIN", "TEST"), help="the reviews: folders or files")
    parser.add_argument("--slash", nargs=2, metavar=("TRAIN", "DEV"), help="word/TAG files; default: EWT")
    parser.add_argument("--pictures", type=Path, default="build/experiments", help="default: %(default)s")
    return parser.parse_args(arguments)


def run(args):
    def locate(name):
        if not (args.data / name).exists():
            raise ValueError(f"{args.data / name} is missing: run `python -m benchmarks.download`")
        return args.data / name

    def downloaded(name):
        return [corpora.read(name, split, locate) for split in ("train", "dev")]

    # Everything is read first, so that a wrong path costs no training.
    oct27 = downloaded("oct27")
    tagged = [sl.read_tagged(path) for path in args.slash] if args.slash else downloaded("ewt-upos")
    reviews = [sl.read_documents(path) for path in args.imdb or []]
    args.pictures.mkdir(parents=True, exist_ok=True)

    averaging(*oct27, args.pictures)
    ablation(*oct27)
    smoothing(*tagged, Path(args.slash[1]).name if args.slash else "EWT")
    if reviews:
        sentiment(*reviews, args.pictures)
    else:
        print("The IMDB curves were left out: give the reviews with --imdb TRAIN TEST")
    print(f"The pictures are in {args.pictures}")


def main(arguments=None):
    try:
        run(parse(arguments))
    except (OSError, ValueError) as error:
        raise SystemExit(f"error: {error}") from None


if __name__ == "__main__":
    main()
