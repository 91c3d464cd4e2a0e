"""A model for each key, over Kafka."""

import zlib

import pytest

from benchmarks.rig.local import wait_until
from benchmarks.rig.traffic import readings
from streamclust.service import key_models, partition
from streamclust.service.errors import TopicError
from tests.service.harness import uninterrupted, verdicts


def keyed(count, devices):
    keys = [f"device{row % devices}".encode() for row in range(count)]
    return readings(count), keys, [zlib.crc32(key) % 2 for key in keys]


def test_models_that_leave_memory_or_the_worker_carry_on_unchanged(each_service, monkeypatch):
    monkeypatch.setattr(partition, "RESIDENT_MODELS", 4)
    monkeypatch.setattr(partition, "CACHED_MODEL_BYTES", 10_000)
    monkeypatch.setattr(key_models, "_READ_AHEAD", 3)
    service, (records, keys, homes) = each_service, keyed(2400, 12)
    service.create(2)
    for starts in ((0, 600), (1200, 1800)):
        with service.start(model_per_key=True):
            for rows in (slice(start, start + 600) for start in starts):
                service.send(records[rows], keys[rows], homes[rows])
                service.catch_up()

    results = service.results()
    for device in range(12):
        its_own = [result for result in results if result["key"] == f"device{device}"]
        assert verdicts(its_own) == uninterrupted(records[device::12])


def test_only_changed_models_are_written(service):
    records, keys, _ = keyed(200, 20)
    service.create()
    service.process(records, keys, model_per_key=True)
    before = len(list(service.broker.messages(f"{service.topic}.state")))
    service.process(records[:1], [b"device7"], model_per_key=True)

    written = [message.key() for message in service.broker.messages(f"{service.topic}.state")]
    assert written[before:] == [b"key/device7#0", b"checkpoint#0"]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_topic_that_is_not_partitioned_by_key_is_refused(service, workers):
    service.create(2)
    started = [service.start(model_per_key=True, key="device") for _ in range(workers)]
    for worker in started:
        worker.wait_for_partitions(2 // workers)
    service.send([{"device": row % 7, "x": row} for row in range(140)])

    for worker in started:
        assert isinstance(worker.refusal(), TopicError)
        assert "is not partitioned by key" in str(worker.refusal())


def test_one_stray_record_is_reported_and_stops_nothing(service, caplog):
    records, keys, homes = keyed(100, 10)
    homes[-1] = 1 - homes[-1]
    service.create(2)
    service.send(records, keys, homes)
    with service.start(model_per_key=True) as worker:
        service.catch_up()
        wait_until(lambda: worker.metric("streamclust_split_keys") == 1, "the report")

    assert "key 'device9' is on several partitions" in caplog.text


def test_a_stray_record_of_the_only_key_stops_nothing(service):
    service.create(2)
    service.process(readings(50), [b"only"] * 50, [0] * 49 + [1], model_per_key=True)

    assert len(service.results()) == 50


def test_new_partitions_would_part_keys_from_their_models(service):
    service.create(2)
    service.process(*keyed(100, 10), model_per_key=True)
    service.broker.grow(service.topic, 3)

    assert "from 2 partitions to 3" in str(service.start(model_per_key=True).refusal())
