"""IMHIVE-COTE, and the modules that vote in it."""
