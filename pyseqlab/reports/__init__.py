"""Reports that help to understand a model: scores, ablations, weights and plots."""

from pyseqlab.reports.ablation import Ablation, ablate
from pyseqlab.reports.evaluation import Evaluation, evaluate
from pyseqlab.reports.inspection import describe, explain
from pyseqlab.reports.plots import plot_confusions, plot_learning_curves

__all__ = [
    "Ablation",
    "Evaluation",
    "ablate",
    "describe",
    "evaluate",
    "explain",
    "plot_confusions",
    "plot_learning_curves",
]
