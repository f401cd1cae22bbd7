"""Open a saved model of any kind."""

import sys
from typing import Any

from pyseqlab.storage.atomic import PathLike
from pyseqlab.storage.crfsuite import is_crfsuite, read_crfsuite
from pyseqlab.storage.model_file import ModelFileError, read_model, reporting_damage

KINDS = (
    *("BaselineTagger", "HMMTagger", "PerceptronTagger", "CRFTagger"),
    *("NaiveBayesClassifier", "PerceptronClassifier", "SpanExtractor"),
)
"""A file may hold the models with these public names. Only the one that it needs is imported."""


def _kind(name: str) -> Any:
    return getattr(sys.modules["pyseqlab"], name)


def load(path: PathLike) -> Any:
    """The model in a file of ours or of CRFsuite's. It runs no code, and damage gives a ModelFileError."""
    if is_crfsuite(path):
        from pyseqlab.models.linear.tagger import model_from_crfsuite

        with reporting_damage(path):
            return _kind("CRFTagger")._holding(model_from_crfsuite(read_crfsuite(path)))
    archive = read_model(path)
    with reporting_damage(path):
        if archive.header["model"] not in KINDS:
            raise ModelFileError(
                f"{path}: this release has no model {archive.header['model']!r}; upgrade pyseqlab"
            )
        return _kind(archive.header["model"])._from_archive(archive)
