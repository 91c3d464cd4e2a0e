import json
import math
from dataclasses import replace

import numpy as np
import pytest

from streamclust.pipeline.windows import Form, texts
from streamclust.retrain.labels import Labeller, Source
from streamclust.retrain.ranges import LabelRange, decode_ranges
from streamclust.retrain.sample import Sample
from streamclust.retrain.settings import RetrainSettings
from tests.retrain.streams import windows_of


def labelled(windows, ranges=(), names=None, now=math.inf, **settings):
    labeller = Labeller(RetrainSettings(**settings))
    labeller.ranges.extend(LabelRange(*given) for given in ranges)
    labeller.names = names or {}
    classes, sources = labeller.label(windows, now)
    return [(name, Source(source).name) for name, source in zip(classes, sources, strict=True)]


def test_the_topic_comes_before_the_field_and_the_field_before_a_name():
    windows = windows_of(["field"] * 16 + [None] * 16, hop=8, CLUSTER=[1] * 24 + [2] * 8)
    assert labelled(windows, [("a", 0, 7, "topic")], {(None, 1): "name"}) == [
        ("topic", "TOPIC"),
        ("field", "FIELD"),
        ("name", "NAME"),
        ("background", "BACKGROUND"),
    ]


def test_a_window_that_straddles_two_labels_or_an_incidents_edge_has_none():
    classes = labelled(windows_of(["x"] * 8 + ["y"] * 8 + [None] * 8))
    assert [name for name, _ in classes] == ["x", "", "y", "", "background"]
    assert classes[1] == classes[3] == ("", "STRADDLING")


def test_only_windows_that_stay_unlabelled_and_were_not_novel_form_the_background():
    windows = windows_of(["fault"] * 8 + [None] * 16, hop=8, stamp=1000, NOVEL=[1] * 9 + [0] * 15)
    assert labelled(windows, now=1299) == [("fault", "FIELD"), ("", "NOVEL"), ("", "PENDING")]
    assert labelled(windows, now=1300, background="fine")[2] == ("fine", "BACKGROUND")
    assert labelled(windows, label_delay=math.inf)[2] == ("", "PENDING")


def settled(sample, windows=None):
    sample.offered += [windows] if windows else []
    sample.settle(math.inf)
    return [Source(source).name for source in sample.labelling.sources]


def test_a_fault_that_comes_back_unlabelled_and_no_longer_novel_is_not_background():
    clusters, novel = np.repeat([1, 2, 1, 2, 1], 8), np.repeat([0, 1, 0, 0, 0], 8)
    clusters[-1] = 2  # one stray record does not make a window a fault's
    labeller = Labeller(RetrainSettings(label="label"))
    sample = Sample(50, labeller)
    labeller.ranges.extend([LabelRange("a", 8, 15, "leak")])
    sources = settled(sample, windows_of([None] * 40, hop=8, CLUSTER=clusters, NOVEL=novel))
    assert sources == ["BACKGROUND", "TOPIC", "BACKGROUND", "RECURRING", "BACKGROUND"]

    labeller.ranges.extend([LabelRange("a", 8, 15, None)])
    assert settled(sample) == ["BACKGROUND", "NOVEL", "BACKGROUND", "BACKGROUND", "BACKGROUND"]


@pytest.mark.parametrize(
    ("clusters", "label", "model_per_key"),
    [([2, 2, 2], "leak", False), ([1, 2, 2], "background", False), ([1, 2, 2], "leak", True)],
    ids=["healthy before", "labelled as healthy", "another key's"],
)
def test_only_a_cluster_that_an_incident_began_is_kept_from_the_background(
    clusters, label, model_per_key
):
    labels, novel = [None] * 8 + [label] * 8 + [None] * 8, np.repeat([0, 1, 0], 8)
    windows = windows_of(labels, hop=8, CLUSTER=np.repeat(clusters, 8), NOVEL=novel)
    windows = replace(windows, form=Form(8, 8, model_per_key), key=texts(["a", "a", "b"]))
    assert settled(Sample(50, Labeller(RetrainSettings())), windows)[2] == "BACKGROUND"


def test_ranges_join_up_later_ones_hold_and_other_keys_are_passed_over():
    ranges = [("a", 0, 3, "x"), (None, 4, 31, "x"), ("b", 0, 99, "z"), ("a", 8, 15, "y")]
    ranges += [("a", 16, 23, None), ("a", 30.5, 40, "y")]
    classes = labelled(windows_of([None] * 32, hop=8), ranges)
    assert [name for name, _ in classes] == ["x", "y", "background", ""]


def test_a_name_needs_a_clear_majority_of_the_window():
    clusters = [1, 1, 1, 2, 2, 7, 8, 3] + [1] * 5 + [3] * 3 + [1] * 4 + [7] * 4 + [7] * 7 + [1]
    names = {(None, 1): "idle", (None, 2): "idle", (None, 3): "load", ("a", 7): "not its own"}
    classes = labelled(windows_of([None] * 32, hop=8, CLUSTER=clusters), names=names)
    assert [name for name, _ in classes] == ["idle", "", "", "background"]


def test_with_a_model_for_each_key_a_name_belongs_to_its_key():
    names = {("a", 1): "idle", (None, 1): "shared"}
    for key, expected in (("a", "idle"), ("b", "background")):
        windows = replace(windows_of([None] * 8, key=key, CLUSTER=1), form=Form(8, 4, True))
        assert labelled(windows, names=names)[0][0] == expected


def test_a_label_message_takes_dates_and_numbers():
    message = {"key": 7, "start": "2030-03-17T17:46:40Z", "end": 1900000060000, "label": 3}
    assert LabelRange.decode(json.dumps(message).encode()) == ("7", 1.9e9, 1.9e9 + 60, "3")


def test_messages_mean_together_what_each_does_alone():
    starts = [5, "2030-03-17", "2030-03-17t17:46:40z", "2030-03-17 17:46 GMT ", "17 Mar 2030", "x"]
    messages = [json.dumps({"start": s, "end": 2e9, "label": "x"}).encode() for s in starts]
    messages.insert(1, b"{")
    together = decode_ranges(messages)
    assert together == [decode_ranges([message])[0] for message in messages]
    assert [place for place, each in enumerate(together) if isinstance(each, str)] == [1, 6]
    assert decode_ranges([]) == []


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (b"", "truncated"),
        (b'{"start": 1, "end": 2, "label": "\xff"}', "(?i)utf-8"),
        (b'{"start": 1, "end": 2}', "label"),
        (b'{"start": 1, "end": 2, "label": "x", "device": "a"}', "device"),
        (b'{"start": "noon", "end": 2, "label": "x"}', "must be numbers"),
        (b'{"start": 3, "end": 2, "label": "x"}', "before its start"),
        (b" " * 5000, "longer than"),
    ],
    ids=range(7),
)
def test_a_bad_label_message_names_its_fault(message, cause):
    with pytest.raises(ValueError, match=cause):
        LabelRange.decode(message)
