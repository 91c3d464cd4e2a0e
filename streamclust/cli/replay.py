"""`streamclust replay`: cluster the records of files."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamclust.cli import options
from streamclust.observe.phrases import printable

if TYPE_CHECKING:
    from streamclust.replay import Replay

EXAMPLES = """\b
Examples:
  streamclust replay sensors.csv
  streamclust replay flows.csv.gz --label attack --output results.parquet
  streamclust replay eve.json --where event_type=flow --report flows.html
  streamclust replay may.jsonl --key pump --model-per-key --save plant.model
  streamclust replay june.jsonl --load plant.model --json
  streamclust replay pumps.csv --key pump --label fault --window 32
"""


def replay(
    files: options.Files,
    output: Annotated[
        Path | None, Option(help="Write each record's result, to a .csv, .jsonl or .parquet file.")
    ] = None,
    report: options.Report = None,
    rejects: Annotated[
        Path | None, Option(help="Write each skipped row's line and reason, likewise.")
    ] = None,
    events: Annotated[
        Path | None,
        Option(metavar="FILE.jsonl", help="Write births, merges, retirements and incidents."),
    ] = None,
    save: Annotated[Path | None, Option(help="Save the model and the fields' roles.")] = None,
    load: Annotated[Path | None, Option(help="Carry on from a saved model.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the totals as one JSON object.")] = False,
    top: Annotated[int, Option(min=0, metavar="N", help="How many clusters to describe.")] = 8,
    config: options.Config = None,
    label: options.Label = None,
    key: options.Key = None,
    time: options.Time = None,
    ignore: options.Ignore = None,
    feature: options.Feature = None,
    category: options.Category = None,
    where: options.Where = None,
    dates: options.Dates = None,
    max_clusters: options.MaxClusters = None,
    novel_rate: options.NovelRate = None,
    model_per_key: options.ModelPerKey = None,
    max_keys: options.MaxKeys = None,
    window: options.Window = None,
    hop: options.Hop = None,
    stages: options.Stages = None,
    labels: Annotated[
        Path | None,
        Option(metavar="FILE", help="With --window: labels for ranges of time, as JSON Lines."),
    ] = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    member: options.Member = None,
) -> None:
    """Cluster the records of files, and say which are new.

    A FIELD is a name in any letter case, or a position from 1 in a file with no header.
    """
    given = dict(locals())

    from streamclust.cli.summary import Summary
    from streamclust.replay import Replay, ReplayFiles
    from streamclust.retrain.settings import RetrainSettings
    from streamclust_connectors.files import TableOptions

    settings = RetrainSettings.from_options(given, _service_settings() if config else ())
    table = TableOptions(separator, decimal, header, encoding, member)
    paths = ReplayFiles(files, table, output, rejects, load, save, labels, report, events)
    job = Replay(paths, settings)
    run_with_progress(job)
    summary = Summary(job)
    if as_json:
        summary.print_reading(sys.stderr)
        print(json.dumps(summary.totals()))
    else:
        summary.print_all(sys.stdout, top)
        if report:
            print(printable(f"The report is in {report}"))


def run_with_progress(job: "Replay") -> None:
    """Run a replay, with a progress bar if someone is watching."""
    from streamclust.online import compile_kernels, is_compiled

    if not is_compiled():
        print("Compiling the clusterer for this machine; later runs skip this.", file=sys.stderr)
        compile_kernels()
    if not sys.stderr.isatty():
        job.run()
        return
    from rich.console import Console
    from rich.progress import Progress

    from streamclust_connectors.files import size_of

    size = sum(map(size_of, job.files.inputs))
    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Clustering", total=size or None)
        if job.retraining:
            job.retraining.on_progress = lambda doing: progress.update(task, description=doing)
        job.run(lambda read: progress.advance(task, read))


def _service_settings() -> list[str]:
    """One file can configure both `replay` and `run`."""
    from streamclust.service.settings import ServiceSettings

    return list(ServiceSettings.model_fields)
