"""Dynamic time warping: whole matrices, single pairs and nearest neighbours."""
