"""Options that several commands share. Each defaults to None, which means "not given"."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Config = Annotated[
    Path | None,
    Option(metavar="FILE.toml", help="Settings. Flags and STREAMCLUST_* variables override them."),
]
Label = Annotated[
    str | None,
    Option(metavar="FIELD", help="The true class: scored against, and never a feature."),
]
Key = Annotated[str | None, Option(metavar="FIELD", help="The device or host of a record.")]
Time = Annotated[str | None, Option(metavar="FIELD", help="The time of a record.")]
Ignore = Annotated[
    list[str] | None, Option(metavar="FIELD", help="Keep a field out of the features. Repeatable.")
]
Feature = Annotated[
    list[str] | None,
    Option(metavar="FIELD", help="Make a field a feature, whatever its name. Repeatable."),
]
Category = Annotated[
    list[str] | None,
    Option(metavar="FIELD", help="A field whose numbers are names, not amounts. Repeatable."),
]
Where = Annotated[
    list[str] | None,
    Option(metavar="FIELD=VALUE", help="Pass over other records; != also works. Repeatable."),
]
Dates = Annotated[
    str | None, Option(metavar="ORDER", help="For dates like 3/4/2031: day-first or month-first.")
]
MaxClusters = Annotated[
    int | None, Option(metavar="N", help="The most clusters alive at once.  [default: 64]")
]
NovelRate = Annotated[
    float | None,
    Option(metavar="SHARE", help="The share of a steady stream called novel.  [default: 0.001]"),
]
ModelPerKey = Annotated[
    bool | None,
    Option("--model-per-key/--one-model", help="Give each key a model of its own."),
]
MaxKeys = Annotated[
    int | None, Option(metavar="N", help="The most keys that get a model.  [default: 100000]")
]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write a page that shows the clusters.")
]

Files = Annotated[
    list[Path],
    Argument(metavar="FILE", help="Tables, logs or JSON Lines, in order; - is standard input."),
]
Separator = Annotated[
    str | None, Option(metavar="CHAR", help="What divides a table's cells.  [default: detected]")
]
Decimal = Annotated[
    str | None, Option(metavar="CHAR", help="A table's decimal mark, . or ,  [default: detected]")
]
Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether a table names its columns.  [default: detected]"),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Such as cp1252 or utf-16.  [default: utf-8]")
]
Member = Annotated[
    str | None, Option(metavar="NAME", help="The file to read in a zip that holds several.")
]

Window = Annotated[
    int | None,
    Option(metavar="N", help="Learn to name each key's last N records, from 4 to 4096."),
]
Hop = Annotated[
    int | None, Option(metavar="N", help="Records between windows.  [default: half a window]")
]
Stages = Annotated[
    str | None,
    Option(
        metavar="A,B", help="The methods that compete.  [default: shapelets,dtw-ap,imhive-cote]"
    ),
]
