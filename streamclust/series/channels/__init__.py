"""Choosing the channels that tell the classes apart, by fuzzy-rough sets."""
