"""Keeps the keys' unfinished windows in the state topic, at a cost that follows the records.

A few go in the checkpoint itself. Of many, each commit logs only a patch of what it changed, and
a whole copy, patch 0, once the patches have grown as large as that.
"""

from streamclust.pipeline import Pipeline
from streamclust.service.journal import Journal
from streamclust.storage import Snapshot, StorageError, pack, unpack
from streamclust_connectors.kafka.admin import Span

INLINE_BYTES = 64 << 10
_PREFIX = "windows/"
_CHECKPOINT_BYTES = 32 << 10  # about; a restore has to read through these too


class RingLog:
    def __init__(self) -> None:
        self._patches = self._bytes = self._records = self._evicted = 0

    def snapshot(self, pipeline: Pipeline) -> tuple[Snapshot, tuple[str, bytes] | None]:
        """The pipeline for a checkpoint, and the entry that must be committed with it, if any."""
        windower = pipeline.windower
        if not windower or (rings := windower.rings).nbytes <= INLINE_BYTES:
            self._patches = 0
            return pipeline.snapshot(), None
        if not self._patches or self._bytes > rings.nbytes or rings.evicted != self._evicted:
            self._patches = self._bytes = self._records = 0
        name, patch = f"{_PREFIX}{self._patches}", pack(rings.patch(since=self._records))
        if self._patches:
            self._bytes += len(patch) + _CHECKPOINT_BYTES
        self._patches += 1
        self._records, self._evicted = windower.records, rings.evicted
        snapshot = pipeline.snapshot(with_rings=False)
        snapshot["windows"]["logged"] = self._patches
        return snapshot, (name, patch)


def read_patches(journal: Journal, partition: int, span: Span, pipeline: Snapshot | None) -> None:
    """Make whole the pipeline of the last checkpoint in `span`. Raises StorageError."""
    windows = (pipeline or {}).get("windows", {})
    if not (logged := windows.pop("logged", 0)):
        return
    patches = windows["patches"] = {}
    if first := journal.last(partition, span, f"{_PREFIX}0"):
        for entry in journal.entries(partition, Span(first.offsets.start, span.end)):
            if entry.name.startswith(_PREFIX):
                patches[entry.name.removeprefix(_PREFIX)] = unpack(entry.open())
    if len(patches) != logged:
        raise StorageError(f"it has {len(patches)} of the {logged} patches of its windows")
