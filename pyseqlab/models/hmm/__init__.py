"""Taggers that learn by counting: the baseline and the hidden Markov model."""

from pyseqlab.storage.pickles import old_names

__getattr__ = old_names(__name__)  # Pickles of 0.1.0 look for HMMTagger here.
