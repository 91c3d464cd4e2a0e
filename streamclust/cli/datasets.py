"""`streamclust datasets`: public data to try it on."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Get public data sets to replay.",
    epilog="Example: streamclust datasets fetch kddcup99",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def fetch(
    name: Annotated[
        Literal["powersupply", "kddcup99", "covertype"], Argument(case_sensitive=False)
    ],
    to: Annotated[Path, Option(metavar="FOLDER", help="Where to put the file.")] = Path(),
    mirror: Annotated[
        str | None,
        Option(metavar="URL", help="A folder that holds the file, in place of its publisher."),
    ] = None,
) -> None:
    """Download a data set from its publisher, check it, and print its path.

    \b
    Examples:
      streamclust datasets fetch kddcup99
      streamclust replay "$(streamclust datasets fetch powersupply --to data)"
    """
    from tqdm import tqdm

    from streamclust_connectors import datasets

    dataset = datasets.DATASETS[name]
    with tqdm(desc=dataset.file, unit="B", unit_scale=True, leave=False, disable=None) as bar:

        def show(received: int, size: int | None) -> None:
            bar.total = size
            bar.update(received - bar.n)

        is_new = datasets.fetch(dataset, to, mirror, show)
    path = to / dataset.file
    check = "its SHA-256" if dataset.sha256 else "that number, as it has no published checksum"
    print(
        f"{'Fetched' if is_new else 'Found'} {dataset.records:,} records; checked by {check}.",
        f"Credit: {dataset.credit}.",
        f"Next: streamclust replay {shlex.quote(str(path))} {dataset.flags}".rstrip(),
        sep="\n",
        file=sys.stderr,
    )
    print(path)
