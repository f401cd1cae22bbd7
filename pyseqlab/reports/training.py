"""What training has to tell: each pass, and the HMM's smoothing grid."""

from collections.abc import Mapping
from typing import Any

from pyseqlab.reports.text import table

_FIGURES = {
    "loss": "loss {:,.1f}",
    "log_likelihood": "log likelihood {:,.1f}",
    "updates": "updates {:,}",
    "train": "train {}",
    "dev": "dev {}",
    "dev_plain": "dev plain {}",
    "dev_averaged": "dev averaged {}",
    "dev_f1": "dev span F1 {:.2%}",
}


def describe_pass(record: Mapping[str, Any]) -> str:
    """One record of `history_`, on one line."""
    figures = [text.format(record[key]) for key, text in _FIGURES.items() if key in record]
    return "  ".join([f"pass {record['pass']:2}", *figures])


def smoothing_grid(accuracies: Mapping[tuple[float, float], float]) -> str:
    """The result of `HMMTagger.tune`, with a row for each k_transition and a column for each k_emission."""
    transitions, emissions = (list(dict.fromkeys(values)) for values in zip(*accuracies, strict=True))
    rows = [[f"{kt:g}", *(f"{accuracies[kt, ke]:.2%}" for ke in emissions)] for kt in transitions]
    heading = ["k_transition \\ k_emission", *(f"{ke:g}" for ke in emissions)]
    return table([heading, *rows], "<" + ">" * len(emissions))
