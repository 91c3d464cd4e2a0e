"""Finds the keys whose records come on several partitions.

Producers hash keys in different ways, so there is no formula to check. Instead each partition
posts a sample of its keys: those that hash lowest, so that samples of the same keys coincide.
"""

import heapq
import zlib
from collections import Counter
from collections.abc import Iterable

from streamclust.storage import Snapshot

_SAMPLE_SIZE = 256


def sample_keys(sample: Iterable[str], more: Iterable[str]) -> list[str]:
    """The sample, once it has seen more keys."""
    seen = {*sample, *more} - {""}
    return heapq.nsmallest(_SAMPLE_SIZE, seen, lambda key: (zlib.crc32(key.encode()), key))


def split_keys(notices: Iterable[Snapshot]) -> tuple[set[str], int]:
    """From a notice of each partition: the keys that several have, and how many keys there are."""
    # Until the settings are checked, the notices may be those of another kind of service.
    homes = Counter(key for notice in notices for key in notice.get("keys", ()))
    return {key for key, partitions in homes.items() if partitions > 1}, len(homes)
