"""The trainer and its topics. A tiny classifier stands in, and is fitted in this process."""

import json
import threading

import numpy as np
import pytest
from kafka import TopicPartition

from benchmarks.rig.local import wait_until
from benchmarks.rig.worker import Endpoint
from streamclust import save
from streamclust.observe.training import TrainerMetrics
from streamclust.retrain import stages
from streamclust.retrain.reports import Outcome
from streamclust.retrain.retrainer import Retrainer
from streamclust.retrain.steps import Child, run_here
from streamclust.service import trainer
from streamclust.service.catalogue import Catalogue
from streamclust.service.intake import Intake
from streamclust.service.link import open_link
from streamclust.service.trainer import Trainer
from streamclust_connectors.kafka.interface import BrokerError
from tests.retrain.streams import NearestMean, keep_every_channel, use_nearest_mean


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    use_nearest_mean(monkeypatch)
    monkeypatch.setattr(Child, "__call__", lambda _, *step: run_here(*step))
    monkeypatch.setattr(trainer, "UPDATE_INTERVAL", 0.1)


def levels(*spells):
    """Records of (level, count) in turn, whose time is their number."""
    values = np.repeat(*zip(*spells, strict=True))
    noise = np.random.default_rng(0).normal(size=len(values))
    return [{"time": time, "x": x} for time, x in enumerate((values + noise).tolist())]


def listing(service):
    return json.loads(service.invoke("models", "list", "--json"))


def once(service, force=False, **changes):
    service.broker.settle()
    settings = service.settings(label_delay=0, predict_budget=1e6, **changes)
    return Trainer(settings, threading.Event()).run_once(force)


def test_after_a_reset_a_name_does_not_fall_on_the_windows_of_the_old_ids(service):
    service.client = "librdkafka"
    service.create()
    service.process([levels((0, 600))], window=8)
    service.invoke("state", "reset", "--from", "latest")
    service.process([levels((500, 600), (0, 600))], window=8)
    with open_link(service.settings()) as link:
        retrainer = Retrainer(service.settings())
        intake = Intake(link, retrainer, TrainerMetrics(Outcome))
        assert len(retrainer.sample.windows) == 299
        link.send(link.topics.control, [b"name/0"], [b'{"name": "high"}'])
        intake.update()
    named = retrainer.sample.windows[retrainer.sample.labelling.classes == "high"]
    assert len(named)
    assert named.readings(["x"]).mean(axis=2).min() > 200


def test_ids_then_names_then_labels_are_learnt_and_the_sample_outlasts_its_windows(service):
    service.create(partitions=2)
    records = levels((0, 600), (500, 80), (0, 600), (-500, 80), (0, 100))
    service.process(records, [b"pump"] * len(records), [1] * len(records), window=8)
    ids = [result["cluster"] for result in service.results()]

    card = once(service).winner.card
    assert card.sources.keys() == {"cluster"}
    assert f"cluster {ids[670]}" in card.classes

    service.invoke("clusters", "name", ids[670], "surge")
    assert once(service).winner.card.classes.keys() == {"surge", "background"}

    service.invoke("label", "dip", "--of", "pump", "--from", 1280, "--to", 1359)
    card = once(service).winner.card
    assert (card.classes["dip"], card.sources["topic"]) == (19, 19)

    windows = f"{service.topic}.windows"
    service.broker.admin.delete_records({TopicPartition(windows, 1): -1})
    assert not list(service.broker.messages(windows))
    assert once(service, force=True).winner.card.classes == card.classes

    assert "model 3 is in service, and held" in service.invoke("models", "rollback")
    assert once(service, force=True).outcome == "held"
    shown = service.invoke("models", "list")
    assert "model 3, in service and held: shapelets" in shown
    assert "channels  x\n" in shown
    assert "windows of 8, from 0 to 1,459" in shown

    assert "may replace" in service.invoke("models", "release")
    assert "no model was held" in service.invoke("models", "release")
    events = service.broker.answers(f"{service.topic}.events")
    changes = [
        (event["kind"], event["model"], event["previous"], event["by"], event["held"])
        for event in events
        if event["kind"].startswith("model_")
    ]
    assert changes == [
        *(("model_published", n + 1, n or None, "trainer", False) for n in range(4)),
        ("model_rolled_back", 3, 4, "operator", True),
        ("model_released", 3, 3, "operator", False),
    ]


def test_two_running_trainers_learn_a_label_that_comes_long_after_its_windows(service):
    service.create()
    records = levels((0, 3000), (3, 60), (0, 9000))
    service.process([records[:6000], records[6000:]], window=8, label="label")
    stop, endpoints = threading.Event(), [Endpoint(), Endpoint()]
    changes = {"label": "label", "label_delay": 0, "sample_size": 50, "predict_budget": 1e6}
    trainers = [Trainer(service.settings(retrain_http=e.http, **changes), stop) for e in endpoints]
    threads = [threading.Thread(target=each.run, daemon=True) for each in trainers]
    try:
        for thread in threads:
            thread.start()
        first, rounds = endpoints[0], "streamclust_retrain_rounds_total"
        wait_until(lambda: first.samples(rounds).get("waiting"), "a round that lacks data")
        label = {"start": 3000, "end": 3059, "label": "leak"}
        service.broker.send(f"{service.topic}.labels", [b"not a label", label])
        for each in endpoints:
            wait_until(lambda e=each: e.metric("streamclust_published_version"), "a model")
        sample = {"leak": 14, "background": 36}
        wait_until(lambda: first.samples("streamclust_sample_windows") == sample, "the sample")
        unreadable = first.samples("streamclust_unreadable_messages_total")
        assert unreadable["labels"] == sum(unreadable.values()) == 1
        (winner,) = (each for each in endpoints if each.samples(rounds)["promoted"])
        assert winner.samples("streamclust_stage_score")["shapelets"] == 1
        assert winner.samples("streamclust_stage_runs_total")["won shapelets"] == 1
    finally:
        stop.set()
        for thread in threads:
            thread.join(120)
    assert [model["classes"]["leak"] for model in listing(service)["models"]] == [14]


def test_a_failed_round_or_publication_is_tried_again_and_a_label_that_misses_is_reported(
    service, monkeypatch, caplog
):
    monkeypatch.setattr(trainer, "FIRST_RETRY", 0.1)
    failures = iter([lambda *_: 1 / 0])
    monkeypatch.setattr(
        stages, "select_channels", lambda *a: next(failures, keep_every_channel)(*a)
    )
    publish, fencings = Catalogue.publish, [BrokerError("fenced")]

    def fenced_once(*arguments, **options):
        if fencings:
            raise fencings.pop()
        return publish(*arguments, **options)

    monkeypatch.setattr(Catalogue, "publish", fenced_once)
    service.create()
    service.process([levels((0, 200), (9, 60))], window=8)
    service.invoke("label", "leak", "--from", 200, "--to", 259)
    service.invoke("label", "drip", "--of", "pump", "--from", 0, "--to", 99)
    stop, endpoint = threading.Event(), Endpoint()
    settings = service.settings(retrain_http=endpoint.http, label_delay=0, predict_budget=1e6)
    thread = threading.Thread(target=Trainer(settings, stop).run, daemon=True)
    thread.start()
    try:
        wait_until(lambda: endpoint.metric("streamclust_published_version"), "a model")
        assert endpoint.samples("streamclust_retrain_rounds_total")["failed"] == 1
        assert endpoint.metric("streamclust_waiting_classes") == 1
        assert (fencings, endpoint.metric("streamclust_recoveries_total")) == ([], 0)
    finally:
        stop.set()
        thread.join(120)
    assert listing(service)["models"][0]["cause"] == "retry"
    assert caplog.text.count("class 'drip' waits: no window in the sample has the key 'pump'") == 1


def test_publish_ties_a_trained_model_to_fields_of_the_stream(service, tmp_path):
    service.create()
    service.process([{"Flow": 1, "heat": 9, "label": "a"}] * 8, window=4)
    path = tmp_path / "trained.model"
    save(NearestMean().fit(np.array([[[1], [9]], [[9], [1]]]) * np.ones(6), [1, 2]), path)

    def publish(*fields):
        flags = [part for field in fields for part in ("--channel", field)]
        return service.invoke("models", "publish", path, *flags)

    assert "has 2 channels, and --channel names 1" in publish("heat")
    assert "label is not a channel of the stream, which has Flow, heat" in publish("heat", "label")
    assert "names one field twice" in publish("heat", "HEAT")
    assert listing(service)["models"] == []
    assert publish("heat", "flow") == "model 1 is in service\nthe latest 3 windows: 2 3\n"
    service.process([{"Flow": 1, "heat": 9}] * 2, window=4)
    assert service.results()[-1]["class"] == "2"
    broken = NearestMean().fit(np.zeros((2, 2, 4)), [1, 2])
    broken.codes_ += 9
    save(broken, path)
    assert "cannot classify windows of 4" in publish("heat", "flow")
    path.write_bytes(b"something else")
    assert "it is not a streamclust model" in publish("heat", "flow")
