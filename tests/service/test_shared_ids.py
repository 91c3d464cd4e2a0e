"""A topic has one set of cluster ids, however many partitions and workers it has."""

from collections import Counter, defaultdict

from benchmarks.rig.local import wait_until
from benchmarks.rig.traffic import readings
from streamclust.online import IBFsART
from streamclust.service import shared_ids
from streamclust.service.shared_ids import SharedIds


def by_pattern(records):
    """Partition P sees the patterns in an order of its own, so its own ids would differ."""
    return [
        sorted(records[p::3], key=lambda record: (record["label"] + p) % 5)[:: 1 - 2 * (p % 2)]
        for p in range(3)
    ]


def purity(results, label_at):
    labels = defaultdict(Counter)
    for result in results:
        labels[result["cluster"]][label_at(result["partition"], result["offset"])] += 1
    return sum(max(counts.values()) for counts in labels.values()) / len(results)


def test_ids_agree_across_partitions_and_workers_from_the_first_result(each_service):
    service, streams = each_service, by_pattern(readings(9000))
    service.create(3)
    with service.start(max_clusters=5) as first, service.start(max_clusters=5) as second:
        held = lambda: {w.metric("streamclust_partitions") for w in (first, second)}  # noqa: E731
        wait_until(lambda: held() == {1, 2}, "the partitions to be shared")
        for number, stream in enumerate(streams):
            service.send([stream], partitions=[number])
        service.catch_up()
        wait_until(lambda: second.metric("streamclust_clusters") == 5, "five clusters")

    results = service.results()
    assert len(results) == 9000
    labelled = [{**result, "offset": result["index"]} for result in results]
    assert purity(labelled, lambda partition, index: streams[partition][index]["label"]) > 0.99
    assert min(result["cluster"] for result in results) >= 0


def test_ids_survive_a_restart_and_the_topic_gaining_partitions(service):
    records = readings(9000)
    service.create()
    with service.start(max_clusters=5) as worker:
        service.send(records[:3000])
        service.catch_up()
        service.broker.grow(service.topic, 3)
        worker.wait_for_partitions(3)
        service.send(records[3000:6000], partitions=3)
        service.catch_up()
    service.process(records[6000:], partitions=3, max_clusters=5)

    streams = [records[:3000] + records[3000::3], records[3001::3], records[3002::3]]
    results = [r for r in service.results() if r["partition"] or r["offset"] >= 2000]
    assert purity(results, lambda partition, offset: streams[partition][offset]["label"]) > 0.99
    assert len({result["cluster"] for result in results}) == 5


def test_records_get_ids_while_partition_zero_is_empty(service):
    service.create(3)
    service.process(readings(600), partitions=[2] * 600)

    assert min(result["cluster"] for result in service.results()) >= 0
    assert IBFsART.restore(service.state()["model"]).n_clusters > 0


def test_results_wait_for_the_first_shared_model_but_not_for_ever_for_a_later_one(
    service, monkeypatch
):
    consolidate, leading = SharedIds._consolidate_if_due, []
    monkeypatch.setattr(SharedIds, "_consolidate_if_due", lambda *a: leading and consolidate(*a))
    monkeypatch.setattr(shared_ids, "PATIENCE", 0.3)
    service.create(2)
    service.send(readings(200))
    with service.start() as worker:
        wait_until(lambda: "first shared model" in worker.get("/readyz")[1], "/readyz to say so")
        assert service.results() == []
        leading.append(True)
        service.catch_up()
        leading.clear()
        service.send(readings(2000))
        service.catch_up()

    assert len(service.results()) == 2200


def test_a_key_whose_windows_are_split_among_partitions_is_reported(service, caplog):
    service.client = "librdkafka"
    service.create(2)
    with service.start(window=4) as worker:

        def is_reported():
            service.send([readings(20)] * 4, [b"left", b"right", b"both", b"both"])
            return worker.metric("streamclust_split_keys")

        assert wait_until(is_reported, "the gauge") == 1
    (warning,) = (line for line in caplog.messages if "as --window needs" in line)
    assert "1 of 3 keys sampled, such as 'both'" in warning
