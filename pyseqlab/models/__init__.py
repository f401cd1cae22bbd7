"""Taggers and classifiers: each is a way to fill the decoder's two tables."""
