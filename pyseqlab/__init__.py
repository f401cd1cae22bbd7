"""Fast, exact sequence labelling on an ordinary CPU."""

import importlib.util
import sys
from typing import TYPE_CHECKING, Any

try:
    from pyseqlab._simd import cpu_target as cpu_target
except ModuleNotFoundError as error:
    raise ImportError(
        f"{__path__[0]} is not compiled for this Python: run `pip install -e .` in the checkout, "
        "or leave the checkout to use an installed copy"
    ) from error

from pyseqlab.storage.pickles import OldModules

sys.meta_path.append(OldModules())

if TYPE_CHECKING:
    from pyseqlab.decoder import Decoder as Decoder
    from pyseqlab.decoder import exhaustive as exhaustive
    from pyseqlab.decoder import greedy as greedy
    from pyseqlab.decoder import path_score as path_score
    from pyseqlab.decoder import viterbi as viterbi
    from pyseqlab.errors import NoPathError as NoPathError
    from pyseqlab.formats.corpus import read_documents as read_documents
    from pyseqlab.formats.corpus import read_tagged as read_tagged
    from pyseqlab.formats.corpus import read_texts as read_texts
    from pyseqlab.metrics import span_f1 as span_f1
    from pyseqlab.models.classifier.naive_bayes import NaiveBayesClassifier as NaiveBayesClassifier
    from pyseqlab.models.classifier.perceptron import PerceptronClassifier as PerceptronClassifier
    from pyseqlab.models.estimator import NotFittedError as NotFittedError
    from pyseqlab.models.hmm.baseline import BaselineTagger as BaselineTagger
    from pyseqlab.models.hmm.tagger import HMMTagger as HMMTagger
    from pyseqlab.models.linear.crf import CRFTagger as CRFTagger
    from pyseqlab.models.linear.perceptron import PerceptronTagger as PerceptronTagger
    from pyseqlab.models.load import load as load
    from pyseqlab.models.raw_text.extractor import SpanExtractor as SpanExtractor
    from pyseqlab.reports.remarks import read_spans as read_spans
    from pyseqlab.spans import Span as Span
    from pyseqlab.spans import span_constraints as span_constraints
    from pyseqlab.storage.model_file import ModelFileError as ModelFileError

# Each name is imported on first use, so that a program waits only for the models that it needs.
_MODULES = {
    "Decoder": "decoder",
    "exhaustive": "decoder",
    "greedy": "decoder",
    "path_score": "decoder",
    "viterbi": "decoder",
    "NoPathError": "errors",
    "read_spans": "reports.remarks",
    "read_documents": "formats.corpus",
    "read_tagged": "formats.corpus",
    "read_texts": "formats.corpus",
    "span_f1": "metrics",
    "NaiveBayesClassifier": "models.classifier.naive_bayes",
    "PerceptronClassifier": "models.classifier.perceptron",
    "NotFittedError": "models.estimator",
    "BaselineTagger": "models.hmm.baseline",
    "HMMTagger": "models.hmm.tagger",
    "CRFTagger": "models.linear.crf",
    "PerceptronTagger": "models.linear.perceptron",
    "load": "models.load",
    "SpanExtractor": "models.raw_text.extractor",
    "Span": "spans",
    "span_constraints": "spans",
    "ModelFileError": "storage.model_file",
}
__all__ = ["cpu_target"]
__all__ += _MODULES


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]
    if name.isidentifier() and name[0] != "_" and importlib.util.find_spec(f"{__name__}.{name}"):
        return importlib.import_module(f"{__name__}.{name}")  # Such as `pyseqlab.features`.
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
