"""Columns of text for a terminal."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """`alignments` has < or > for each column that is to be shown."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "".join(
            f"  {c:{side}{width}}" for c, side, width in zip(row, alignments, widths, strict=False)
        )
        for row in rows
    ]
