"""How a model file of each older format becomes one of the next."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyseqlab.spans import scheme_of_labels

Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


def _from_format_1(header: Header, arrays: Arrays) -> None:
    """Format 2 describes every kind of model in the same words."""
    is_extended = header.pop("extension", False)
    header["emissions"] = {
        "BaselineTagger": "ranks",
        "HMMTagger": "backoff" if is_extended else "words",
        "PerceptronClassifier": "texts",
        "NaiveBayesClassifier": "texts",
    }.get(header["model"], "linear")
    if is_extended:
        header["temperature"] = 1.0
    header["constrained"] = header["emissions"] in ("linear", "backoff")
    header["experience"] = header.pop("examples", header.pop("tokens_learned", 0))
    header["any_length"] = False
    if header.setdefault("scheme", None) is None and header.get(
        "cut_at_nul"
    ):  # The model came from CRFsuite.
        header["scheme"], header["constrained"] = scheme_of_labels(header["labels"]), False
    if "steps" in arrays:
        steps = arrays.pop("steps")
        arrays["transitions"], arrays["start"] = steps[:-1], steps[-1]
    if header["emissions"] == "texts":
        _texts_from_format_1(header, arrays)
    for name in [name for name in arrays if name.startswith("keys/") and "+" in name]:
        family, _, member = name.rpartition("/")  # Format 1 kept a conjunction's keys as bytes.
        keys = arrays.pop(name)
        if member == "texts":
            arrays[f"{family}/parts"] = keys.view("<i4").reshape(-1, family.count("+") + 1)


def _texts_from_format_1(header: Header, arrays: Arrays) -> None:
    """A classifier split words by other rules, cut from each only its stem, and was not calibrated."""
    header["word_rules"] = "between spaces" if header["features"] == "basic" else "format 1 words"
    header["stems"], header["temperature"] = True, None
    arrays["is_cut"] = (np.arange(len(arrays["words/sizes"])) > 0).astype(np.uint8)  # Word 0 is the bias.
    for name in "texts", "sizes":
        if f"stems/{name}" in arrays:
            arrays[f"pieces/{name}"] = arrays.pop(f"stems/{name}")


def _from_format_2(header: Header, arrays: Arrays) -> None:
    """Raw text was always split as a treebank is, and an uncalibrated perceptron's temperature was 2."""
    if header["emissions"] == "texts" and "calibrated" not in header:
        header["calibrated"] = header["temperature"] is not None
        if not header["calibrated"] and "floor" not in arrays:  # Only Naive Bayes has a floor.
            header["temperature"] = 2.0
    for name in [name for name in arrays if name.startswith("clues/")]:
        arrays[name.replace("clues", "attributes")] = arrays.pop(name)
    if header["emissions"] == "runs":
        _extractor_from_format_2(header, arrays)
    for model in header, header.get("segmenter", {}):
        model["punctuation"] = [False, [], True]
        model.setdefault("n_trained", model.pop("experience", 0))


def _extractor_from_format_2(header: Header, arrays: Arrays) -> None:
    """An extractor had no affixes or cues, took lines as they came, and calibrated all types alike."""
    header |= {"scanner": "runs", "unwraps": False, "temperature": 60}
    n_types = len(header["types"])
    for name in "prefixes", "suffixes", "cues":
        arrays[f"{name}/texts"] = arrays[f"{name}/sizes"] = np.zeros(0, np.uint8)
    arrays["confidence_weights"] = np.append(arrays["confidence_weights"][[1, 0, 2, 3]], np.zeros(n_types))
    arrays["cut_offs"] = np.full(n_types, float(header.pop("least_confidence")))


MIGRATIONS: dict[int, Callable[[Header, Arrays], None]] = {1: _from_format_1, 2: _from_format_2}
"""The migration from each old format. It changes its arguments, which have not been checked yet."""


def migrate(header: Header, arrays: Arrays, version: int) -> None:
    """Bring the contents of a file of this format up to today's."""
    while version in MIGRATIONS:
        MIGRATIONS[version](header, arrays)
        version += 1
