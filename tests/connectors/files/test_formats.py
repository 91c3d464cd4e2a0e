"""Zeek logs, zips, Parquet, JSON documents, other encodings and pipes."""

import gzip
import io
import os
import threading
import zipfile
from datetime import datetime, time
from pathlib import Path

import polars as pl
import pytest

from streamclust_connectors.errors import InputError
from streamclust_connectors.files import content, read_files

TABLE = "x,y\n1,2\n3,4\n"
RECORDS = [{"x": 1, "y": 2}, {"x": 3, "y": 4}]
ZEEK = (
    "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n"
    "#fields\tts\tid.resp_p\tservice\tlocal\n#types\ttime\tport\tstring\tbool\n"
    '1.5\t53\t"dns\tT\n2.5\t80\t-\tF\n3.5\t80\n4.5\t-\t(empty)\t-\n#close\t2030\n'
)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def test_a_zeek_log_follows_its_own_declarations(read):
    log = read(ZEEK + ZEEK, zipped=True)
    assert [list(record.values()) for record in log.records] == 2 * [
        [1.5, 53, '"dns', 1],
        [2.5, 80, None, 0],
        [4.5, None, None, None],
    ]
    assert (log.lines[:3], log.skipped[0], log.source.times) == ([7, 8, 10], (9, "bad_row"), ["ts"])


def test_zeek_logs_of_two_kinds_are_not_run_together(read):
    with pytest.raises(InputError, match="line 16: a log with other fields"):
        read(ZEEK + ZEEK.replace("service", "query"))


def test_a_zip_gives_its_one_table_or_the_one_that_is_named(read):
    beside = {"README.txt": "About", "__MACOSX/._a.csv": "\0", "data/": ""}
    assert read(zipped({**beside, "data/a.csv": TABLE})).records == RECORDS
    two = zipped({"data/a.csv": "z\n1\n", "data/b.csv": TABLE})
    assert read(two, member="b.csv").records == RECORDS
    with pytest.raises(InputError, match=r"holds data/a\.csv, data/b\.csv: .* --member"):
        read(two)


@pytest.mark.parametrize(
    ("packed", "message"),
    [
        (zipped({"[Content_Types].xml": "", "xl/sheet.xml": ""}), "save the table as CSV"),
        (zipped({"a.csv": TABLE}, zipfile.ZIP_BZIP2), "other than Deflate"),
        (zipped({"a.zip": zipped({"a.csv": TABLE})}), "packed twice"),
        (zipped({"a.csv": TABLE})[:-30], "damaged or cut short"),
        (parquet(pl.DataFrame({"x": [[1, 2]]})), "'x' holds lists"),
        (parquet(pl.DataFrame({"x": [1]}))[:-9], "not usable Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_unpacked_is_refused_by_name(read, packed, message):
    with pytest.raises(InputError, match=message):
        read(packed)


@pytest.mark.parametrize(
    "packed",
    [
        lambda: gzip.compress(b"x\n" + b"1\n" * 3_000_000),
        lambda: zipped({"a.csv": "x\n" + "1\n" * 3_000_000}),
        lambda: parquet(pl.select(x=pl.repeat(1, 30_000_000))),
    ],
    ids=["gzip", "zip", "parquet"],
)
def test_a_file_that_unpacks_too_far_is_refused(read, monkeypatch, packed):
    monkeypatch.setattr(content, "ALWAYS_UNPACKED_BYTES", 1 << 20)
    monkeypatch.setattr(content, "MAX_UNPACKING", 50)
    with pytest.raises(InputError, match="unpacks to over 50 times its size"):
        read(packed())


def test_parquet_gives_what_json_would(read):
    frame = pl.DataFrame(
        {
            "at": [datetime(2030, 1, 2, 3)] * 2,
            "flow": [{"bytes": 5}, {"bytes": None}],
            "up": [True, False],
            "mode": pl.Series(["a", "b"], dtype=pl.Categorical),
            "key": [7, 8],
            "__index_level_0__": [4, 9],
        }
    )
    table = read(parquet(frame), text_fields=["key"])
    values = [[r[name] for name in ("flow.bytes", "up", "mode", "key")] for r in table.records]
    assert values == [[5, 1, "a", "7"], [None, 0, "b", "8"]]
    assert table.records[0]["at"].startswith("2030-01-02")
    assert (table.source.times, table.source.counters) == (["at"], ["__index_level_0__"])


def test_a_stray_line_among_line_protocol_is_not_called_bad_json(read):
    export = read("# DDL\nCREATE DATABASE plant\n# DML\ncpu,host=a used=1\ncpu,ho")
    assert export.lines == [4]
    assert export.skipped == [(2, "bad_line_protocol"), (5, "bad_line_protocol")]


def test_telegrafs_test_output_is_not_taken_for_a_table(read):
    with pytest.raises(InputError, match="telegraf --test"):
        read("> cpu,host=a used=1.5 1900000000\n> cpu,host=a used=2.5 1900000001\n")


def test_a_json_array_may_span_lines(read):
    document = read('[\n  {"x": 1, "y": 2},\n  5,\n  {"x": 3,\n "y": 4}\n]\n')
    assert (document.records, document.lines) == (RECORDS, [1, 3])
    assert document.skipped == [(2, "not_an_object")]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_read_once_it_is_named(read, encoding):
    saved = "°C;y\r\n1;2\r\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(saved)
    assert read(saved, encoding=encoding).records == [{"°C": 1, "y": 2}]


def test_a_pipe_is_answered_before_it_ends():
    source, sink = os.pipe()
    os.write(sink, b'{"x": 1}\n{"x"')
    batches = read_files([Path(f"/dev/fd/{source}")])
    backstop = threading.Timer(20, os.close, [sink])
    backstop.start()
    first = next(batches)
    backstop.cancel()
    os.write(sink, b": 2}")
    os.close(sink)
    assert [batch.frames[0]["x"].to_list() for batch in (first, *batches) if batch] == [[1], [2]]
    os.close(source)


def test_a_zip_whose_directory_points_before_its_start_is_damaged(read):
    packed = bytearray(zipped({"a.csv": TABLE}))
    packed[-4] += 1  # the directory's own offset
    with pytest.raises(InputError, match="damaged"):
        read(bytes(packed))


@pytest.mark.parametrize(
    ("saved", "skipped"),
    [
        ("x,y\n1 °C,2.0 m/s\n3 °C,4.0 m/s\n", []),
        ("x;y\n1,0 °C;2\n3,0 °C;4\n", []),
        ("# x y\n1 2\n3 4\n", []),
        ("# x,y\n1,2\n3,4\n", []),
        ("#group,false\n#datatype,long\n#default,\nx,y\n1,2\n3,4\n", []),
        ("x,y\n1,2\n3,4\n,\nTotal,6\nAverage:,3\n", [(5, "bad_row"), (6, "bad_row")]),
    ],
)
def test_units_comments_and_totals_are_no_part_of_the_records(read, saved, skipped):
    table = read(saved)
    assert (table.records, table.skipped) == (RECORDS, skipped)


def test_a_few_names_that_begin_with_a_digit_have_no_unit(read):
    assert [record["net"] for record in read("net,x\n4G,1\n5G,2\n").records] == ["4G", "5G"]


def test_zeeks_escapes_are_undone_and_its_sets_are_not_numbers(read):
    head = "#separator \\x09\n#fields\tnote\tsizes\n#types\tstring\tvector[count]\n"
    notes = [r"\x2d", r"a\x09#caf\xc3\xa9", r"c:\\x41", r"\xff"]
    log = read(head + "".join(f"{note}\t100,200\n" for note in notes))
    assert [record["note"] for record in log.records] == ["-", "a\t#café", r"c:\x41", r"\xff"]
    assert log.records[0]["sizes"] == "100,200"


def test_a_gzip_file_is_all_of_its_members(read):
    members = gzip.compress(TABLE[:6].encode()) + gzip.compress(TABLE[6:].encode())
    assert read(members + bytes(9)).records == RECORDS
    for damaged in (members + b"more", members[:12] + b"\xff\xff" + members[14:]):
        with pytest.raises(InputError, match="gzip data is damaged"):
            read(damaged)


def test_parquets_bytes_and_times_of_day(read):
    frame = pl.DataFrame({"id": [b"pump", b"\xff\x00"], "clock": [time(3, 4, 5, 250_000), None]})
    assert read(parquet(frame)).records == [
        {"id": "pump", "clock": "03:04:05.250"},
        {"id": "0xff00", "clock": None},
    ]
