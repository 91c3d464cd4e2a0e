import math
from collections import Counter
from dataclasses import replace

import numpy as np

from streamclust.pipeline.windows import Form, Windows
from streamclust.retrain import sample as sample_module
from streamclust.retrain.holdout import Holdout
from streamclust.retrain.labels import Labeller
from streamclust.retrain.ranges import LabelRange
from streamclust.retrain.sample import Sample
from streamclust.retrain.settings import RetrainSettings
from tests.retrain.streams import spells, windows_of


def sample_of(windows, size=100, step=200, now=math.inf, sample=None):
    sample = sample or Sample(size, Labeller(RetrainSettings()))
    for start in range(0, len(windows), step):
        sample.offered.append(windows[start : start + step].compacted())
        sample.settle(now)
    return sample


def counts(sample):
    return Counter(sample.labelling.classes.tolist())


def test_a_rare_class_keeps_all_its_windows_and_the_others_share_the_rest():
    sample = sample_of(spells(("rare", 0, 10), ("common", 0, 5000), ("also", 0, 300)))
    assert counts(sample) == {"rare": 10, "common": 45, "also": 45}


def test_recent_windows_are_favoured_but_an_old_incident_is_not_wiped_out():
    stream = spells(("fault", 0, 300), (None, 0, 5000), ("fault", 0, 300))
    sample = sample_of(stream)
    ages = (stream.last[-1] - sample.windows.last[sample.labelling.classes == "fault"]) / 4
    assert (ages < 30).sum() >= 15
    assert (ages > 5000).sum() >= 3


def test_offering_the_windows_again_changes_nothing():
    stream = spells(("a", 0, 900), ("b", 0, 20), (None, 0, 900))
    sample = sample_of(stream, step=len(stream))
    before = sample.windows.last.tolist()
    assert sample_of(stream, sample=sample).windows.last.tolist() == before


def test_a_late_label_moves_windows_out_of_the_background():
    labeller = Labeller(RetrainSettings(label="label"))
    sample = sample_of(spells((None, 0, 40)), sample=Sample(100, labeller))
    labeller.ranges.extend([LabelRange("a", 0, 43, "leak")])
    sample.settle(math.inf)
    assert counts(sample) == {"leak": 10, "background": 29}


def test_windows_outlast_the_delay_on_a_busy_stream():
    sample = Sample(100, Labeller(RetrainSettings(label="label")))
    for second in range(0, 600, 10):
        sample.offered.append(spells((None, 0, 200), start=second * 100, stamp=second))
        sample.settle(second)
    assert counts(sample)["background"] > 30


def test_endless_labels_and_wide_windows_stay_bounded(monkeypatch):
    ids = sample_of(spells(*((f"id{number}", 0, number % 12 + 1) for number in range(600))))
    assert len(ids.windows) <= 200
    assert len(ids.windows.labels) <= 16
    monkeypatch.setattr(sample_module, "MAX_BYTES", 20_000)
    assert sample_of(spells(("a", 0, 500), ("b", 0, 500))).windows.rows.nbytes <= 20_000


def test_the_sample_follows_a_change_of_window():
    sample = sample_of(spells(("a", 0, 20)))
    shorter = replace(spells(("b", 0, 20), stamp=1), form=Form(4, 4, False))
    assert counts(sample_of(shorter, sample=sample)) == {"b": 20}
    assert counts(sample_of(spells(("a", 0, 20)), sample=sample)) == {"b": 20}


def test_each_class_is_checked_on_its_later_windows_which_overlap_no_earlier_one():
    labels = ["ok"] * 100 + ["fault"] * 40 + ["ok"] * 100
    keys = [windows_of(labels, hop=1, key=key) for key in "ab"]
    keys[1].rows[:, 0] += 0.5  # their records take turns
    sample = sample_of(Windows.joined(keys), size=1000, step=1000)
    holdout = Holdout.of(sample.windows, sample.labelling)

    records = [
        {(key, number) for key, row in zip(part.key, part.column(0), strict=True) for number in row}
        for part in (holdout.windows[holdout.earlier], holdout.windows[holdout.later])
    ]
    assert records[0].isdisjoint(records[1])
    for name in ("ok", "fault"):
        earlier, later = (
            holdout.windows.last[part & (holdout.classes == name)]
            for part in (holdout.earlier, holdout.later)
        )
        assert earlier.max() < later.min()
    # Only the 7 windows before each key's first later one are lost.
    assert np.count_nonzero(~holdout.earlier & ~holdout.later) == 2 * 2 * 7


def test_a_class_waits_if_it_has_too_few_windows_or_they_all_overlap():
    few = sample_of(spells(("ok", 0, 30), ("new", 0, 7), ("enough", 0, 8)))
    holdout = Holdout.of(few.windows, few.labelling)
    assert (holdout.counts, holdout.waiting) == ({"ok": 30, "enough": 8}, {"new": 7})
    crowded = sample_of(windows_of(["brief"] * 17, hop=1))
    assert Holdout.of(crowded.windows, crowded.labelling).waiting == {"brief": 10}
