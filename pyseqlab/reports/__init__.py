"""These reports help to understand a model: its scores, its ablations, its weights and pictures of them."""

from pyseqlab.reports.ablation import Ablation as Ablation
from pyseqlab.reports.ablation import ablate as ablate
from pyseqlab.reports.cross_validation import CrossValidation as CrossValidation
from pyseqlab.reports.cross_validation import cross_validate as cross_validate
from pyseqlab.reports.evaluation import Evaluation as Evaluation
from pyseqlab.reports.evaluation import SpanEvaluation as SpanEvaluation
from pyseqlab.reports.inspection import describe as describe
from pyseqlab.reports.inspection import explain as explain
from pyseqlab.reports.page import spans_page as spans_page
from pyseqlab.reports.plots import plot_confusions as plot_confusions
from pyseqlab.reports.plots import plot_learning_curves as plot_learning_curves
from pyseqlab.reports.scoring import evaluate as evaluate
