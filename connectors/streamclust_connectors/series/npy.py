"""Series in one NumPy file, and their labels in another."""

import gzip
import re
import zlib
from io import BufferedIOBase
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib.format import MAGIC_PREFIX, read_array
from numpy.typing import NDArray

from streamclust_connectors.errors import InputError
from streamclust_connectors.files.text import read_chunks
from streamclust_connectors.series.cases import LabelledSeries

_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile)


def is_npy(path: Path) -> bool:
    """By content, unless looking would use up a pipe."""
    if not path.is_file():
        return False
    with _open(path) as file:
        try:
            return file.read(len(MAGIC_PREFIX)) == MAGIC_PREFIX
        except _DAMAGE:
            return False


def read_npy(path: Path, labels_path: Path | None, channels_last: bool | None) -> LabelledSeries:
    values = _array(path)
    if values.dtype.kind not in "biuf" or values.ndim not in (2, 3) or not values.size:
        raise InputError(
            f"{path} must hold real numbers as (cases, time) or (cases, channels, time), "
            f"not {values.dtype} of shape {values.shape}"
        )
    if values.ndim == 2:
        values, axes = values[:, None], "cases, time"
    elif channels_last:
        values, axes = values.transpose(0, 2, 1), "cases, time, channels"
    elif channels_last is None and values.shape[1] > values.shape[2]:
        raise InputError(
            f"{path} has shape {values.shape}, which would be more channels than steps: pass "
            "--channels-last if it is (cases, time, channels), or else --channels-first"
        )
    else:
        axes = "cases, channels, time"
    labels_path = labels_path or _labels_beside(path)
    labels = _labels(labels_path)
    if len(labels) != len(values):
        raise InputError(
            f"{path} has {len(values)} cases, but {labels_path} has {len(labels)} labels"
        )
    series = LabelledSeries(f".npy of ({axes}), labels from {labels_path.name}", [], [])
    for number, (case, label) in enumerate(zip(values, labels, strict=True), start=1):
        series.add(f"{path}, case {number}", case.astype(np.float64), label)
    return series


def _labels_beside(path: Path) -> Path:
    """y_train.npy for X_train.npy, gzipped or not."""
    for letter in "yY":
        name, found = re.subn(r"(?<![a-zA-Z])[xX](?![a-zA-Z])", letter, path.name, count=1)
        plain = name.removesuffix(".gz")
        for candidate in (path.with_name(plain), path.with_name(f"{plain}.gz")):
            if found and candidate.exists():
                return candidate
    raise InputError(f"{path} holds no labels: name their file with --labels or --test-labels")


def _labels(path: Path) -> list[str]:
    if not is_npy(path):
        chunks = read_chunks(path, lambda size: None)
        return [line for chunk in chunks for line in chunk.lines() if line.strip()]
    labels = _array(path)
    if labels.shape[1:] not in ((), (1,)) or labels.dtype.kind not in "biufSU":
        raise InputError(
            f"{path} must hold one label a case, not {labels.dtype} of shape {labels.shape}"
        )
    return [
        label.decode(errors="surrogateescape") if isinstance(label, bytes) else str(label)
        for label in labels.ravel()
    ]


def _array(path: Path) -> NDArray[Any]:
    with _open(path) as file:
        try:
            return read_array(file, allow_pickle=False)
        except (ValueError, MemoryError, OverflowError, TokenError, *_DAMAGE) as error:
            if "allow_pickle" in str(error):
                raise InputError(
                    f"{path} holds pickled objects, which are never loaded: save an array of "
                    "numbers, with NaN after the end of a short series, or labels.astype(str)"
                ) from None
            raise InputError(f"{path} is damaged, cut short or too large ({error})") from None


def _open(path: Path) -> BufferedIOBase:
    with path.open("rb") as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if is_gzipped else path.open("rb")
