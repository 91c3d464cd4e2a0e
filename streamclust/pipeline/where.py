"""Chooses the records of a mixed stream, such as `event_type=flow`."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust_connectors.batch import Batch, plain_name

CONDITION = re.compile(r"\s*([^=]*?[^\s=<>~!])\s*(!?=)=?(.*)", re.DOTALL)


class Where:
    """A record must meet the conditions on every field. Values given with = are alternatives."""

    def __init__(self, conditions: Iterable[str]) -> None:
        self._values = defaultdict[tuple[str, bool], list[str]](list)
        for condition in conditions:
            match = CONDITION.fullmatch(condition)
            assert match
            self._values[plain_name(match[1]), match[2] == "="].append(match[3].strip().lower())
        self.unseen = {field for field, _ in self._values}  # the fields that no record has had

    def choose(self, batch: Batch) -> Batch:
        if not self._values or not batch.frames:
            return batch
        return batch.pass_over(~np.concatenate([self._meets(frame) for frame in batch.frames]))

    def _meets(self, frame: pl.DataFrame) -> NDArray[np.bool_]:
        meets = np.ones(frame.height, np.bool_)
        for (field, is_wanted), values in self._values.items():
            found = np.zeros(frame.height, np.bool_)
            for name in frame.columns:
                if plain_name(name) == field:
                    self.unseen.discard(field)
                    found |= _is_among(frame[name], values)
            meets &= found == is_wanted
        return meets


def _is_among(column: pl.Series, values: list[str]) -> NDArray[np.bool_]:
    """Text in any letter case, and numbers in any spelling. True is 1, as in a Zeek log."""
    truth = {"true": "1", "false": "0"}
    wanted = pl.Series(values).replace(truth)
    found = np.zeros(len(column), np.bool_)
    if column.dtype == pl.String:
        column = column.str.strip_chars().str.to_lowercase().replace(truth)
        found = column.is_in(wanted.to_list()).fill_null(False).to_numpy()
    numbers = wanted.cast(pl.Float64, strict=False).to_numpy()
    return found | np.isin(column.cast(pl.Float64, strict=False).to_numpy(), numbers)
