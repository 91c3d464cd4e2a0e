"""What is published with a model, from the real selector and stages."""

import math
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from streamclust.pipeline.classifier import Classifier
from streamclust.pipeline.windows import texts
from streamclust.retrain import sketches, stages
from streamclust.retrain.cards import Card
from streamclust.retrain.retrainer import Retrainer
from streamclust.retrain.settings import STAGES, RetrainSettings
from streamclust.retrain.steps import run_here
from streamclust.storage import pack
from tests.retrain.streams import NearestMean, spells, use_nearest_mean


@pytest.mark.parametrize("stage", STAGES)
def test_a_card_shows_its_trial_its_channels_and_its_classes_whichever_stage_won(stage):
    windows = spells(("ok", 0, 20), ("leak", 5, 12))
    x = windows.rows[:, -1]
    more = [np.random.default_rng(9).normal(size=len(x)), 2 * x, np.full(len(x), np.nan)]
    rows = np.column_stack([windows.rows, *more])
    retrainer = Retrainer(RetrainSettings(stages=stage))
    retrainer.sample.offered.append(
        replace(windows, rows=rows, channels=["x", "noise", "twice", "silent"])
    )
    retrainer.sample.settle(math.inf)
    card = retrainer.hold_round("drift", None, run_here, math.inf).winner.card

    assert msgspec.json.decode(msgspec.json.encode(card), type=Card) == card
    assert (card.cause, card.scores, card.channels) == ("drift", {stage: 1}, ["x"])
    assert card.confusion == {"leak": {"leak": 3}, "ok": {"ok": 5}}
    assert card.reasons["x"].startswith("kept: ")
    assert card.reasons["twice"] == "dropped: it repeats x"
    assert card.reasons["noise"].startswith("dropped: shuffled")
    assert "no readings" in card.reasons["silent"]
    drawn = [(s.label, s.series) for s in card.shapelets]
    drawn += [(e.label, e.series["x"]) for e in card.exemplars]
    assert {(label, round(np.mean(values))) for label, values in drawn} == {("ok", 0), ("leak", 5)}
    assert {s.label for s in card.shapelets} == {e.label for e in card.exemplars} == {"ok", "leak"}
    assert all(0 <= s.first < s.last < len(s.series) for s in card.shapelets)


def test_sketches_stay_small_however_many_the_classes_channels_and_steps(monkeypatch):
    use_nearest_mean(monkeypatch)
    monkeypatch.setattr(sketches, "MAX_POINTS", 10)
    levels = np.repeat(np.arange(14), 3)
    cases = np.random.default_rng(0).normal(levels[:, None, None], 0.05, (len(levels), 7, 25))
    classes = texts(levels.astype(str).tolist())
    model = Classifier(NearestMean().fit(cases, classes), list("abcdefg"), np.zeros(7))
    shapelets, exemplars = sketches.sketch(pack(model.snapshot()), cases, classes)

    assert len({s.label for s in shapelets}) == len(shapelets) == 12
    assert len({e.label for e in exemplars}) == len(exemplars) == 12
    assert all(0 <= s.first <= s.last < len(s.series) == 10 for s in shapelets)
    for exemplar in exemplars:
        assert list(exemplar.series) == list("abcdef")
        assert exemplar.series["f"] == pytest.approx([int(exemplar.label)] * 10, abs=0.2)


def test_the_shapelet_stage_takes_classes_as_equally_likely():
    assert stages.estimator_for("shapelets", 1).prior == "uniform"
