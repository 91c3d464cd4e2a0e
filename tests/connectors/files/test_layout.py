import pytest

from streamclust_connectors.errors import InputError

KDD_ROW = "0,tcp,http,SF," + ",".join(["1"] * 37)


@pytest.mark.parametrize(
    ("table", "names", "records"),
    [
        ("1,2\n3,4\n", ["1", "2"], 2),
        ("1,on\n3,off\n", ["1", "2"], 2),
        ("1.5\n2.5\n", ["1"], 2),
        ("value\n1,5\n2,5\n", ["value"], 2),
        ("1,5;2,5\n3,5;4,5\n", ["1", "2"], 2),
        ("2024-01-01 10:00,1\n2024-01-01 10:01,2\n", ["1", "2"], 2),
        ("colour,size\nred,big\nblue,small\n", ["colour", "size"], 2),
        ("red,big\nblue,small\nred,small\n", ["1", "2"], 3),
        ("x,X,x\n1,2,3\n", ["x", "X.1", "x.2"], 1),
        ('"two\nlines",y\n1,2\n', ["two\nlines", "y"], 1),
        ("*,^a\n1,2\n", ["*", "^a"], 1),
        ("id,x,\n1,5,7\n2,6,8\n", ["id", "x", "column 3"], 2),
        ("x,y\n", ["x", "y"], 0),
        ("x,y,z\n1,2,\n3,4,\n", ["x", "y", "z"], 2),
    ],
)
def test_columns_are_named_by_the_header_or_by_position(read, table, names, records):
    contents = read(table)
    assert (contents.source.fields, len(contents.records)) == (names, records)
    assert not contents.rejects


def test_a_first_row_that_may_be_a_header_needs_an_option(read):
    table = "id,2019,2020\n1,5,6\n2,7,8\n"
    with pytest.raises(InputError, match=r"line 1: 'id'.*--header or --no-header"):
        read(table)
    assert read(table, header=True).source.fields == ["id", "2019", "2020"]
    assert len(read(table, header=False).records) == 3


def test_a_title_is_not_the_header_of_a_table_that_has_none(read):
    contents = read("Pump 7,\n1,2\n3,4\n")
    assert (contents.source.fields, contents.lines) == (["1", "2"], [2, 3])
    assert contents.skipped == [(1, "bad_row")]


def test_a_separator_can_be_given(read):
    assert read("a:b\n1:2\n", separator=":").records == [{"a": 1, "b": 2}]


def test_unquoted_decimal_commas_in_a_comma_separated_table_are_refused(read):
    with pytest.raises(InputError, match="names 2 columns, but the rows have 4"):
        read("a,b\n1,5,2,5\n3,5,4,5\n")


@pytest.mark.parametrize("header", ['"x","y"', ",x,y"], ids=["R", "pandas"])
@pytest.mark.parametrize("end", ["\n", ",\n"])
def test_a_nameless_first_column_numbers_the_rows(read, header, end):
    contents = read(f"{header}{end}140,1.5,2{end}141,2.5,3{end}")
    assert contents.source.counters == ["column 1"]
    assert contents.records[0] == {"column 1": 140, "x": 1.5, "y": 2}


def test_a_column_that_counts_the_rows_is_found_without_a_header(read):
    assert read("".join(f"{n * n},{n}\n" for n in range(1, 40))).source.counters == ["2"]


@pytest.mark.parametrize(
    ("ending", "last"),
    [("", "dst_host_srv_rerror_rate"), (",normal.", "label"), (",normal,21", "difficulty")],
)
def test_kdd_gets_its_published_names(read, ending, last):
    fields = read(f"{KDD_ROW}{ending}\n" * 3).source.fields
    assert (fields[1], fields[-1]) == ("protocol_type", last)


def test_another_table_of_that_width_does_not(read):
    assert read(f"{KDD_ROW},normal.\n".replace("tcp", "5") * 3).source.fields[1] == "2"


def test_too_many_columns_are_refused(read):
    with pytest.raises(InputError, match="more than 1,024 fields"):
        read(",".join(["1"] * 1025))


def test_a_column_named_like_a_regular_expression_is_refused_by_name(read):
    with pytest.raises(InputError, match=r"rename the column '\^a\$'"):
        read("^a$,b\nred,2\nblue,3\n")
