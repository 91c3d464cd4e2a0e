"""`streamclust demo`: sensor data through the real pipeline, with nothing to set up."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument

from streamclust.cli import options
from streamclust.cli.replay import run_with_progress

_INTRODUCTION = """\
Nine sensors of a NASA space shuttle: the Statlog data that comes with river.
streamclust sees each record once, in order, with no labels, scaling or tuning.
"""

_NEXT_STEPS = """
Now try your own data
  streamclust inspect FILE      the fields of a table, a log or JSON Lines
  streamclust replay FILE       cluster it; --report FILE.html draws a page
  streamclust run --topic T     JSON records on a Kafka topic"""


def demo(
    name: Annotated[Literal["shuttle", "sensors"], Argument()] = "shuttle",
    report: options.Report = None,
) -> None:
    """Show what streamclust does. Needs no broker or download.

    \b
    Examples:
      streamclust demo            cluster a space shuttle's sensor readings
      streamclust demo sensors    learn to name the faults of a simulated plant
    """
    if name == "sensors":
        from streamclust.cli.demo_sensors import show

        show(report)
        return
    print(_INTRODUCTION, flush=True)
    from river.datasets import Shuttle

    from streamclust.cli.summary import Summary
    from streamclust.pipeline import StreamSettings
    from streamclust.replay import Replay, ReplayFiles

    # Built without the environment, whose settings are meant for the user's own streams.
    job = Replay(
        ReplayFiles([Path(Shuttle().path)], report=report), StreamSettings.model_construct()
    )
    run_with_progress(job)
    Summary(job).print_all(sys.stdout, top=6)
    print(_NEXT_STEPS)
