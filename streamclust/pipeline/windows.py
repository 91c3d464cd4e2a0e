"""Some complete windows, with all that is needed to classify them and to label them later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Floats, Indices
from streamclust.pipeline.sliding import LABEL, NUMBER, READINGS, UNLABELLED, UNUSABLE
from streamclust.storage import Snapshot, StorageError

Texts: TypeAlias = NDArray[np.object_]

# Larger readings are clipped, as the clusterer clips them.
_LARGEST_READING = 1e70


def texts(values: Sequence[str]) -> Texts:
    return np.fromiter(values, object, len(values))


class Verdicts(NamedTuple):
    """What a classifier said of each of some windows or records. Model 0 is none."""

    name: Texts
    confidence: Floats
    model: Indices

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(np.full(count, "", object), np.zeros(count), np.zeros(count, np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Verdicts"]) -> Self:
        return cls(*map(np.concatenate, zip(cls.none(0), *parts, strict=True)))


class Form(msgspec.Struct, frozen=True):
    """How a stream is cut. With `model_per_key`, a cluster's id belongs to its key."""

    length: int
    hop: int
    model_per_key: bool


@dataclass(frozen=True, eq=False)
class Windows:
    """Window `i` is `rows[ends[i] - length : ends[i]]`, so windows that overlap share their rows.

    `sliding` names the columns. A reading is NaN if its key has not reported that channel yet.
    """

    form: Form
    channels: list[str]
    labels: list[str]  # what the codes in the LABEL column stand for
    rows: Floats
    # The rest have an entry for each window.
    ends: Indices
    key: Texts
    partition: Indices
    stamp: Floats  # the service's clock when it cut the window
    named: Texts  # by the model in service
    model: Indices
    # Microseconds that their worker can spare to classify one, if that is limited.
    spare: float | None = None

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def first(self) -> Floats:
        """The number of each window's first record, within its partition."""
        return self.rows[:, NUMBER][self.ends - self.form.length]

    @property
    def last(self) -> Floats:
        return self.rows[:, NUMBER][self.ends - 1]

    def column(self, column: int) -> Floats:
        """`(windows, time)`."""
        return self.rows[:, column][self._places()]

    def readings(self, channels: Sequence[str]) -> Floats:
        """`(windows, channels, time)`."""
        places = self._places()
        values = np.full((len(self), len(channels), self.form.length), np.nan)
        for number, name in enumerate(channels):
            if name in self.channels:
                values[:, number] = self.rows[:, READINGS + self.channels.index(name)][places]
        return np.clip(values, -_LARGEST_READING, _LARGEST_READING, out=values)

    def __getitem__(self, chosen: Any) -> Self:
        """Some of the windows, which still share all the rows."""
        return replace(self, **{name: getattr(self, name)[chosen] for name in _EACH})

    def parts(self, values: int) -> Iterator[Self]:
        """Runs of windows that take about so many values when laid out side by side."""
        count = max(values // (self.form.length * self.rows.shape[1]), 1)
        return (self[start : start + count] for start in range(0, len(self), count))

    def compacted(self) -> Self:
        """Without the rows and labels that no window uses."""
        used = np.zeros(len(self.rows), bool)
        used[self._places()] = True
        rows = self.rows[used]
        codes = np.unique(rows[:, LABEL]).astype(np.int64)
        labels = [self.labels[code] for code in codes[codes >= 0]]
        _recode(rows, self.labels, labels)
        return replace(self, labels=labels, rows=rows, ends=used.cumsum()[self.ends - 1])

    @classmethod
    def joined(cls, parts: Sequence["Windows"]) -> Self:
        """Parts of one length, with the channels of them all and the form of the last."""
        channels = list(dict.fromkeys(name for part in parts for name in part.channels))
        labels = list(dict.fromkeys(name for part in parts for name in part.labels))
        starts = np.cumsum([0, *(len(part.rows) for part in parts)])
        rows = np.full((starts[-1], READINGS + len(channels)), np.nan)
        for start, part in zip(starts, parts, strict=False):
            block = rows[start : start + len(part.rows)]
            if part.channels == channels:
                block[:] = part.rows
            else:
                columns = [*range(READINGS), *(READINGS + channels.index(c) for c in part.channels)]
                block[:, columns] = part.rows
            _recode(block, part.labels, labels)
        each = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _EACH}
        each["ends"] += np.repeat(starts[:-1], [len(part) for part in parts])
        return cls(parts[-1].form, channels, labels, rows, **each, spare=parts[-1].spare)

    def snapshot(self) -> Snapshot:
        lists = {name: getattr(self, name).tolist() for name in _TEXTS}
        return vars(self) | lists | {"form": msgspec.to_builtins(self.form)}

    @classmethod
    def restore(cls, stored: Snapshot) -> Self:
        """Raises StorageError."""
        try:
            names = {n: msgspec.convert(stored[n], list[str]) for n in ("channels", "labels")}
            arrays = {n: texts(msgspec.convert(stored[n], list[str])) for n in _TEXTS}
            form = msgspec.convert(stored["form"], Form)
            spare = msgspec.convert(stored["spare"], float | None)
            windows = cls(**{**stored, **names, **arrays, "form": form, "spare": spare})
            codes = windows.rows[:, LABEL]
            is_sound = (
                0 < form.hop <= form.length
                and windows.rows.shape[1] == READINGS + len(windows.channels)
                and {getattr(windows, name).shape for name in _EACH} == {(len(windows),)}
                and windows.ends.dtype == np.int64
                and np.all((form.length <= windows.ends) & (windows.ends <= len(windows.rows)))
                and np.all((codes >= UNUSABLE) & (codes < len(windows.labels)))
            )
        except (KeyError, TypeError, IndexError, AttributeError, msgspec.ValidationError) as error:
            raise StorageError(f"its windows are malformed: {error}") from None
        if not is_sound:
            raise StorageError("its windows do not fit their rows")
        return windows

    def _places(self) -> Indices:
        return self.ends[:, None] + np.arange(-self.form.length, 0)


_EACH = [field.name for field in fields(Windows)][4:-1]
_TEXTS = ("key", "named")


def _recode(rows: Floats, old: list[str], new: list[str]) -> None:
    if old != new:
        code_of = {label: code for code, label in enumerate(new)}
        table = np.array([*(code_of.get(label, UNUSABLE) for label in old), UNUSABLE, UNLABELLED])
        rows[:, LABEL] = table[rows[:, LABEL].astype(np.int64)]
