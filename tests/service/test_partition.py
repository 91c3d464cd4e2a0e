"""Each record gets one answer, and is learnt once, whatever it holds and whatever came before."""

import base64
import hashlib
import json

import pytest
from kafka import KafkaProducer, TopicPartition

from benchmarks.rig.local import wait_until
from benchmarks.rig.traffic import POISON, readings
from streamclust.service import partition
from tests.kafka_fixtures import NotUtf8
from tests.service.harness import uninterrupted, verdicts


def test_poison_is_rejected_with_its_reason_and_bytes_and_the_rest_carries_on(each_service):
    service, records = each_service, readings(200)
    service.create()
    messages = [*records[:100], *POISON.values(), *records[100:]]
    service.process(messages, keys=[b"device"] * len(messages))

    assert verdicts(service.results()) == uninterrupted(records)
    rejects = service.rejects()
    assert [(r["offset"], r["reason"]) for r in rejects] == list(enumerate(POISON, start=100))
    for reject, sent in zip(rejects, POISON.values(), strict=True):
        assert reject["length"] == len(sent or b"")
        assert reject["sha256"] == hashlib.sha256(sent or b"").hexdigest()
        if reject["reason"] == "too_large":
            assert sent.startswith(kept := base64.b64decode(reject["original"]))
            assert 700_000 < len(kept) < len(sent)
        else:
            assert reject["original"] == (None if sent is None else base64.b64encode(sent).decode())
    for suffix in ("clusters", "rejected"):
        assert {m.key() for m in service.broker.messages(f"{service.topic}.{suffix}")} == {
            b"device"
        }


def test_a_header_whose_name_is_not_utf8_stops_nothing(each_service):
    service, (record,) = each_service, readings(1)
    service.create(2)
    settings = {"transactional_id": service.topic, "linger_ms": 30_000}
    good, bad, value = "trace", NotUtf8(), json.dumps(record).encode()
    with KafkaProducer(bootstrap_servers=service.broker.address, **settings) as producer:
        producer.init_transactions()
        for names, finish in (
            ([good, bad, good], producer.commit_transaction),  # offsets 0 to 2, and a marker
            ([good, good], producer.commit_transaction),
            ([good, bad], producer.abort_transaction),
            ([bad, good], producer.commit_transaction),  # 10 and 11
            ([good], producer.commit_transaction),
        ):
            producer.begin_transaction()
            for name in names:
                producer.send(service.topic, value, headers=[(name, b"")], partition=1)
            producer.flush()
            finish()
    service.sent = 14
    service.process([record] * 3, partitions=[0] * 3)

    answered = sorted((r["partition"], r["offset"]) for r in service.results() + service.rejects())
    assert answered == [(0, 0), (0, 1), (0, 2), *((1, n) for n in (0, 1, 2, 4, 5, 10, 11, 13))]
    unreadable = [1, 2, 10, 11] if service.client == "kafka-python" else []
    assert [reject["offset"] for reject in service.rejects()] == unreadable
    assert all(r["reason"] == "not_utf8" and "header" in r["detail"] for r in service.rejects())


def test_a_message_or_key_larger_than_any_output_is_rejected(each_service):
    service = each_service
    service.create(max_message_bytes=8 << 20)
    service.process([b"x" * 5_000_000, {"a": 1}, {"a": 2}], keys=[None, b"k" * 2_000_000, None])

    assert [(r["reason"], r["length"]) for r in service.rejects()] == [
        ("not_json", 5_000_000),
        ("bad_key", 7),
    ]
    assert [result["offset"] for result in service.results()] == [2]


def test_a_message_of_many_records_is_answered_by_one(each_service):
    service, records = each_service, readings(601)
    service.create()
    lines = "\n".join(map(json.dumps, records[300:600])).encode()
    service.process([[*records[:150], 7, *records[150:300]], lines, records[600]])

    answers = [json.loads(m.value()) for m in service.broker.messages(f"{service.topic}.clusters")]
    assert [result["index"] for result in answers[0]] == [*range(150), *range(151, 301)]
    assert [result["index"] for result in answers[1]] == list(range(300))
    assert "index" not in answers[2]
    assert verdicts([*answers[0], *answers[1], answers[2]]) == uninterrupted(records)
    (reject,) = service.rejects()
    assert (reject["offset"], reject["index"], base64.b64decode(reject["original"])) == (
        0,
        150,
        b"7",
    )


def test_more_records_than_one_transaction_takes_are_spread_over_several(service, monkeypatch):
    monkeypatch.setattr(partition, "MAX_BATCH_RECORDS", 250)
    records = readings(1000)
    service.create()
    service.send([records[start : start + 100] for start in range(0, 1000, 100)])
    with service.start() as worker:
        service.catch_up()
        wait_until(lambda: worker.metric("streamclust_batch_seconds_count") >= 4, "four commits")

    assert verdicts(service.results()) == uninterrupted(records)


def test_state_and_answers_past_the_message_limit_are_cut_up(each_service):
    service, records = each_service, readings(3000, patterns=40, fields=60)
    service.create()
    service.broker.create(
        f"{service.topic}.state", cleanup_policy="compact", max_message_bytes=20_000
    )
    for start in (0, 1500):
        service.process([records[row : row + 500] for row in range(start, start + 1500, 500)])

    assert b"checkpoint#1" in {m.key() for m in service.broker.messages(f"{service.topic}.state")}
    assert len(list(service.broker.messages(f"{service.topic}.clusters"))) > service.sent
    assert verdicts(service.results()) == uninterrupted(records)


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_input_is_read(service, codec):
    service.create()
    service.broker.send(service.topic, readings(100), **{"compression.type": codec})
    service.sent = 100
    service.process([])

    assert len(service.results()) == 100


def test_aborted_input_is_passed_over_and_leaves_no_lag(each_service):
    service = each_service
    service.create()
    producer = service.broker.producer(**{"transactional.id": service.topic})
    producer.init_transactions()
    for finish in (producer.commit_transaction, producer.abort_transaction) * 2:
        producer.begin_transaction()
        producer.produce(service.topic, b'{"a": 1}')
        producer.flush()
        finish()
    service.sent = 5
    with service.start() as worker:
        service.catch_up()
        wait_until(lambda: worker.samples("streamclust_lag_messages") == {"0": 0}, "no lag")

    assert [result["offset"] for result in service.results()] == [0, 4]


def test_nothing_is_repeated_after_the_groups_offsets_expire(each_service):
    service, records = each_service, readings(2000)
    service.create()
    service.process(records[:1000])
    assert service.broker.admin.delete_groups([service.group]) == {service.group: "OK"}
    service.process(records[1000:])

    assert verdicts(service.results()) == uninterrupted(records)


def test_input_that_aged_out_is_reported_with_its_size(service, caplog):
    service.create()
    service.process(readings(100))
    service.send(readings(100))
    service.broker.admin.delete_records({TopicPartition(service.topic, 0): 160})
    with service.start() as worker:
        service.catch_up()
        assert worker.metric("streamclust_skipped_offsets_total") == 60

    assert f"60 offsets of {service.topic}, partition 0, were deleted" in caplog.text
    assert [result["offset"] for result in service.results()] == [*range(100), *range(160, 200)]


def test_a_state_log_that_ends_in_aborted_and_open_transactions_is_restored(each_service):
    service, records = each_service, readings(2000)
    service.create()
    service.process(records[:1000])
    dead = service.broker.producer(**{"transactional.id": f"streamclust.{service.topic}.0"})
    dead.init_transactions()
    for attempt in range(6):
        dead.begin_transaction()
        dead.produce(f"{service.topic}.state", b"never committed", b"checkpoint#0")
        dead.produce(f"{service.topic}.clusters", b"never committed")
        dead.flush()
        if attempt < 5:
            dead.abort_transaction()
    service.process(records[1000:])

    assert verdicts(service.results()) == uninterrupted(records)


def test_a_compacted_state_log_is_restored(service):
    records, state = readings(600), f"{service.topic}.state"
    service.create()
    eager = {"segment_ms": 1, "min_cleanable_dirty_ratio": 0}
    service.broker.create(state, cleanup_policy="compact", **eager)
    with service.start():
        for start in range(0, 500, 100):
            service.send(records[start : start + 100])
            service.catch_up()
    wait_until(lambda: len(list(service.broker.messages(state))) <= 2, "compaction")
    service.process(records[500:])

    assert verdicts(service.results()) == uninterrupted(records)


def test_a_result_that_the_broker_refuses_stops_the_commit(each_service):
    service, records = each_service, readings(2000)
    service.create()
    with service.start() as worker:
        worker.wait_for_partitions(1)
        service.broker.configure(f"{service.topic}.clusters", max_message_bytes=20_000)
        service.send([records])
        service.catch_up()
        assert worker.metric("streamclust_recoveries_total") >= 1

    assert verdicts(service.results()) == uninterrupted(records)
