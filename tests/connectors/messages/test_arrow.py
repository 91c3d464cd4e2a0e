import datetime
import random

import polars as pl
import pytest

from streamclust_connectors.messages import MessageDecoder

TABLE = pl.DataFrame({"x": [1.5, None], "n": [1, 2], "kind": ["pump", "a valve with a long name"]})


def stream(table, **options):
    return table.write_ipc_stream(None, **options).getvalue()


@pytest.mark.parametrize("level", [pl.CompatLevel.oldest(), pl.CompatLevel.newest()])
def test_tables_keep_their_place_among_other_messages(level):
    table = stream(TABLE, compat_level=level)
    batch = MessageDecoder().decode([b'{"x": 0}', table, table, b'{"x": 9}'])
    absent = dict.fromkeys(TABLE.columns)
    assert [absent | row for frame in batch.frames for row in frame.to_dicts()] == [
        absent | {"x": 0},
        *TABLE.to_dicts() * 2,
        absent | {"x": 9},
    ]
    assert batch.position.tolist() == [0, 1, 1, 2, 2, 3]
    assert batch.part.tolist() == [-1, 0, 1, 0, 1, -1]


def test_every_column_becomes_numbers_or_text():
    table = pl.DataFrame(
        {
            "device": [2**53 + 1],
            "on": [True],
            "day": [datetime.date(2024, 3, 1)],
            "kind": pl.Series(["pump"], dtype=pl.Categorical),
        }
    )
    [frame] = MessageDecoder(["device"]).decode([stream(table)]).frames
    assert frame.rows() == [("9007199254740993", 1.0, "2024-03-01", "pump")]


def test_a_bad_record_in_a_table_is_rejected_alone():
    batch = MessageDecoder().decode([stream(pl.DataFrame({"text": ["a", "b" * 70_000, "c"]}))])
    assert batch.part.tolist() == [0, 2]
    assert [reject[:3] for reject in batch.rejects] == [(0, 1, "too_large")]


@pytest.mark.parametrize(
    ("message", "reason", "detail"),
    [
        (stream(TABLE)[:-30], "bad_arrow", "cut short"),
        (stream(TABLE, compression="zstd"), "bad_arrow", "compressed"),
        (stream(TABLE).replace(b"pump", b"\xff\xfe\xfd\xfc"), "bad_arrow", ""),
        (stream(pl.DataFrame({"x": [[1]]})), "bad_arrow", "'x' is nested"),
        (stream(TABLE.head(0)), "empty", "no rows"),
        (stream(pl.DataFrame({"x": [None] * 100_001})), "too_large", "records"),
        (
            stream(pl.DataFrame({"x": pl.Series(["a" * 60_000] * 2_000, dtype=pl.Categorical)})),
            "too_large",
            "unpack",
        ),
    ],
    ids=["cut short", "compressed", "not utf-8", "nested", "empty", "long", "unfolds"],
)
def test_an_unusable_table_is_rejected_whole(message, reason, detail):
    [reject] = MessageDecoder().decode([message]).rejects
    assert reject.reason == reason
    assert detail in reject.detail


def test_damage_anywhere_gives_records_or_a_reject():
    chance, whole = random.Random(0), stream(TABLE)
    for place in range(len(whole)):
        damaged = bytearray(whole)
        damaged[place] = chance.choice([1, 64, 127, 255])
        batch = MessageDecoder().decode([bytes(damaged)])
        assert len(batch) + len(batch.rejects) > 0


def test_a_second_stream_in_a_message_is_not_lost_in_silence():
    [reject] = MessageDecoder().decode([stream(TABLE) * 2]).rejects
    assert "second stream" in reject.detail
