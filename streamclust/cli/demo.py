"""`streamclust demo`: real sensor data through the real pipeline, with nothing to set up."""

import sys
from pathlib import Path

from streamclust.cli.replay import run_with_progress

_INTRODUCTION = """\
Nine sensors of a NASA space shuttle: the Statlog data that comes with river.
streamclust sees each record once, in order, with no labels, scaling or tuning.
"""

_NEXT_STEPS = """
Now try your own data
  streamclust replay FILE       CSV, TSV, ARFF or JSON Lines
  streamclust run --topic T     JSON records on a Kafka topic"""


def demo() -> None:
    """Cluster a space shuttle's sensor readings. Needs no broker or download."""
    print(_INTRODUCTION, flush=True)
    from river.datasets import Shuttle

    from streamclust.cli.summary import Summary
    from streamclust.pipeline import StreamSettings
    from streamclust.replay import Replay, ReplayFiles

    # Built without the environment, whose settings are meant for the user's own streams.
    job = Replay(ReplayFiles([Path(Shuttle().path)]), StreamSettings.model_construct())
    run_with_progress(job)
    Summary(job).print_all(sys.stdout, top=6)
    print(_NEXT_STEPS)
