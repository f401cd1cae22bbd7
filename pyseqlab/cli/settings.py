"""Turn the models' settings into options. Their names, types and defaults come from the constructors."""

import argparse
import inspect
import re
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyseqlab as sl
from pyseqlab.cli.files import typed_text
from pyseqlab.formats.clusters import read_clusters, read_word_list
from pyseqlab.formats.rule_files import read_rules
from pyseqlab.spans import SCHEMES

KINDS: dict[str, Any] = {
    "perceptron": sl.PerceptronTagger,
    "crf": sl.CRFTagger,
    "hmm": sl.HMMTagger,
    "baseline": sl.BaselineTagger,
    "extractor": sl.SpanExtractor,
    "classifier": sl.PerceptronClassifier,
    "naive-bayes": sl.NaiveBayesClassifier,
}

HELP = {
    "features": "'default', 'basic', or feature groups and templates parted by commas",
    "passes": "passes over the data; by default at least 10 for a tagger, and 20 for an extractor",
    "average": "use the mean of the weights over all of training",
    "margin": "how far the right label must win before an example is left alone",
    "refine": "go beyond the textbook; on unless the features are basic, or a perceptron's margin is 0",
    "dropout": "the share of features hidden at random in training",
    "step": "the size of an update",
    "shuffle": "take the examples in random order; otherwise keep the file's",
    "seed": "the seed for everything random",
    "labels": "the labels that may be predicted, in one argument, parted by spaces",
    "clusters": "word clusters in the 'paths' format",
    "word_lists": "a file with a word or a phrase on each line; give it again for more lists",
    "vectors": "pretrained word vectors: a text file, the folder of a Hugging Face model, or hf://NAME",
    "scheme": f"of span labels: auto, {', '.join(SCHEMES)}, or none to treat them as any other labels",
    "rules": "a file of phrases and /regular expressions/, each after its label and a tab",
    "nested": "whether spans may lie inside others; by default, if more than a few do in training",
    "decoder": "exact or left-to-right search",
    "c1": "the L1 penalty",
    "c2": "the L2 penalty",
    "max_iterations": "stop after this many passes at the latest",
    "tolerance": "stop once five steps together gain less than this share of the objective",
    "all_possible_states": "give weights to (feature, label) pairs that training never saw",
    "all_possible_transitions": "give weights to label pairs that training never saw",
    "min_freq": "how often a feature must occur with a label to count as seen with it",
    "k_transition": "add-k smoothing of transitions",
    "k_emission": "add-k smoothing of emissions",
    "extension": "the plain HMM, without the extension for unknown words",
    "iterations": "of Baum-Welch, where some labels are unknown; by default 2",
    "recall_cost": "the cost of missing a span in training; by default more for rarer spans",
    "class_weight": "'balanced' makes every class count the same; or weights such as spam=3,ham=1",
    "calibrate": "fit the probabilities on held-out texts",
    "alpha": "add-alpha smoothing",
}


def _class_weights(text: str) -> str | dict[str, float]:
    if "=" not in text:
        return text
    pairs = [pair.rpartition("=") for pair in typed_text(text).split(",")]
    try:
        return {label.strip(): float(weight) for label, _, weight in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError("write it as balanced, or as spam=3,ham=1") from None


# A command trains on labelled files, and this setting is for text without labels.
_PYTHON_ONLY = ("n_states",)

# The options of these settings need more than a name and a type.
_FLAGS = {"word_lists": "--word-list", "extension": "--textbook"}
_SPECIAL: dict[str, dict[str, Any]] = {
    "features": {
        "type": lambda text: typed_text(text).split(",") if "," in text else typed_text(text),
        "metavar": "NAMES",
    },
    "labels": {"type": lambda text: typed_text(text).split()},
    "clusters": {"metavar": "FILE"},
    "word_lists": {"action": "append", "metavar": "[NAME=]FILE"},
    "vectors": {"metavar": "SOURCE"},
    "rules": {"metavar": "FILE"},
    "scheme": {"type": str.lower, "metavar": "NAME"},
    "class_weight": {"type": _class_weights, "metavar": "WEIGHTS"},
    "decoder": {"choices": ["viterbi", "greedy"]},
    "extension": {"action": "store_false"},
}


def _parameters(kind: str) -> Mapping[str, inspect.Parameter]:
    parameters = inspect.signature(KINDS[kind], eval_str=True).parameters
    return {name: parameter for name, parameter in parameters.items() if name not in _PYTHON_ONLY}


def _flag(name: str) -> str:
    return _FLAGS.get(name, "--" + name.replace("_", "-"))


def add_settings(parser: argparse.ArgumentParser, kinds: list[str]) -> None:
    for_exports = ", or extractor for spans at offsets" * ("extractor" in kinds)
    parser.add_argument("--model", choices=kinds, help=f"default: {kinds[0]}{for_exports}")
    group = parser.add_argument_group(
        "settings", "In brackets: the models that have it, with their defaults."
    )
    owners: dict[str, dict[str, inspect.Parameter]] = {}
    for kind in kinds:
        for name, parameter in _parameters(kind).items():
            owners.setdefault(name, {})[kind] = parameter
    for name, parameters in owners.items():
        defaults = [
            kind if parameter.default is None or name in _FLAGS else f"{kind}: {parameter.default}"
            for kind, parameter in parameters.items()
        ]
        group.add_argument(
            _flag(name),
            dest=name,
            default=argparse.SUPPRESS,
            help=f"{HELP.get(name, '')} [{'; '.join(defaults)}]",
            **_SPECIAL.get(name) or _by_type(next(iter(parameters.values())).annotation),
        )
    parser.set_defaults(setting_names=list(owners))


def _by_type(annotation: Any) -> dict[str, Any]:
    types = typing.get_args(annotation) or (annotation,)
    if bool in types:
        return {"action": argparse.BooleanOptionalAction}
    if float in types:
        return {"type": float, "metavar": "X"}
    return {"type": int, "metavar": "N"} if int in types else {}


def build_model(args: argparse.Namespace, *, also_used: Sequence[str] = ()) -> Any:
    """Make the unfitted model. A setting that it lacks is an error, unless it is in `also_used`."""
    parameters = _parameters(args.model)
    given = {name: getattr(args, name) for name in args.setting_names if name in args}
    for name in given:
        if name not in (*parameters, *also_used):
            raise ValueError(f"{_flag(name)} is not a setting of --model {args.model}: leave it out")
    settings = {name: value for name, value in given.items() if name in parameters}
    if "extension" in parameters:
        settings.setdefault("extension", True)
    if settings.get("scheme") == "none":
        settings["scheme"] = None
    if "clusters" in settings:
        settings["clusters"] = read_clusters(args.clusters, encoding=args.encoding)
    if "rules" in settings:
        settings["rules"] = read_rules(args.rules, encoding=args.encoding)
    if "word_lists" in settings:
        paths = _word_lists(args).items()
        settings["word_lists"] = {name: read_word_list(path, encoding=args.encoding) for name, path in paths}
    return KINDS[args.model](**settings)


def _word_lists(args: argparse.Namespace) -> dict[str, str]:
    lists: dict[str, str] = {}
    for text in getattr(args, "word_lists", []):
        name, _, path = text.partition("=")
        name = typed_text(name)
        if not path or not re.fullmatch(r"[\w.-]+", name):
            name, path = re.sub(r"[^\w.-]", "_", typed_text(Path(text).stem)), text
        if lists.setdefault(name, path) != path:
            raise ValueError(f"two word lists are called {name!r}: name them, as in --word-list towns={path}")
    return lists


def setting_files(args: argparse.Namespace) -> list[str | None]:
    """List the files that the settings name."""
    return [
        *(getattr(args, name, None) for name in ("clusters", "vectors", "rules")),
        *_word_lists(args).values(),
    ]
