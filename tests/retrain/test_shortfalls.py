import math

import numpy as np
import pytest

from streamclust.pipeline.sliding import TIME
from streamclust.retrain.ranges import LabelRange
from streamclust.retrain.retrainer import Retrainer
from streamclust.retrain.settings import RetrainSettings
from tests.retrain.streams import windows_of


def shortfalls(*ranges, is_timed=True):
    retrainer, windows = Retrainer(RetrainSettings()), windows_of([None] * 200)
    if not is_timed:
        windows.rows[:, TIME] = np.nan
    retrainer.labeller.ranges.extend(LabelRange(*given) for given in ranges)
    retrainer.sample.offered.append(windows)
    retrainer.sample.settle(math.inf)
    return retrainer.shortfalls


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (("A", 0, 99), "no window in the sample has the key 'A'; they have 'a'"),
        (("a", 500, 599), "it covers 500 to 599, and the windows run from 0 to 199"),
        ((None, 10, 15), "no whole window of 8 records lies within 10 to 15"),
        (("a", 0, 15), "it has 3 of the 8 windows that it needs"),
    ],
)
def test_a_label_that_cannot_be_learnt_is_told_why(given, reason):
    assert shortfalls((*given, "leak")) == {"leak": reason}


def test_a_range_of_time_needs_records_with_times():
    assert "--time" in shortfalls(("a", 0, 99, "leak"), is_timed=False)["leak"]


def test_nothing_is_said_of_a_label_that_is_used_taken_back_or_corrected():
    assert shortfalls() == shortfalls(("a", 0, 99, "leak")) == {}
    assert shortfalls(("a", 0, 99, "leak"), (None, 0, 199, None)) == {}
    assert shortfalls(("A", 0, 99, "leak"), ("a", 0, 99, "leak")) == {}
