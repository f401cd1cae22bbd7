"""How well a model's confidences match its accuracy. Tests use this too."""

import numpy as np


def confidences(tagger, sentences, tags):
    """For each token, the probability of its likeliest label, and whether that label is right."""
    marginals = np.concatenate(tagger.predict_marginals(sentences))
    return marginals.max(axis=1), np.array(tagger.labels_)[marginals.argmax(axis=1)] == np.concatenate(tags)


def calibration_error(confidence, right, n_bins=10):
    """How far confidence lies from accuracy, in equal bins of confidence, weighted by their sizes."""
    bins = np.minimum(confidence * n_bins, n_bins - 1).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)
