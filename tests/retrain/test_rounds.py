import math
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from streamclust.pipeline.classifier import Classifier
from streamclust.pipeline.windows import texts
from streamclust.retrain import stages
from streamclust.retrain.cards import FROM_FILE, Model
from streamclust.retrain.ranges import LabelRange
from streamclust.retrain.reports import Outcome
from streamclust.retrain.retrainer import Retrainer
from streamclust.retrain.settings import RetrainSettings
from streamclust.retrain.steps import run_here
from streamclust.storage import unpack
from tests.retrain.streams import NearestMean, spells, use_nearest_mean

TWO = ("ok", 0, 40), ("leak", 5, 12)


class Loop(Retrainer):
    def __init__(self, *parts, **settings):
        super().__init__(RetrainSettings(**settings))
        self.model, self.records, self.now = None, 0, math.inf
        if parts:
            self.see(*parts)

    def see(self, *parts, called=None, **options):
        windows = spells(*parts, start=self.records, **options)
        if called:
            named, model = [called] * len(windows), np.full(len(windows), self.model.card.version)
            windows = replace(windows, named=texts(named), model=model)
        self.records += len(windows.rows)
        self.sample.offered.append(windows)
        self.sample.settle(self.now)
        return self

    def round(self):
        ended = self.hold_round("request", self.model, run_here, self.now)
        if ended.winner:
            self.model = ended.winner
            self.alter_card(version=1)
        return ended

    def due(self, is_scheduled=False):
        return self.cause(self.model and self.model.card, is_scheduled, self.now)

    def alter_card(self, **changes):
        card = msgspec.structs.replace(self.model.card, **changes)
        self.model = self.model._replace(card=card)


def outcomes(ended):
    return {stage.stage: stage.outcome for stage in ended.stages}


@pytest.fixture(autouse=True)
def quick_stages(monkeypatch):
    use_nearest_mean(monkeypatch)


def test_the_best_stage_is_refitted_on_the_whole_sample(monkeypatch):
    blind = {"shapelets": "leak", "dtw-ap": None, "imhive-cote": "ok"}
    monkeypatch.setattr(stages, "estimator_for", lambda stage, _: NearestMean(blind[stage]))
    ended = Loop(*TWO, ("rare", 9, 3)).round()

    assert [(stage.stage, stage.outcome, stage.score) for stage in ended.stages] == [
        ("channels", "done", None),
        ("shapelets", "lost", 0.5),
        ("dtw-ap", "won", 1.0),
        ("imhive-cote", "lost", 0.5),
        ("sketches", "done", None),
    ]
    card, content = ended.winner
    assert (card.stage, card.classes, card.sources) == (
        "dtw-ap",
        {"leak": 12, "ok": 40},
        {"field": 52},
    )
    assert len(Classifier.restore(unpack(content), 1).estimator.means_) == 52
    assert str(ended) == "promoted, as dtw-ap won; too few windows of 'rare' (3)"


def test_a_single_incident_of_a_new_fault_is_learnt_checked_and_promoted():
    loop = Loop(*TWO)
    loop.round()
    assert loop.see(("burst", 9, 7)).due() is None
    assert loop.see(("burst", 9, 1)).due() == "new labels"
    card = loop.round().winner.card
    assert (card.score, card.rival_score) == (1, pytest.approx(2 / 3))
    assert loop.round().outcome == Outcome.KEPT


def test_a_first_model_must_beat_chance(monkeypatch):
    monkeypatch.setattr(stages, "estimator_for", lambda *_: NearestMean("leak"))
    assert Loop(*TWO).round().outcome == Outcome.KEPT


@pytest.mark.parametrize(("level", "outcome"), [(5, Outcome.PROMOTED), (0.03, Outcome.KEPT)])
def test_a_model_of_clusters_ids_is_published_only_if_it_is_well_above_chance(level, outcome):
    ended = Loop().see((None, 0, 100), CLUSTER=1).see((None, level, 100), CLUSTER=2).round()
    assert (ended.outcome, ended.stages[1].score > 0.51) == (outcome, True)


def test_a_better_score_does_not_buy_the_loss_of_a_rare_class(monkeypatch):
    loop = Loop(*TWO)
    loop.round()
    monkeypatch.setattr(stages, "estimator_for", lambda *_: NearestMean("leak"))
    ended = loop.see(("new", 10, 20), ("newer", 15, 20)).round()

    rival, *_, challenger = ended.stages
    assert (rival.score, challenger.score) == (0.5, 0.75)
    assert (ended.outcome, challenger.outcome) == (Outcome.KEPT, "gave_up_a_class")
    assert challenger.detail == "its recall of 'leak' is 0.00, against 1.00"


def test_the_model_in_service_gets_no_credit_for_windows_that_it_has_by_heart():
    loop = Loop(("ok", 0, 40), ("leak", 5, 12), ("odd", 9, 7), ("odd", -9, 2))
    first = loop.round().winner.card
    assert first.recalls["odd"] == 0
    assert loop.round().stages[0].score == first.score
    assert loop.see(("odd", -9, 12)).round().stages[0].score == 1


def test_a_model_that_was_published_by_hand_keeps_the_classes_that_cannot_be_learnt():
    loop = Loop(*TWO)
    loop.round()
    loop.alter_card(stage=FROM_FILE, classes={"ok": 0, "leak": 0, "fire": 0})
    ended = loop.see(("new", 9, 20)).round()
    assert (ended.outcome, "'fire'" in ended.reason) == (Outcome.WAITING, True)


def test_a_class_whose_labels_were_taken_back_does_not_block_a_successor():
    loop = Loop(*TWO)
    loop.round()
    loop.labeller.ranges.extend([LabelRange(None, 164, 999, "drip")])
    loop.sample.settle(math.inf)
    assert loop.round().winner.card.classes == {"drip": 12, "ok": 40}


def test_a_rival_that_cannot_be_loaded_is_replaced():
    loop = Loop(*TWO)
    loop.round()
    loop.model = Model(loop.model.card, b"damaged")
    assert loop.round().outcome == Outcome.PROMOTED


def test_a_slow_stage_is_tried_with_less_effort_or_else_passed_over(monkeypatch):
    made = []

    def make(stage, effort):
        made.append((stage, effort))
        return NearestMean()

    costs = {"shapelets": 400, "dtw-ap": 50, "imhive-cote": 1e6}
    monkeypatch.setattr(stages, "estimator_for", make)
    monkeypatch.setattr(stages, "_time", lambda *_: costs[made[-1][0]] * made[-1][1])
    ended = Loop(*TWO, predict_budget=40).round()

    assert list(outcomes(ended).values()) == ["done", "won", "lost", "too_slow", "done"]
    assert ended.winner.card.microseconds == pytest.approx(28)
    assert ended.stages[3].detail.startswith("it takes 20,000 µs a window")


def test_one_stage_that_crashes_does_not_stop_the_others(monkeypatch):
    monkeypatch.setattr(stages, "estimator_for", lambda s, _: NearestMean() if s == "dtw-ap" else 1)
    ended = Loop(*TWO).round()
    assert list(outcomes(ended).values()) == ["done", "crashed", "won", "crashed", "done"]
    assert Loop(*TWO, stages="shapelets").round().outcome == Outcome.FAILED


def test_a_model_is_published_even_if_it_cannot_be_sketched(monkeypatch):
    monkeypatch.setattr(stages, "sketch", lambda *_: 1 / 0)
    ended = Loop(*TWO).round()
    assert (outcomes(ended)["sketches"], ended.winner.card.shapelets) == ("crashed", [])


def test_a_budget_that_no_stage_meets_is_given_as_the_reason(monkeypatch):
    monkeypatch.setattr(stages, "_time", lambda *_: 50.0)
    ended = Loop(*TWO, predict_budget=40).round()
    assert (ended.outcome, "no stage is within a predict_budget" in ended.reason) == ("kept", True)


def test_a_channel_that_has_ceased_is_not_learnt():
    windows = spells(*TWO)
    counter = np.where(np.arange(len(windows.rows)) < 100, windows.rows[:, 0], np.nan)
    rows = np.column_stack([windows.rows, counter])
    loop = Loop(*TWO)
    loop.sample.windows = replace(windows, rows=rows, channels=["x", "counter"])
    loop.sample.settle(math.inf)
    assert loop.round().winner.card.channels == ["x"]


def test_too_little_data_is_a_reason_to_wait():
    ended = Loop(("ok", 0, 40), ("leak", 5, 4)).round()
    assert (ended.outcome, ended.waiting, ended.stages) == (Outcome.WAITING, {"leak": 4}, [])


def test_no_model_of_faults_alone_is_made_while_healthy_windows_wait_out_the_delay():
    loop = Loop(("leak", 5, 12), ("burst", 9, 12))
    loop.now = 10
    assert "label_delay" in loop.see((None, 0, 30), stamp=5).round().reason
    assert loop.due() is None
    loop.now = 305
    loop.sample.settle(loop.now)
    assert loop.due() == "label delay"
    assert loop.round().winner.card.classes == {"background": 30, "burst": 12, "leak": 12}


def test_rounds_come_on_schedule_only_if_there_is_news():
    loop = Loop(*TWO)
    loop.round()
    assert loop.due(is_scheduled=True) is None
    assert loop.see(("ok", 0, 2)).due() is None
    assert loop.due(is_scheduled=True) == "schedule"
    assert loop.see(("ok", 0, 20)).due() == "new labels"


def test_a_model_that_is_mostly_wrong_has_drifted_even_if_its_trial_was_no_better():
    loop = Loop(("ok", 0, 200), ("leak", 5, 200))
    loop.round()
    loop.alter_card(recalls={"ok": 0.1, "leak": 1})
    assert loop.see(("ok", 7, 20), called="leak").due() == "drift"


def test_a_run_of_errors_is_drift_and_retraining_follows_it():
    loop = Loop(("ok", 0, 200), ("leak", 5, 200))
    loop.round()
    assert loop.see(("ok", 0, 20), called="ok").due() is None
    assert loop.see(("ok", 7, 4), called="leak").due() == "drift"
    assert loop.see(("ok", 7, 30), called="leak").round().outcome == Outcome.PROMOTED


def test_a_change_is_learnt_before_it_has_outlasted_the_windows_set_aside():
    loop = Loop(("ok", 0, 200), ("leak", 5, 200))
    loop.round()
    card = loop.see(("ok", 7, 16), called="leak").round().winner.card
    assert (card.confusion["ok"], card.rival_score) == ({"ok": 8}, 0.5)


def test_a_tie_goes_to_the_model_in_service():
    loop = Loop(("ok", 0, 200), ("leak", 5, 200))
    loop.round()
    ended = loop.see(("ok", 7, 3), called="leak").round()
    assert ended.stages[0].score == ended.stages[2].score < 1
    assert ended.outcome == Outcome.KEPT
