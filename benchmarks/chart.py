"""Draw the README's chart: python -m benchmarks.chart RESULTS.json docs/speed.svg"""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

HEADLINES = {
    "test_tagging[ewt-upos]": "Perceptron tagging, 17 labels",
    "test_tagging[lithuanian]": "Perceptron tagging, 523 labels",
    "test_ready_made[lists]": "Tagging on ready-made features, 17 labels",
    "test_training[ewt-upos]": "Perceptron training, 17 labels",
    "test_training[lithuanian]": "Perceptron training, 523 labels",
    "test_crf_training[ewt-upos]": "CRF training, 17 labels",
    "test_extended_hmm_tagging": "Extended HMM tagging, 17 labels",
    "test_viterbi_random[17-": "Viterbi, random scores, 17 labels",
    "test_crf_layer_forward_and_backward[9": "CRF layer with its gradients, 9 labels",
    "test_imdb_training_beside_fasttext": "Classifier training, IMDB",
}


def draw(results, picture):
    runs = json.loads(Path(results).read_text())["benchmarks"]
    figure = Figure(figsize=(8, 3.7), layout="constrained")
    axes = figure.subplots()
    for start, title in HEADLINES.items():
        [(peer, timing)] = next(run for run in runs if run["name"].startswith(start))["extra_info"].items()
        bars = axes.barh(title, timing["ratio"] - 1, left=1, height=0.65, color="#2a6f97")
        axes.bar_label(bars, [f"{timing['ratio']:.0f}x {peer}"], padding=4)
    axes.set(xscale="log", xlim=(1, 1000), xlabel="Times the peer's speed, on one thread")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(picture, metadata={"Date": None})


if __name__ == "__main__":
    draw(*sys.argv[1:])
