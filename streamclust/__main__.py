"""Lets `python -m streamclust` stand for the `streamclust` command."""

from streamclust.cli import main

main()
