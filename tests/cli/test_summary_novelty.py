import re

import pytest

from benchmarks.rig.traffic import readings
from streamclust.cli import summary_novelty
from streamclust.observe.page.places import short_names
from streamclust.replay.highlights import LISTED, Highlights
from tests.observe.page.pages import Stream


def summary(records, batch_size):
    stream, highlights = Stream(), Highlights({})
    for start in range(0, len(records), batch_size):
        highlights.add(stream.process(records[start : start + batch_size]))
    still_open = stream.pipeline.incidents.open()
    sections = summary_novelty.sections(highlights, still_open, lambda start, text: [start + text])
    return [list(section) for section in sections]


def test_it_says_when_and_why_however_the_stream_is_cut():
    records = [
        record | {"time": f"2031-05-17 08:{n // 60:02}:{n % 60:02}"}
        for n, record in enumerate(readings(3000))
    ]
    for record in records[2940:]:
        record["x1"] = 500
    for number, field in enumerate(["x0", "x2", "x3"]):
        records[2000 + 300 * number][field] = 9999
    incidents, strangest = summary(records, 3000)

    assert incidents[0] == "Incidents"
    assert re.search(r"2031-05-17 08:49:00 +60 novel, open", incidents[1])
    assert "x1 is 500, usually" in incidents[2]
    assert sum("novelty" in line for line in strangest) <= LISTED
    assert sum("is 9,999" in line for line in strangest) == 3
    assert sum("x1 is 500" in line for line in strangest) == 1
    cut = summary(records, 700)
    assert [re.sub(r" +message \d+ +", "", line) for line in cut[1]] == [
        re.sub(r" +message \d+ +", "", line) for line in strangest
    ]


def test_nothing_is_said_of_a_stream_with_nothing_novel():
    assert summary(readings(200), 200) == [[], []]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["logs/a.csv"], []),
        (["logs/a.csv", "logs/b.csv"], ["a.csv", "b.csv"]),
        (["/skab/valve1/0.csv", "/skab/valve2/0.csv"], ["valve1/0.csv", "valve2/0.csv"]),
        (["a.csv", "old/a.csv"], ["a.csv", "old/a.csv"]),
    ],
)
def test_files_of_one_name_are_told_apart(files, names):
    assert list(short_names(files).values()) == names
