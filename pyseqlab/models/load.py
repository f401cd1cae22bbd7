"""Open a saved model of any kind."""

from typing import Any

from pyseqlab.models.classifier.naive_bayes import NaiveBayesClassifier
from pyseqlab.models.classifier.perceptron import PerceptronClassifier
from pyseqlab.models.estimator import Estimator
from pyseqlab.models.hmm.baseline import BaselineTagger
from pyseqlab.models.hmm.tagger import HMMTagger
from pyseqlab.models.linear.crf import CRFTagger
from pyseqlab.models.linear.imported import model_from_crfsuite
from pyseqlab.models.linear.perceptron import PerceptronTagger
from pyseqlab.models.text.extractor import SpanExtractor
from pyseqlab.storage.atomic import Path
from pyseqlab.storage.crfsuite import is_crfsuite, read_crfsuite
from pyseqlab.storage.model_file import ModelFileError, read_model, reporting_damage

KINDS: tuple[type[Estimator], ...] = (
    BaselineTagger,
    CRFTagger,
    HMMTagger,
    NaiveBayesClassifier,
    PerceptronClassifier,
    PerceptronTagger,
    SpanExtractor,
)


def load(path: Path) -> Any:
    """The model in a file of ours or of CRFsuite's. It runs no code, and damage gives a ModelFileError."""
    if is_crfsuite(path):
        with reporting_damage(path):
            return CRFTagger._holding(model_from_crfsuite(read_crfsuite(path)))
    archive = read_model(path)
    with reporting_damage(path):
        kind = {kind.__name__: kind for kind in KINDS}.get(archive.header["model"])
        if kind is None:
            raise ModelFileError(
                f"{path}: this release has no model {archive.header['model']!r}; upgrade pyseqlab"
            )
        return kind._from_archive(archive)
