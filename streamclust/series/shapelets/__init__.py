"""Diversified top-k shapelets."""
