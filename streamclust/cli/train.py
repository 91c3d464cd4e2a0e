"""`streamclust train`: fit a time-series classifier to a file, and score it."""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from streamclust.cli import options
from streamclust.cli.tables import aligned
from streamclust.observe.phrases import printable
from streamclust_connectors.errors import ExpectedError, InputError

if TYPE_CHECKING:
    from streamclust.series.trial import Trial
    from streamclust_connectors.series import LabelledSeries

EXAMPLES = """\b
Examples:
  streamclust train GunPoint_TRAIN.tsv --test GunPoint_TEST.tsv --method shapelets
  streamclust train faults.ts --method imhive-cote --save faults.model
  streamclust train X_train.npy --channels-last --method dtw-ap --select-channels
"""

_SCORE_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f": "F",
    "g_mean": "G-mean",
    "auc": "AUC",
    "aucpr": "AUCPR",
}
_LONGEST_NAME = 24
_LISTED_CLASSES = 3


def train(
    file: Annotated[
        Path, Argument(metavar="TRAIN", help="UCR .tsv or .txt, .ts, ARFF or .npy, gzipped or not.")
    ],
    method: Annotated[
        Literal["shapelets", "dtw-ap", "imhive-cote"], Option(help="The classifier.")
    ] = "imhive-cote",
    test: Annotated[
        Path | None, Option(help="Cases to score on. Without it, TRAIN is cross-validated.")
    ] = None,
    paper: Annotated[bool, Option("--paper", help="Use the published forms.")] = False,
    select_channels: Annotated[
        bool, Option("--select-channels", help="Drop the channels that do not help, first.")
    ] = False,
    folds: Annotated[int, Option(min=2, metavar="N", help="Folds, if there is no --test.")] = 5,
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same model.")
    ] = 0,
    save: Annotated[Path | None, Option(help="Save the model fitted to all of TRAIN.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    labels: Annotated[
        Path | None, Option(help="The labels of a .npy TRAIN.  [default: its name with y for X]")
    ] = None,
    test_labels: Annotated[Path | None, Option(help="Likewise for --test.")] = None,
    channels_last: Annotated[
        bool | None,
        Option("--channels-last/--channels-first", help="Where a 3-D .npy has its channels."),
    ] = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    member: options.Member = None,
) -> None:
    """Fit a time-series classifier to labelled cases, and score it on cases it has not seen."""
    from streamclust_connectors.files import TableOptions
    from streamclust_connectors.series import read_series

    _check_paths(save, test, test_labels, inputs=[file, test, labels, test_labels])
    table = TableOptions(separator, decimal, header, encoding, member)
    training = read_series(file, table, labels, channels_last)
    _describe(file, training)
    if lone := [label for label, count in Counter(training.labels).items() if count == 1]:
        shown = ", ".join(repr(label[:_LONGEST_NAME]) for label in lone[:_LISTED_CLASSES])
        _note(f"  classes of one case {len(lone):,}, such as {shown}: check that they are meant")
    testing = None
    if test:
        testing = read_series(test, table, test_labels, channels_last)
        _describe(test, testing)
        found, expected = len(testing.cases[0]), len(training.cases[0])
        if found != expected:
            raise InputError(f"{test} has {found} channels, but {file} has {expected}")

    from streamclust import persistence
    from streamclust.series.trial import Trial, build_classifier

    given = build_classifier(method, paper, select_channels, seed), training.cases, training.labels
    try:
        if testing:
            trial = Trial.on_test_cases(*given, testing.cases, testing.labels)
        else:
            trial = Trial.by_cross_validation(*given, folds, seed)
    except (ValueError, MemoryError, RuntimeError) as error:
        raise ExpectedError(f"cannot train on {file}: {error}") from error
    if as_json:
        print(json.dumps({"method": method, "paper": paper, "seed": seed, **_totals(trial)}))
    else:
        print(*_report(trial, f"{method}, as published," if paper else method), sep="\n")
    if trial.unseen_classes:
        _note(f"No training case is of class {', '.join(trial.unseen_classes)}; each is a miss.")
    if save:
        persistence.save(trial.model, save)
        _note(f"Saved the model to {save}")


def _check_paths(
    save: Path | None, test: Path | None, test_labels: Path | None, inputs: list[Path | None]
) -> None:
    """These faults should not wait for the end of a long fit."""
    if test_labels and not test:
        raise ExpectedError("--test-labels needs --test")
    if not save:
        return
    if save.is_dir() or not os.access(save.parent, os.W_OK):
        raise ExpectedError(f"cannot save to {save}: name a file in a folder that can be written")
    if save.exists() and any(path and save.samefile(path) for path in inputs):
        raise ExpectedError(f"--save would overwrite the input {save}")


def _note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def _describe(path: Path, series: "LabelledSeries") -> None:
    lengths = [case.shape[1] for case in series.cases]
    steps = " to ".join(map(str, sorted({min(lengths), max(lengths)})))
    _note(f"{path.name}: {series.description}")
    _note(
        f"  cases {len(lengths):,}, classes {len(set(series.labels)):,}, "
        f"channels {len(series.cases[0])}, steps {steps}"
    )


def _totals(trial: "Trial") -> dict[str, Any]:
    return {
        "scored_by": "cross-validation" if trial.folds else "test",
        "folds": trial.folds,
        **asdict(trial.scores),
        "classes": trial.classes,
        "confusion": trial.confusion.tolist(),
        "channels_selected": trial.channels_selected,
        "channel_reasons": trial.channel_reasons,
        "fit_seconds": round(trial.fit_seconds, 3),
    }


def _report(trial: "Trial", method: str) -> Iterator[str]:
    yield f"Fitted {method} in {trial.fit_seconds:.1f} s."
    if trial.channels_selected:
        kept = ", ".join(map(str, trial.channels_selected))
        yield f"Of {trial.model.n_channels_in_} channels, counted from 0, it keeps {kept}."
    for channel, reason in enumerate(trial.channel_reasons or ()):
        yield f"  {channel} {printable(reason)}"
    if trial.folds:
        yield f"\nScored by {trial.folds}-fold cross-validation, as there is no --test:"
    else:
        yield f"\nScored on the {trial.confusion.sum():,} test cases:"
    for field, name in _SCORE_NAMES.items():
        yield f"  {name:<18} {getattr(trial.scores, field):.3f}"
    yield "\nConfusion matrix (a row for each true class, a column for each predicted):"
    yield from _matrix(trial.classes, trial.confusion.tolist())


def _matrix(classes: list[str], counts: list[list[int]]) -> Iterator[str]:
    names = heads = [printable(name)[:_LONGEST_NAME] for name in classes]
    if max(map(len, names)) > 4:
        heads = [str(number) for number in range(1, len(names) + 1)]
        names = [f"{head} {name}" for head, name in zip(heads, names, strict=True)]
    rows = [
        ["", *heads],
        *([name, *map(str, row)] for name, row in zip(names, counts, strict=True)),
    ]
    yield from aligned(rows, "<" + ">" * len(heads))
