"""Classifiers of feature tables, held as plain arrays."""
