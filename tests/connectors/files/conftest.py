import gzip
from typing import NamedTuple

import pytest

from streamclust_connectors.batch import Reject, Source
from streamclust_connectors.files import TableOptions, read_files


class Contents(NamedTuple):
    records: list[dict]
    lines: list[int]
    rejects: list[Reject]
    source: Source

    @property
    def skipped(self):
        return [(reject.position, reject.reason) for reject in self.rejects]


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as a file, and reads it."""

    def read(content, zipped=False, text_fields=(), **options):
        content = content.encode() if isinstance(content, str) else content
        path = tmp_path / "records"
        path.write_bytes(gzip.compress(content) if zipped else content)
        batches = list(read_files([path], TableOptions(**options), text_fields))
        return Contents(
            [record for batch in batches for frame in batch.frames for record in frame.to_dicts()],
            [line for batch in batches for line in batch.position.tolist()],
            sorted(reject for batch in batches for reject in batch.rejects),
            batches[-1].source,
        )

    return read
