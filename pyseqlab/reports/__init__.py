"""Reports that help to understand a model: scores, ablations, weights and plots."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyseqlab.reports.ablation import Ablation as Ablation
    from pyseqlab.reports.ablation import ablate as ablate
    from pyseqlab.reports.cross_validation import CrossValidation as CrossValidation
    from pyseqlab.reports.cross_validation import cross_validate as cross_validate
    from pyseqlab.reports.evaluation import Evaluation as Evaluation
    from pyseqlab.reports.evaluation import SpanEvaluation as SpanEvaluation
    from pyseqlab.reports.evaluation import evaluate as evaluate
    from pyseqlab.reports.inspection import describe as describe
    from pyseqlab.reports.inspection import explain as explain
    from pyseqlab.reports.page import spans_page as spans_page
    from pyseqlab.reports.plots import plot_confusions as plot_confusions
    from pyseqlab.reports.plots import plot_learning_curves as plot_learning_curves

# Each report is imported on first use, since `predict` needs none of them and starts sooner without.
_NAMES = {
    "ablation": ["Ablation", "ablate"],
    "cross_validation": ["CrossValidation", "cross_validate"],
    "evaluation": ["Evaluation", "SpanEvaluation", "evaluate"],
    "inspection": ["describe", "explain"],
    "page": ["spans_page"],
    "plots": ["plot_confusions", "plot_learning_curves"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
