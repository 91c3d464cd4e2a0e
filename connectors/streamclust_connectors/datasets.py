"""Public data sets, and downloading them from their publishers."""

import hashlib
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from streamclust_connectors.errors import ExpectedError, InputError
from streamclust_connectors.files import read_files
from streamclust_connectors.files.writer import appearing_whole

MAX_DOWNLOAD_BYTES = 64 << 20
TIMEOUT = 30.0  # seconds of silence

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"


class Dataset(NamedTuple):
    file: str
    urls: tuple[str, ...]  # the publisher's, then the copy that scikit-learn uses
    sha256: str | None
    records: int
    credit: str
    flags: str = ""  # what a replay of it needs


DATASETS = {
    "powersupply": Dataset(
        "powersupply.arff",
        ("https://www.cse.fau.edu/~xqzhu/Stream/powersupply.arff",),
        None,
        29_928,
        "X. Zhu, Stream Data Mining Repository (2010)",
    ),
    "kddcup99": Dataset(
        "kddcup.data_10_percent.gz",
        (
            f"{_UCI}/kddcup99-mld/kddcup.data_10_percent.gz",
            "https://ndownloader.figshare.com/files/5976042",
        ),
        "8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
        494_021,
        "Stolfo et al., KDD Cup 1999, from DARPA 1998 and MIT Lincoln Lab; UCI ML Repository",
    ),
    "covertype": Dataset(
        "covtype.data.gz",
        (f"{_UCI}/covtype/covtype.data.gz", "https://ndownloader.figshare.com/files/5976039"),
        "614360d0257557dd1792834a85a1cdebfadc3c4f30b011d56afee7ffb5b15771",
        581_012,
        "Blackard, Dean and Anderson, Colorado State University; UCI ML Repository",
        "--label 55",
    ),
}


class DownloadError(ExpectedError):
    exit_code = 3


def fetch(
    dataset: Dataset,
    folder: Path,
    mirror: str | None = None,
    on_progress: Callable[[int, int | None], None] = lambda received, size: None,
) -> bool:
    """Put the file in `folder`, once it is checked. False if it was there already."""
    target = folder / dataset.file
    if target.exists():
        if fault := _fault(dataset, target):
            raise InputError(f"{target} is there already, but {fault}: move it, or use --to")
        return False
    folder.mkdir(parents=True, exist_ok=True)
    failures = []
    with appearing_whole(target) as partial:
        for url in [f"{mirror.rstrip('/')}/{dataset.file}"] if mirror else dataset.urls:
            try:
                fault = _download(url, partial, on_progress) or _fault(dataset, partial)
            except (OSError, HTTPException, ValueError) as error:
                fault = str(getattr(error, "reason", error))
            if not fault:
                return True
            failures.append(f"{url}: {fault}")
        raise DownloadError(f"nothing was fetched; {'; '.join(failures)}")


def _download(url: str, path: Path, on_progress: Callable[[int, int | None], None]) -> str | None:
    with urllib.request.urlopen(url, timeout=TIMEOUT) as reply, path.open("wb") as file:
        size = int(reply.headers.get("Content-Length", 0)) or None
        while block := reply.read(1 << 16):
            file.write(block)
            if max(file.tell(), size or 0) > MAX_DOWNLOAD_BYTES:
                return f"it is over {MAX_DOWNLOAD_BYTES >> 20} MiB, so not the file"
            on_progress(file.tell(), size)
        return "it was cut short" if size and file.tell() < size else None


def _fault(dataset: Dataset, path: Path) -> str | None:
    """With no published checksum, the number of records is all there is to go by."""
    if dataset.sha256:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        return None if found == dataset.sha256 else f"its SHA-256 is {found}, not {dataset.sha256}"
    try:
        records = sum(map(len, read_files([path])))
    except InputError:
        records = 0
    if records != dataset.records:
        return f"it holds {records:,} records, not {dataset.records:,}"
    return None
