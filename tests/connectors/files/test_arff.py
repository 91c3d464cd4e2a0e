import pytest

from streamclust_connectors.errors import InputError
from streamclust_connectors.files import read_files, table

HEAD = """% Weather
@RELATION weather

@attribute 'wind speed' REAL
@Attribute outlook {sunny, 'light rain', NA}
@attribute seen date "yyyy"
@attribute play{yes,no}
@DATA
"""


def test_quotes_comments_and_missing_values(read):
    contents = read(HEAD + "1.5, 'light, \\'rain', 2024, yes % wet\n% dry\n\n?,NA,2025,\"no\",\n")
    assert contents.records == [
        {"wind speed": 1.5, "outlook": "light, 'rain", "seen": 2024, "play": "yes"},
        {"wind speed": None, "outlook": "NA", "seen": 2025, "play": "no"},
    ]
    assert (contents.lines, contents.rejects) == ([9, 12], [])
    assert contents.source.times == ["seen"]


@pytest.mark.parametrize(
    ("attributes", "label"),
    [
        (["x numeric", "play {yes,no}"], "play"),
        (["Class {a,b}", "x numeric", "colour {red,blue}"], "Class"),
        (["x numeric", "y numeric"], None),
    ],
)
def test_the_class_is_named_so_or_is_the_last_nominal_attribute(read, attributes, label):
    declarations = "".join(f"@attribute {attribute}\n" for attribute in attributes)
    assert read(f"@relation r\n{declarations}@data\n").source.label == label


@pytest.mark.parametrize(
    "row",
    [
        "fast,sunny,2024,yes",
        "1,'sunny,2024,yes",
        "1,sunny",
        "1 a 2 'b",
        "{0}",
        "{4 1}",
        "{-1 no}",
        "{0 1",
    ],
)
def test_a_row_that_breaks_the_declarations_is_skipped(read, row):
    contents = read(f"{HEAD}1,sunny,2024,yes\n{row}\n2,sunny,2024,no\n")
    assert (contents.lines, contents.skipped) == ([9, 11], [(10, "bad_row")])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@relation r\n@attribute bag relational\n@data\n", "line 2: expected"),
        ("@relation r\n@attribute x real\n@attribute x real\n@data\n", "line 3.*twice"),
        ("@relation r\n@attribute x real\n", "no @data"),
    ],
)
def test_wrong_declarations_are_placed(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_what_a_sparse_row_leaves_out_is_zero_or_the_first_value(read):
    contents = read(HEAD + "{0 1.5, 1 'light rain', 2 2024, 3 no}\n{ }, {3}\n{0 ?} % none\n")
    assert [list(record.values()) for record in contents.records] == [
        [1.5, "light rain", 2024, "no"],
        [0, "sunny", None, "yes"],
        [None, "sunny", None, "yes"],
    ]


def test_sparse_rows_come_in_bounded_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_CELLS_AT_ONCE", 40)
    (path := tmp_path / "sparse.arff").write_text(HEAD + "{}\n" * 100)
    sizes = [len(batch) for batch in read_files([path])]
    assert (sum(sizes), max(sizes)) == (100, 11)


@pytest.mark.parametrize(
    "row", ["1,'a\\tb',2,no, {0.5}", "1\t'a\\tb'\t2\tno", "1 'a\\tb', 2 no {2} % heavy"]
)
def test_tabs_spaces_escapes_and_weights(read, row):
    assert [list(r.values()) for r in read(f"{HEAD}{row}\n").records] == [[1, "a\tb", 2, "no"]]


def test_a_nominal_attribute_of_many_values_is_a_category(read):
    head = "@relation r\n@attribute day {1,2,3}\n@attribute on {0,1}\n@attribute x real\n@data\n"
    assert read(head).source.categories == ["day"]
