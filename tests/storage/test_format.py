import struct

import crc32c
import numpy as np
import pytest

from streamclust.storage import FORMAT_VERSION, StorageError, pack, unpack

SNAPSHOT = {
    "name": "größe",
    "inner": {"list": [1, None, "a"], "matrix": np.arange(6.0).reshape(2, 3).T},
    "empty": np.zeros((0, 4), np.int32),
    "big endian": np.arange(3, dtype=">i8"),
}


def test_a_snapshot_comes_back_whole_and_writable():
    opened = unpack(pack(SNAPSHOT))
    np.testing.assert_equal(opened, SNAPSHOT)
    assert opened["inner"]["matrix"].flags.writeable


def test_any_damaged_byte_or_lost_tail_is_noticed():
    content = pack(SNAPSHOT)
    for place in range(len(content)):
        damaged = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        for spoilt in (damaged, content[:place]):
            with pytest.raises(StorageError):
                unpack(spoilt)


def test_a_newer_format_says_to_upgrade():
    content = pack(SNAPSHOT)
    with pytest.raises(StorageError, match="upgrade streamclust"):
        unpack(content[:8] + struct.pack("<I", FORMAT_VERSION + 1) + content[12:])


@pytest.mark.parametrize(
    "array",
    [b'[["a"], "|O", [1]]', b'[["a"], "<f8", [1000000000000]]', b'[["a", "b"], "<f8", [0]]'],
)
def test_a_malformed_header_is_refused_even_with_a_true_checksum(array):
    header = b'{"values": {}, "arrays": [%s]}' % array
    body = struct.pack("<I", len(header)) + header
    with pytest.raises(StorageError, match="malformed"):
        unpack(pack({})[:12] + struct.pack("<I", crc32c.crc32c(body)) + body)
