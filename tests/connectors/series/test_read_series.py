import gzip

import numpy as np
import pytest

from benchmarks.series import archive as reference
from streamclust_connectors.errors import InputError
from streamclust_connectors.files import TableOptions
from streamclust_connectors.series import read_series

FLAT = "@relation r\n@attribute a numeric\n@attribute b real\n@attribute c numeric\n"
FLAT += "@attribute target {1,2}\n@data\n"
RELATIONAL = "@relation r\n@attribute x relational\n@attribute a numeric\n@attribute b numeric\n"
RELATIONAL += "@end x\n@attribute class {'at, rest',busy}\n@data\n"
TS = "# about\n@problemName p\n@classLabel true 1 2\n@data\n"


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "cases"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        series = read_series(path, **options)
        return [case.tolist() for case in series.cases], series.labels

    return run


@pytest.mark.parametrize(
    "content",
    [
        "1\t0.5\t-2\t3\n2\t4\t5.25\tNaN\n",
        "  1.0000000e+00  5.0e-01 -2.0e+00  3.0e+00\n  2.0000000e+00  4.0e+00  5.25e+00\n",
        "\ufeff1,0.5,-2,3\r\n\r\n2,4,5.25,\r\n",
        "1;0,5;-2;3\n2;4;5,25;\n",
        "1\t0,5\t-2\t3\n2\t4\t5,25\n",
        "Pump trials\n\nkind,t1,t2,t3\n1,0.5,-2,3\n2,4,5.25,?\n",
        ",0,1,2,label\n0,0.5,-2,3,1\n1,4,5.25,,2\n",
        "1,0.5,(2),3\n2,4,5.25\n",
        "0,1,2,3\n1,0.5,-2,3\n2,4,5.25,\n",
        "7 1 1 0.5\n7 2 1 -2\n7 3 1 3\n8 1 2 4\n8 2 2 5.25\n",
        "7,0.0,1,0.5\n8,0.0,2,4\n7,1.0,1,-2\n8,1.0,2,5.25\n7,2.0,1,3\n",
        "x,Label,Time,Case ID\n0.5,1,0.1,a\n-2,1,0.2,a\n3,1,0.3,a\n4,2,5,b\n5.25,2,6,b\n",
        "id,label,t0,t1,t2\n17,1,0.5,-2,3\n18,2,4,5.25,\n",
        "id,kind,t0,t1,t2\n17,1,0.5,-2,3\n18,2,4,5.25,\n",
        FLAT + "0.5, -2, 3, '1' % first\n% none\n4,5.25,?,2\n",
        TS + "0.5,-2,3:1\n4,5.25:2.0\n",
        gzip.compress((TS + "0.5,-2,3:1\n4,5.25,?:2").encode()),
    ],
)
def test_each_way_of_writing_two_series_reads_the_same(read, content):
    assert read(content) == ([[[0.5, -2, 3]], [[4, 5.25]]], ["1", "2"])


def test_channels_and_text_labels(read):
    cases = [[[1, 2], [3, 4]], [[5], [6]]]
    rows = "'1,2\\n3,4','at, rest'\n\"5,?\\n6,?\",busy\n"
    assert read(RELATIONAL + rows) == (cases, ["at, rest", "busy"])
    assert read(TS + "1,2:3,4:1\n5:6:2\n") == (cases, ["1", "2"])
    assert read("007,1,5\nat rest,2,6\n")[1] == ["007", "at rest"]
    assert read(b"caf\xe9,1,2\n", table=TableOptions(encoding="cp1252"))[1] == ["café"]
    assert read("0,1,2,3\n", table=TableOptions(header=False)) == ([[[1, 2, 3]]], ["0"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b,c\n", "no row holds a label followed by numbers"),
        ("1,NaN,NaN\n2,4,5.5\n", "line 1: the case has no values"),
        ("1,2,3,4.5\n2,4,,6\n", "line 2: step 2 of channel 1 is missing"),
        ("1,2,3,4.5\n2,4,inf,6\n", "line 2: step 2 of channel 1 is infinite"),
        ("1,2,3,4.5\n2,4,oops,6\n", "line 2: value 2, 'oops', is not a number"),
        ("1,2,3,4.5\n,4,5,6\n", "line 2: the case has no label"),
        ("1,2,3,4.5\n2,NaN\n", "line 2: the case has no values"),
        ("1;1,234\n2;2,345\n", "line 1: '1,234' may have a decimal comma"),
        (b"caf\xe9,1,2\n", "line 1: the label is not UTF-8"),
        ("7,0,1,5\n7,1,2,6\n", "line 2: its label differs from that of line 1"),
        ("7,0,1,5\n7,1,1,6\n7,2,1,6\n7,4,1,6\n", "line 4: step 4 follows step 2"),
        ("case,t,label,x\n7,2,1,5\n7,1,1,6\n", "line 3: step 1 follows step 2"),
        (TS, "holds no cases"),
        (TS + "1,2:3,4:1\n1,2:2\n", "line 6: the case has 1 channels, but the first has 2"),
        (TS + "1,2:3:1\n", "line 5: the case's channels differ in length"),
        (TS + "1,2:3,4\n", "line 5: the label '3,4' is not among"),
        ("@equalLength true\n" + TS + "1,2:1\n1:2\n", "line 7: its length differs"),
        ("@timeStamps true\n" + TS, "time stamps"),
        ("@targetLabel true\n@data\n1,2:0.3\n", "no classes"),
        (FLAT + "1,2,1\n", "line 7: it has 3 values for 4 attributes"),
        (FLAT + "{0 1}\n", "sparse"),
        ("@attribute id string\n" + FLAT, "besides the class"),
        ("@relation r\n", "no @data"),
        (gzip.compress(b"1,2,3\n" * 99)[:-9], "damaged or cut short"),
    ],
)
def test_a_fault_is_named_with_its_place(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_npy_finds_its_labels_and_asks_about_doubtful_axes(tmp_path):
    values = np.arange(24.0).reshape(2, 4, 3)
    values[1, 3] = np.nan
    with gzip.open(path := tmp_path / "X_train.npy.gz", "wb") as file:
        np.save(file, values)
    with pytest.raises(InputError, match="--channels-last"):
        read_series(path)
    with pytest.raises(InputError, match="--labels"):
        read_series(path, channels_last=True)
    np.save(tmp_path / "y_train.npy", [[1.0], [0.0]])
    series = read_series(path, channels_last=True)
    assert series.labels == ["1", "0"]
    np.testing.assert_array_equal(series.cases[1], values[1, :3].T)
    (names := tmp_path / "names.txt").write_text("idle\nfault\n")
    assert read_series(path, labels=names, channels_last=True).labels == ["idle", "fault"]
    names.write_text("idle\n")
    with pytest.raises(InputError, match=r"2 cases, but .* 1 labels"):
        read_series(path, labels=names, channels_last=True)


def test_npy_that_is_pickled_or_cut_short_is_refused(tmp_path):
    np.save(path := tmp_path / "X.npy", np.array([[1.0], [1.0, 2.0]], object))
    with pytest.raises(InputError, match="pickled objects"):
        read_series(path)
    np.save(path, np.ones((3, 9)))
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match="cut short"):
        read_series(path)


@pytest.mark.parametrize(
    "name",
    [*reference.IMBALANCED, *reference.BALANCED, *reference.TRAINING_ONLY, *reference.MULTIVARIATE],
)
def test_each_real_set_reads_as_numpy_reads_it(archive, name):
    [path] = (archive / name).glob("X_train*" if name == "NATOPS" else "*_TRAIN*")
    series = read_series(path, channels_last=True)
    cases, labels = reference.split(name, "TRAIN")
    np.testing.assert_array_equal(np.hstack(series.cases), np.hstack(list(cases)))
    assert series.labels == [str(label).removesuffix(".0") for label in labels]
