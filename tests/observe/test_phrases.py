import math

import pytest

from streamclust.observe import phrases
from streamclust.observe.page.places import time_text


@pytest.mark.parametrize(
    ("time", "shown"),
    [
        (1_936_773_000, "2031-05-17 08:30:00 UTC"),
        (1_936_773_000_123, "2031-05-17 08:30:00 UTC"),
        (920_000_000, "1999-02-26 03:33:20 UTC"),
        (86_400.5, "86,400.5"),
        (203105170830, "203,105,170,830"),
        ("17 May", "17 May"),
    ],
)
def test_only_a_likely_count_since_1970_becomes_a_date(time, shown):
    assert time_text({"time": time}) == shown


def test_a_time_without_end_is_still_shown():
    assert phrases.moment(math.inf) == "inf"
