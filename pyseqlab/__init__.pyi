# This is the one list of the public names. __init__.py reads it too, so give each name a line.

from typing import Any

from pyseqlab._simd import cpu_target as cpu_target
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
from pyseqlab.reports.highlighting import show as show
from pyseqlab.reports.remarks import read_spans as read_spans
from pyseqlab.spans import Span as Span
from pyseqlab.spans import span_constraints as span_constraints
from pyseqlab.storage.model_file import ModelFileError as ModelFileError

def __getattr__(name: str) -> Any: ...
