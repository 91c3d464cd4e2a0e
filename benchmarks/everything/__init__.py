"""One command that times every public feature through every interface."""
