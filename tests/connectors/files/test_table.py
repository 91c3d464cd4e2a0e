import pytest

from streamclust_connectors.errors import InputError
from streamclust_connectors.files import read_files, text

CLEAN = "temp,flow,state\n1234.5,2,on\n-0.25,3,off\n7.5,4,on\n"
RECORDS = [
    {"temp": 1234.5, "flow": 2, "state": "on"},
    {"temp": -0.25, "flow": 3, "state": "off"},
    {"temp": 7.5, "flow": 4, "state": "on"},
]
SEMICOLONS = CLEAN.replace(",", ";")

SAME_TABLE = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency and minus signs": CLEAN.replace("1234.5", "$1234.5").replace("-", "\u2212"),
    "brackets for minus": CLEAN.replace("-0.25", "(0.25)"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "percentages": CLEAN.replace("-0.25", "-25%"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "one trailing separator": CLEAN.replace("off", "off,"),
    "empty rows": CLEAN.replace("off\n", "off\n\n  \n,,\n") + ",,\n",
    "rows of separators": CLEAN + ",,\n",
    "title": "Pump 7, March\n\n" + CLEAN,
    "padded title": "Pump 7,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-03-01,10:00\nRows,3,\n\n" + CLEAN,
    "excel's separator line": "sep=;\n" + SEMICOLONS,
    "group names": "Readings,,Status\n" + CLEAN,
}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(read, form, zipped):
    contents = read(SAME_TABLE[form], zipped)
    assert (contents.records, contents.rejects) == (RECORDS, [])


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (b"1,2", "bad_row"),
        (b"1,2,on,4", "bad_row"),
        (b'1,2,"on', "bad_row"),
        (b'1,"2"x,on', "bad_row"),
        (b"temp,flow,state", "bad_row"),
        (b"degC,l/s,", "bad_row"),
        (b"1,2,caf\xe9", "not_utf8"),
        (b"1,2," + b"x" * 70_000, "too_large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_row_costs_only_itself_and_is_placed(read, row, reason):
    lines = CLEAN.encode().splitlines()
    contents = read(b"\n".join([*lines[:2], row, *lines[2:]]))
    assert contents.records == RECORDS
    assert contents.lines == [2, 4, 5]
    assert contents.skipped == [(3, reason)]


def test_a_short_row_does_not_hide_behind_a_long_one(read):
    contents = read(CLEAN + "1,2\n1,2,on,4\n")
    assert contents.skipped == [(5, "bad_row"), (6, "bad_row")]


def test_a_last_row_of_totals_is_skipped(read):
    contents = read("site,load\nnorth,1\nsouth,2\nTotal,3\n")
    assert (contents.lines, contents.skipped) == ([2, 3], [(4, "bad_row")])


@pytest.mark.parametrize("chunk_chars", [20, 33, 47, 1000])
def test_chunk_boundaries_change_nothing(read, monkeypatch, chunk_chars):
    monkeypatch.setattr(text, "CHUNK_BYTES", chunk_chars)
    contents = read("x,note\n1,a\n2,b\n3,c\n" + '4,"two\nlines, ""quoted"""\n\n5\n6,d\n' * 5)
    assert (
        contents.records[3:]
        == [
            {"x": 4, "note": 'two\nlines, "quoted"'},
            {"x": 6, "note": "d"},
        ]
        * 5
    )
    assert contents.lines[3:] == [line + 5 * n for n in range(5) for line in (5, 9)]
    assert contents.skipped == [(8 + 5 * n, "bad_row") for n in range(5)]


def test_markers_of_missing_values_are_null(read):
    contents = read("x,y\n1,1\nNA,2\n,3\n#DIV/0!,4\n?,5\n")
    assert [record["x"] for record in contents.records] == [1, None, None, None, None]


def test_a_number_that_could_be_read_two_ways_needs_an_option(read):
    table = "a;b\n1;2\n1,234;5\n"
    with pytest.raises(InputError, match=r"line 3: '1,234'.*--decimal"):
        read(table)
    assert read(table, decimal=",").records[1]["a"] == 1.234
    assert read(table, decimal=".").records[1]["a"] == 1234


def test_other_cells_settle_the_decimal_mark(read):
    assert read("a;b\n1,234;0,5\n1.234;2\n").records == [
        {"a": 1.234, "b": 0.5},
        {"a": 1234, "b": 2},
    ]


def test_addresses_stay_text_beside_decimal_commas(read):
    assert read("ip;x\n192.168.100.200;0,5\n").records == [{"ip": "192.168.100.200", "x": 0.5}]


def test_a_key_keeps_its_spelling(read):
    assert read("Dev,x\n007,1\n7,2\nNA,3\n", text_fields=["dev"]).records == [
        {"Dev": "007", "x": 1},
        {"Dev": "7", "x": 2},
        {"Dev": "NA", "x": 3},
    ]


def test_text_that_starts_like_compressed_data_is_still_text(read):
    assert read("a,b\nx^,1\ny,2\n").records == [{"a": "x^", "b": 1}, {"a": "y", "b": 2}]


def test_later_files_take_the_first_spelling_of_a_name(tmp_path):
    (tmp_path / "1.csv").write_text("Temp,flow\n1,2\n")
    (tmp_path / "2.csv").write_text("FLOW;temp\n4;3\n")
    first, second = read_files(sorted(tmp_path.iterdir()))
    assert first.frames[0].to_dicts() == [{"Temp": 1, "flow": 2}]
    assert second.frames[0].to_dicts() == [{"Temp": 3, "flow": 4}]


def test_quotes_that_chain_every_line_to_the_next_do_not_make_reading_quadratic(read):
    contents = read("x,y,z\n" + "1,2,a\n" * 200 + 'a","\n' * 100_000)
    assert (len(contents.records), len(contents.rejects)) == (200, 100_000)


@pytest.mark.parametrize("width", [2, 1_024])
def test_quoted_cells_keep_their_commas_and_doubled_quotes(read, width):
    header = ",".join(f"c{place}" for place in range(width))
    rows = ['"0,5",' * (width - 1) + last for last in ('"a ""b"", c"', '""')]
    contents = read("\n".join([header, *rows]))
    assert [list(record.values()) for record in contents.records] == [
        [0.5] * (width - 1) + [last] for last in ('a "b", c', None)
    ]
