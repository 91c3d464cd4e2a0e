"""The `streamclust` command. Each subcommand imports what it needs only once it runs."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from streamclust.cli import (
    datasets,
    demo,
    feed,
    inspect,
    models,
    naming,
    replay,
    retrain,
    run,
    state,
    train,
)
from streamclust.observe import logs
from streamclust.observe.phrases import printable
from streamclust_connectors.errors import ExpectedError

app = typer.Typer(
    name="streamclust",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"streamclust {version('streamclust')}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Says which known pattern each record of a stream is, or that it is new, and why.

    \b
    Examples:
      streamclust demo
      streamclust replay readings.csv --report report.html
      streamclust run --topic sensors

    \b
    Exit codes:
      1  a file cannot be used, or a round of retraining failed
      2  a flag or setting is wrong
      3  Kafka or a download cannot be reached, or a topic is missing or unsafe
      4  the state, model or cluster is missing, damaged or made under other settings
    """


app.command()(demo.demo)
app.command()(inspect.inspect)
app.command(epilog=replay.EXAMPLES)(replay.replay)
app.command()(run.run)
app.command()(feed.feed)
app.command(epilog=train.EXAMPLES)(train.train)
app.command()(retrain.retrain)
app.command()(naming.label)
app.add_typer(naming.clusters, name="clusters")
app.add_typer(models.app, name="models")
app.add_typer(state.app, name="state")
app.add_typer(datasets.app, name="datasets")


def main() -> None:
    """Run a command. A failure that the user can put right is one line, with no traceback."""
    # The libraries make half a million lasting objects, and searching those for garbage, while
    # they load and again on exit, would be a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a field's name may not suit the locale
    try:
        app()
    except ExpectedError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)


def _fail(message: str, exit_code: int) -> None:
    if logs.is_started():
        logs.log.error("%s", message, extra={"exit_code": exit_code})
    else:
        print(f"streamclust: {printable(message)}", file=sys.stderr)
    sys.exit(exit_code)
