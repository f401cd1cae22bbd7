"""Classifiers of whole documents."""
