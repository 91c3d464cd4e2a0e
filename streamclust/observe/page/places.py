"""Where and when a record was, and why it is strange, as the page keeps them."""

from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any, TypeAlias

import polars as pl

from streamclust.observe import phrases
from streamclust.observe.page.facts import Why
from streamclust.pipeline.times import to_seconds

KEPT_CHARS = 200  # of a user's text

# What to call each file. A file that is the only one needs no name.
FileNames: TypeAlias = Mapping[str, str]


def short_names(files: Iterable[str]) -> FileNames:
    """Each with as few of its folders as tell it from the others."""
    paths = {file: PurePath(file).parts for file in files}
    depth, distinct = 1, len(set(paths.values()))
    while len({parts[-depth:] for parts in paths.values()}) < distinct:
        depth += 1
    return {file: str(PurePath(*parts[-depth:])) for file, parts in paths.items() if distinct > 1}


def place_text(place: Mapping[str, Any], file_names: FileNames) -> str:
    index = f", record {place['index']}" if "index" in place else ""
    if "offset" in place:
        return f"partition {place['partition']}, offset {place['offset']}{index}"
    if "line" not in place:
        return f"message {place['position']}{index}"
    name = file_names.get(place["file"])
    file = f" of {phrases.text(name, KEPT_CHARS)}" if name else ""
    return f"line {place['line']}{file}{index}"


def time_text(place: Mapping[str, Any]) -> str | None:
    """A date as the user wrote it, but a count since 1970 as a date."""
    time: str | float | None = place.get("time")
    if time is None or isinstance(time, str):
        return time
    return phrases.moment(to_seconds(pl.Series([float(time)]))[0], time)


def kept_reasons(why: Iterable[Mapping[str, Any]]) -> Why:
    def clipped(value: float | str) -> float | str:
        return value[:KEPT_CHARS] if isinstance(value, str) else value

    return [(str(reason["field"]), clipped(reason["value"]), reason["usual"]) for reason in why]
