"""Names, pins and freezes on a live topic, and its events."""

import json
from collections import Counter

import pytest

from benchmarks.rig.local import wait_until
from benchmarks.rig.traffic import readings
from streamclust.online import IBFsART
from streamclust.pipeline import controls
from streamclust.pipeline.controls import Controls, Order
from streamclust.service import event_log, partition
from streamclust.service.control import decode_order, encode_orders
from streamclust_connectors.kafka.interface import BrokerError
from tests.service.harness import Service


def listed(service, *arguments):
    return json.loads(service.invoke("clusters", "list", "--json", *arguments))


def marks(service):
    clusters = listed(service)["clusters"]
    return {c["id"]: (c["name"], c["pinned"]) for c in clusters if c["name"] or c["pinned"]}


def obeyed(service, *workers):
    """Wait until the workers have read all that was said, by saying something unreadable."""
    counts = [worker.metric("streamclust_unreadable_controls_total") for worker in workers]
    service.broker.send(f"{service.topic}.control", [b"{}"], [b"name/none"])
    for worker, count in zip(workers, counts, strict=True):
        has_read = lambda w=worker, n=count: w.metric("streamclust_unreadable_controls_total") > n  # noqa: E731
        wait_until(has_read, "the control topic to be read")


def moved(records, by):
    return [{**record, "x0": record["x0"] + by} for record in records]


def alive(events):
    ids = set()
    for event in events:
        if event["kind"] == "birth":
            assert event["cluster"] not in ids
            ids.add(event["cluster"])
        elif event["kind"] in ("merge", "retirement"):
            ids.remove(event["cluster"])
    return ids


def test_a_name_shows_in_results_and_outlasts_a_restart_and_a_backup_but_not_a_reset(
    service, tmp_path
):
    service.create()
    assert "no service has run" in service.invoke("clusters", "name", 0, "early")
    with service.start(max_clusters=5) as worker:
        service.send([readings(2000)])
        service.catch_up()
        idle, other = (cluster["id"] for cluster in listed(service)["clusters"][:2])
        assert "has no cluster 999; the live" in service.invoke("clusters", "name", 999, "x")
        service.invoke("clusters", "name", idle, "idle")
        service.invoke("clusters", "pin", other)
        obeyed(service, worker)
        service.send([readings(200, seed=1)])
        service.catch_up()
    pressure = [moved(readings(2000, seed, patterns=12), 300 * seed) for seed in range(1, 6)]
    service.process([*pressure, readings(200, seed=1)], max_clusters=5)

    results = service.results()
    assert not any("name" in result for result in results[:2000])
    assert all(r.get("name") == ("idle" if r["cluster"] == idle else None) for r in results[2000:])
    for before, after in zip(results[2000:2200], results[-200:], strict=True):
        assert before["cluster"] not in (idle, other) or after["cluster"] == before["cluster"]
    assert alive(service.events()) == {cluster["id"] for cluster in listed(service)["clusters"]}

    service.invoke("state", "export", tmp_path / "backup")
    service.invoke("state", "reset", "--from", "latest")
    said = {m.key(): m.value() for m in service.broker.messages(f"{service.topic}.control")}
    assert said[b"name/%d" % idle] is said[b"pin/%d" % other] is None

    copy = Service(service.broker, f"{service.topic}-copy", "librdkafka")
    copy.create(2)
    copy.invoke("state", "import", tmp_path / "backup")
    copy.process([readings(200, seed=1)] * 2, max_clusters=5)
    assert marks(copy) == {idle: ("idle", False), other: (None, True)}
    assert Counter(r.get("name") for r in copy.results())["idle"] == 2 * sum(
        result["cluster"] == idle for result in results[-200:]
    )


def test_two_workers_both_name_and_freeze_and_the_shared_ids_keep_a_named_cluster(service):
    service.client = "librdkafka"
    service.create(2)
    with service.start(max_clusters=5) as first, service.start(max_clusters=5) as second:
        for worker in (first, second):
            worker.wait_for_partitions(1)
        service.send([readings(2000), readings(2000, seed=1)])
        service.catch_up()
        idle = listed(service)["clusters"][0]["id"]
        service.invoke("clusters", "name", idle, "idle")
        service.invoke("clusters", "freeze")
        obeyed(service, first, second)
        wait_until(lambda: all(w.metric("streamclust_frozen") for w in (first, second)), "gauges")
        service.send([readings(200, seed=2)] * 2)
        service.catch_up()
        parts = service.state()["partitions"].values()
        assert [IBFsART.restore(p["pipeline"]["model"]).n_records for p in parts] == [2000, 2000]

        service.invoke("clusters", "resume")
        obeyed(service, first, second)
        for seed in range(1, 4):
            service.send([moved(readings(3000, seed, patterns=12), 300 * seed)] * 2)
            service.catch_up()
    service.process([readings(200, seed=2)] * 2, max_clusters=5)

    results = service.results()
    for number in range(2):
        own = [result for result in results if result["partition"] == number]
        named = [[r.get("name") for r in part] for part in (own[2000:2200], own[-200:])]
        assert named[0] == named[1]
        assert 20 < named[0].count("idle") < 60
    events = list(service.events())
    assert alive(events) == {cluster["id"] for cluster in listed(service)["clusters"]}
    assert any(event["kind"] != "birth" for event in events), "others should have ended"


def test_a_partition_that_is_empty_when_learning_is_frozen_still_raises_the_alarm(service):
    service.client = "librdkafka"
    service.create(2)
    with service.start() as worker:
        service.send([readings(3000)], partitions=[0])
        service.catch_up()
        service.invoke("clusters", "freeze")
        obeyed(service, worker)
        service.send([readings(1000, seed=1) + moved(readings(20), 500)], partitions=[1])
        service.catch_up()

    novel = [result["novel"] for result in service.results() if result["partition"] == 1]
    assert sum(novel[:1000]) < 10
    assert all(novel[1000:])
    assert [e["partition"] for e in service.events() if "incident" in e] == [1]


def test_with_a_model_for_each_key_a_name_and_a_freeze_are_that_keys(service):
    service.client, keys = "librdkafka", [b"a/1", b"b"]
    service.create(2)
    with service.start(model_per_key=True) as worker:
        service.send([readings(500)] * 2, keys)
        service.catch_up()
        cluster = listed(service, "--of", "a/1")["clusters"][0]["id"]
        assert "no model for the key 'c'" in service.invoke("clusters", "freeze", "--of", "c")
        service.invoke("clusters", "name", cluster, "idle", "--of", "a/1")
        service.invoke("clusters", "freeze", "--of", "b")
        obeyed(service, worker)
        service.send([readings(500, seed=1)] * 2, keys)
        service.catch_up()
        assert worker.metric("streamclust_frozen_keys") == 1

    named = {(r["key"], r["cluster"], r["name"]) for r in service.results() if "name" in r}
    assert named == {("a/1", cluster, "idle")}
    sizes = Counter()
    for found in listed(service)["clusters"]:
        sizes[found["key"]] += found["size"]
    assert sizes["a/1"] > 990
    assert sizes["b"] <= 500


def test_an_incident_is_told_once_across_a_failed_commit_and_a_restart(service, monkeypatch):
    failures = [BrokerError("cut off after the events were sent")]

    def send_then_fail(writer, topic, events, *rest):
        event_log.send_events(writer, topic, events, *rest)
        if failures and any(event["kind"] == "incident_opened" for event in events):
            writer.flush()
            raise failures.pop()

    monkeypatch.setattr(partition, "send_events", send_then_fail)
    monkeypatch.setattr("streamclust.service.worker._RETRY_DELAY", 0)
    service.client = "librdkafka"
    service.create()
    with service.start() as worker:
        service.send([readings(3000), moved(readings(100, seed=1), 500)], [b"ok", b"pump"])
        service.catch_up()
        wait_until(lambda: worker.metric("streamclust_open_incidents") == 1, "the gauge")
        assert worker.metric("streamclust_incidents_total") == 1
    service.process([moved(readings(50, seed=2), 500), readings(600, seed=3)], [b"pump"] * 2)

    assert not failures
    opened, closed = (event for event in service.events() if "incident" in event)
    assert opened["first"] == {"partition": 0, "offset": 1, "index": 0}
    assert (opened["incident"], opened["index"], opened["key"]) == ("0:1:0", 4, "pump")
    assert (closed["incident"], closed["offset"], closed["reason"]) == ("0:1:0", 3, "quiet")
    assert 150 <= closed["novel"] <= 153
    assert closed["why"][0]["field"] == "x0"
    keys = Counter(message.key() for message in service.broker.messages(f"{service.topic}.events"))
    assert keys[b"pump"] == 2


def test_records_that_are_all_passed_over_are_counted_and_committed(service):
    service.client = "librdkafka"
    service.create()
    service.send([{"type": "dns", "x": 1}] * 3)
    with service.start(where=("type=flow",)) as worker:
        service.catch_up()
        wait_until(lambda: worker.metric("streamclust_messages_total") == 3, "the count")
        assert worker.metric("streamclust_passed_over_total") == 3
    assert service.results() == service.rejects() == []


def test_orders_pass_through_their_messages_unchanged():
    orders = [
        Order("name", None, 7, "idle"),
        Order("name", "a/b", 0, None),
        Order("pin", "7", 3, True),
        Order("freeze", None, None, True),
        Order("freeze", "/ü", None, None),
    ]
    assert list(map(decode_order, *encode_orders(orders))) == orders
    assert decode_order(b"colour/7", b"red") is decode_order(None, None) is None


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (b"name/-1", b'{"name": "x"}'),
        (b"name/1", b'{"name": "a\\nb"}'),
        (b"name/1", b"idle"),
        (b"pin/1/\xff", b'{"pin": true}'),
        (b"freeze", b'{"freeze": "yes"}'),
        (b"freeze/" + b"k" * 300, None),
    ],
)
def test_a_malformed_message_is_refused(key, value):
    with pytest.raises(ValueError):
        decode_order(key, value)


def test_orders_past_the_limit_are_refused_until_one_is_taken_back(monkeypatch):
    monkeypatch.setattr(controls, "MAX_ORDERS", 2)
    said = Controls()
    for order in (
        Order("name", "a", 1, "x"),
        Order("pin", "a", 1, True),
        Order("name", "a", 1, "y"),
    ):
        said.take(order)
    with pytest.raises(ValueError, match="2 names, pins and freezes already"):
        said.take(Order("freeze", "b", None, True))
    assert not said.frozen_keys
    said.take(Order("pin", "a", 1, False))
    said.take(Order("freeze", "b", None, True))
    assert list(said.orders()) == [Order("name", "a", 1, "y"), Order("freeze", "b", None, True)]
