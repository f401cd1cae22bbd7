"""Taggers that learn by counting: the baseline and the hidden Markov model."""
