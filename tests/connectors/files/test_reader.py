import gzip
import lzma

import pytest

from streamclust_connectors.errors import InputError
from streamclust_connectors.files import read_files, text


def test_json_lines_are_placed_by_line(read):
    contents = read(
        b'\xef\xbb\xbf{"x":1}\r\n\r\n{"x":\n[{"x":2}]\n{"x":"\xff"}\n{"x":3}', zipped=True
    )
    assert (contents.records, contents.lines) == ([{"x": 1}, {"x": 2}, {"x": 3}], [1, 4, 6])
    assert contents.skipped == [(3, "not_json"), (5, "not_utf8")]


def test_json_lines_may_begin_with_a_broken_line(read):
    contents = read('1, "y": 2}\n{"x":1,"y":2}\n')
    assert (contents.lines, contents.skipped) == ([2], [(1, "not_json")])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        ("x,y\n1,2\n".encode("utf-16"), "UTF-16"),
        ("x,y\n1,2\n".encode("utf-16-le"), "not UTF-8"),
        ("°C,y\n1,2\n".encode("latin-1"), "not UTF-8"),
        (b"PK\x03\x04rest", "zip"),
        (b"PAR1\x15\x04", "Parquet"),
        (lzma.compress(b"x,y\n1,2\n"), "compressed"),
        (gzip.compress(b"x,y\n" + b"1,2\n" * 100)[:-9], "cut short"),
        (b'{\n  "x": 1\n}', "objects span many lines"),
        (b"#separator \\x09\n#fields\tts\n", "Zeek"),
        (b'// exported\n[\n {\n  "x": 1\n }\n]', "JSON below other text"),
        (b'{"x":{"0":1.5,"1":2.5},"y":{"0":1,"1":2}}', "orient="),
        (bytes(257) + b"ustar", "tar archive"),
        (b"t;rpm\n20;797\n60;2.304\n", "'2.304' may have .* --decimal"),
        (b"<!DOCTYPE html>\n<html>", "HTML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused_by_name(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_endless_line_is_refused(read):
    with pytest.raises(InputError, match="line 3: a line may be at most 16 MiB"):
        read(b"x\n1\n" + b"2" * (20 << 20), zipped=True)


def test_a_missing_file_is_noticed_before_any_is_read(tmp_path):
    (tmp_path / "here.csv").write_text("x\n1\n")
    with pytest.raises(FileNotFoundError):
        next(read_files([tmp_path / "here.csv", tmp_path / "gone.csv"]))


def test_a_file_comes_in_bounded_batches_with_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 10_000)
    path = tmp_path / "long.csv"
    path.write_text("x,y\n" + "1.5,2\n" * 10_000)
    progress = []
    sizes = [len(batch) for batch in read_files([path], on_progress=progress.append)]
    assert sum(sizes) == 10_000
    assert max(sizes) < 2_000
    assert sum(progress) == path.stat().st_size
