"""Field names that polars would take for something else."""

import polars as pl


def is_pattern(name: str) -> bool:
    """polars looks a column like `^a$` up as a regular expression, even in a Series' methods."""
    return name[:1] == "^" and name[-1] == "$"


def without_patterns(frame: pl.DataFrame) -> pl.DataFrame:
    """Such names get a space after them. They stay the same field, as padding never counts."""
    names = frame.columns
    if not any(map(is_pattern, names)):
        return frame
    for place, name in enumerate(names):
        if is_pattern(name):
            while name in names:
                name += " "
            names[place] = name
    frame = frame.clone()
    frame.columns = names
    return frame
