"""Workers and the models topic. A tiny classifier stands in for the real ones."""

import struct
import threading
import time
from itertools import chain

import msgspec
import numpy as np
import pytest

from benchmarks.rig.local import wait_until
from benchmarks.rig.traffic import POISON
from streamclust.pipeline import Pipeline
from streamclust.pipeline.classifier import Classifier
from streamclust.pipeline.sliding import TIME
from streamclust.pipeline.windows import Windows
from streamclust.retrain.cards import Card, Model
from streamclust.service import catalogue as catalogue_module
from streamclust.service import loader, ring_log
from streamclust.service.catalogue import Catalogue, Live
from streamclust.service.errors import ModelError
from streamclust.service.journal import to_chunks
from streamclust.service.link import open_link
from streamclust.service.window_log import WindowLog
from streamclust.storage import pack
from tests.retrain.streams import NearestMean, use_nearest_mean


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    use_nearest_mean(monkeypatch)
    monkeypatch.setattr(loader, "LOOK_INTERVAL", 0.05)


def model_of(channel="x", **card):
    """It calls a window `high` if its mean is over 50."""
    estimator = NearestMean().fit(np.array([[[0.0] * 4], [[100.0] * 4]]), ["low", "high"])
    content = pack(Classifier(estimator, [channel], np.zeros(1)).snapshot())
    card = {"window": 4, "channels": [channel], "classes": {"low": 1, "high": 1}, **card}
    return Model(Card(stage="test", **card), content)


def test_windows_and_classes_are_exactly_once_across_workers(each_service, monkeypatch):
    service = each_service
    monkeypatch.setattr(ring_log, "INLINE_BYTES", 0)
    monkeypatch.setattr(ring_log, "_CHECKPOINT_BYTES", 0)
    service.create()
    keys = [b"k%d" % (x % 50) for x in range(400)]
    with open_link(service.settings()) as link:
        Catalogue(link).publish(model_of())
        started = time.time()
        for batches in ([(0, 130), (130, 140), (140, 160)], [(160, 400)]):
            with service.start(window=4):
                for start, end in batches:
                    service.send([{"x": x / 4} for x in range(start, end)], keys[start:end])
                    service.catch_up()
        windows = Windows.joined(list(WindowLog(link.journal(link.topics.windows), print).news()))

    ends = [*range(150, 200), *range(250, 300), *range(350, 400)]
    expected = [[(end - back) / 4 for back in (150, 100, 50, 0)] for end in ends]
    assert windows.readings(["x"])[:, 0].tolist() == expected
    assert started - 1 < windows.column(TIME).min() <= windows.column(TIME).max() < time.time()
    assert windows.spare == {"kafka-python": 33, "librdkafka": 24}[service.client]
    classes = [None] * 150 + ["low"] * 126 + ["high"] * 24 + ["low"] * 26 + ["high"] * 74
    assert [result.get("class") for result in service.results()] == classes
    names = {message.key() for message in service.broker.messages(f"{service.topic}.state")}
    assert {b"windows/0#0", b"windows/2#0"} <= names
    backed_up = Pipeline.restore(service.state(), service.settings(window=4))
    assert backed_up.windower.rings.patch(since=0)["rows"].shape == (200, 6)


def test_unsound_models_are_refused_and_counted_and_the_old_one_stays(service):
    service.create()
    sound = model_of()
    content, newer = sound.content, sound.content[:8] + struct.pack("<I", 2) + sound.content[12:]
    unsound = [
        ("partial", sound._replace(content=content[:-20]), {"size": len(content)}),
        ("corrupt", sound._replace(content=content[:-1] + b"?"), {}),
        ("corrupt", sound._replace(content=pack({"kind": "series", "model": 3})), {}),
        ("too_large", sound, {"size": 1 << 30}),
        ("unknown_format", sound._replace(content=newer), {}),
        ("other_channels", model_of("label"), {}),
        ("other_channels", model_of(window=5), {}),
    ]

    started = time.time()

    def predictions():
        return worker.samples("streamclust_predictions_total")

    def answer():
        service.send([{"x": 90, "label": 1}] * 4)
        service.catch_up()
        return service.results()[-4:]

    with open_link(service.settings()) as link:

        def put(entries):
            chunks = [to_chunks(name, value, link.topics.models) for name, value in entries.items()]
            link.send(link.topics.models, *([*chain(*part)] for part in zip(*chunks, strict=True)))

        with service.start(window=4) as worker:
            assert "class" not in answer()[-1]
            Catalogue(link).publish(sound)
            wait_until(lambda: worker.metric("streamclust_model_version") == 1, "the swap")
            assert answer()[-1].items() >= {"class": "high", "confidence": 1, "model": 1}.items()

            entries = {}
            for version, (_, model, lies) in enumerate(unsound, start=2):
                numbers = {"version": version, "replaces": version - 1, "size": len(model.content)}
                card = msgspec.json.encode(msgspec.structs.replace(model.card, **numbers | lies))
                entries |= {f"model/{version}": model.content, f"card/{version}": card}
            far = msgspec.structs.replace(sound.card, version=2**31, size=1)
            junk = {"card/99": b"{", "card/98": POISON["too_deep"]}
            junk[f"card/{far.version}"] = msgspec.json.encode(far)
            put(entries | junk | {"live": msgspec.json.encode(Live(version))})
            refused = "streamclust_models_refused_total"
            wait_until(lambda: worker.metric(refused) == len(unsound) + len(junk), "the refusals")
            assert worker.samples(refused) == {
                **{"partial": 1, "corrupt": 5, "too_large": 1},
                **{"unknown_format": 1, "other_channels": 2},
            }
            assert [result["model"] for result in answer()] == [1] * 4
            wait_until(lambda: predictions() == {"high": 4, "low": 0}, "the count")
            assert 0 < worker.metric("streamclust_model_age_seconds") < time.time() - started

        with service.start(window=4) as worker:
            answer()
            wait_until(lambda: predictions()["high"] == 2, "the count")


def test_a_slow_load_or_a_model_that_raises_holds_up_no_result(service, monkeypatch):
    service.create()
    loading, proceed = threading.Event(), threading.Event()
    monkeypatch.setattr(Classifier, "warm_up", lambda *_: loading.set() or proceed.wait(300))
    with open_link(service.settings()) as link, service.start(window=4) as worker:
        worker.wait_for_partitions(1)
        catalogue = Catalogue(link)
        estimator = NearestMean().fit(np.zeros((2, 1, 4)), ["a", "b"])
        estimator.codes_ += 9
        content = pack(Classifier(estimator, ["x"], np.zeros(1)).snapshot())
        catalogue.publish(model_of()._replace(content=content))
        assert loading.wait(120)
        service.send([{"x": 1}] * 8)
        service.catch_up()
        proceed.set()
        wait_until(lambda: worker.metric("streamclust_model_version") == 1, "the swap")
        service.send([{"x": 1}] * 8)
        service.catch_up()
        assert worker.samples("streamclust_models_refused_total")["corrupt"] == 1
    assert ["class" in result for result in service.results()] == [False] * 16


def test_writers_take_turns_and_old_versions_go(service, monkeypatch):
    monkeypatch.setattr(catalogue_module, "KEPT_VERSIONS", 3)
    service.create()
    with open_link(service.settings()) as link:
        one, other = Catalogue(link), Catalogue(link)
        with pytest.raises(ModelError, match="no earlier model"):
            one.roll_back(None)
        assert one.publish(model_of(), over=Live()).version == 1
        assert other.publish(model_of(), over=Live()) is None
        assert [catalogue.publish(model_of()).version for catalogue in (other, one)] == [2, 3]
        assert other.roll_back(None) == 2
        assert one.publish(model_of(), over=Live(3)) is None
        one.release()
        assert one.publish(model_of(), over=Live(2)).replaces == 2
        with pytest.raises(ModelError, match="no model 1; it keeps 2, 3, 4"):
            other.roll_back(1)
        with pytest.raises(ModelError, match="made for windows of 4 records, not 8"):
            other.roll_back(None, 8)
        assert other.roll_back(None) == 2
