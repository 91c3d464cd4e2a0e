"""Runs files through the pipeline, and keeps what a summary of them needs."""

from streamclust.replay.loop import Replay, ReplayFiles
from streamclust.replay.tally import Tally

__all__ = ["Replay", "ReplayFiles", "Tally"]
