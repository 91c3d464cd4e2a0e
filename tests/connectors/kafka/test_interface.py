"""Both clients keep the promises of the interface."""

import threading
from contextlib import closing, suppress

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.rig.local import wait_until
from streamclust_connectors.kafka import interface, kafka_python
from streamclust_connectors.kafka.admin import Admin, Span
from streamclust_connectors.kafka.connection import Connection
from streamclust_connectors.kafka.interface import (
    BrokerError,
    Messages,
    SessionTimeoutRefused,
    open_client,
)
from streamclust_connectors.kafka.membership import Membership
from tests.kafka_fixtures import NotUtf8

LIMIT = 1_000_000


@pytest.fixture
def kafka(broker, client, topic):
    broker.create(topic, 2, max_message_bytes=50_000)
    return open_client(Connection(bootstrap_servers=broker.address, client=client), topic)


def read_to(reader, end):
    found = Messages([], [], [])

    def has_arrived():
        found.extend(reader.poll(0.05, 100).get(0, Messages([], [], [])))
        return reader.position(0) >= end

    wait_until(has_arrived, f"offset {end}")
    return found


def test_a_new_writer_fences_the_old_one_and_aborts_its_transaction(broker, kafka, topic):
    with closing(kafka.writer(topic, message_limit=LIMIT)) as old:
        old.begin()
        old.send(topic, 0, [b"a", None], [None, b"kept"])
        old.flush()
        old.send_offset(topic, 1, 7)
        old.commit()
        old.begin()
        old.send(topic, 0, [None], [b"aborted"])
        old.flush()
        old.send_offset(topic, 1, 8)
        kafka.writer(topic, message_limit=LIMIT).close()
        with pytest.raises(BrokerError):
            old.commit()

    with closing(Admin(Connection(bootstrap_servers=broker.address))) as admin:
        assert admin.span(topic, 0, settled=True) == Span(0, 5)
        assert [admin.committed(topic, topic, partition) for partition in (0, 1)] == [None, 7]
    with closing(kafka.reader(topic, wait=0.01)) as reader:
        for _ in range(2):
            reader.start(0, 0)
            assert reader.position(0) == 0
            assert read_to(reader, 5) == Messages([0, 1], [b"a", None], [None, b"kept"])
            reader.stop(0)


@pytest.mark.parametrize("transactional", [False, True])
def test_a_message_that_the_broker_refuses_is_an_error(kafka, topic, transactional):
    writer = kafka.writer(topic if transactional else None, message_limit=LIMIT)
    with closing(writer), pytest.raises(BrokerError, match=r"(?i)too ?large"):
        if transactional:
            writer.begin()
        writer.send(topic, 0, [None, None], [b"x" * 600_000, b"small"])
        writer.flush()


def test_a_partition_that_the_broker_does_not_know_is_an_error(kafka, topic):
    with closing(kafka.writer(None, message_limit=LIMIT)) as writer, pytest.raises(BrokerError):
        writer.send(topic, 2, [None], [b"x"])
        writer.flush()


def test_an_offset_outside_the_log_is_an_error_and_no_jump(kafka, topic):
    with closing(kafka.reader(topic, wait=0.01)) as reader, pytest.raises(BrokerError):
        reader.start(0, 99)
        read_to(reader, 100)


@pytest.mark.parametrize("clock", ["CreateTime", "LogAppendTime"])
def test_reading_begins_inside_a_batch_and_gives_the_topics_own_times(broker, kafka, topic, clock):
    broker.create(topic := f"{topic}.timed", message_timestamp_type=clock)
    producer = broker.producer(**{"linger.ms": 60_000})
    for number in range(10):
        producer.produce(topic, b"%d" % number, partition=0, timestamp=10**12 - number)
    assert producer.flush(60) == 0
    with closing(kafka.reader(topic, wait=0.01, timed=True)) as reader:
        reader.start(0, 4)
        found = wait_until(lambda: reader.poll(0.05, 1), "a message")[0]
        assert reader.position(0) == 5

    fifth = list(broker.messages(topic))[4]
    assert found == Messages([4], [None], [b"4"], [fifth.timestamp()[1]])
    assert (found.times == [10**12 - 4]) == (clock == "CreateTime")


def test_a_missing_topic_is_not_made_by_a_broker_that_would(broker, kafka, topic):
    def has(name):
        return name in broker.admin.list_topics()

    missing = f"{topic}.missing"
    with closing(kafka.reader(missing, wait=0.01)) as reader, suppress(BrokerError):
        reader.start(0, 0)
        reader.poll(0.3, 1)
    # The broker makes topics in the order asked, so this one would come after the other.
    asker = broker.producer(**{"allow.auto.create.topics": True})
    wait_until(lambda: asker.list_topics(f"{topic}.made", 5) and has(f"{topic}.made"), "a topic")

    assert not has(missing)


def test_a_member_fetches_nothing_and_so_meets_no_unreadable_header(broker, kafka, topic):
    with KafkaProducer(bootstrap_servers=broker.address) as producer:
        producer.send(topic, b"{}", headers=[(NotUtf8(), b"")], partition=0).get(60)
    with closing(kafka.writer(topic, message_limit=LIMIT)) as writer:
        writer.begin()
        writer.send_offset(topic, 0, 0)
        writer.commit()
    with closing(kafka.member(topic, session_timeout=60)) as member:
        wait_until(member.poll, "the partitions")
        assert member.poll() == {0, 1}


def test_a_probe_that_meets_only_aborted_messages_moves_past_them(broker, topic, monkeypatch):
    monkeypatch.setattr(kafka_python, "_PROBE_SECONDS", 120)
    broker.create(topic)
    with KafkaProducer(bootstrap_servers=broker.address, transactional_id=topic) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(topic, b"{}", headers=[(NotUtf8(), b"")], partition=0).get(60)
        producer.abort_transaction()
    settings = {"isolation_level": "read_committed", "max_partition_fetch_bytes": 1}
    with closing(KafkaConsumer(bootstrap_servers=broker.address, **settings)) as prober:
        place = TopicPartition(topic, 0)
        wait_until(lambda: prober.end_offsets([place]) == {place: 2}, "the marker")

        assert kafka_python._probe(prober, place, 0, 10) == ([], 2)


def test_a_session_timeout_that_the_broker_refuses_is_no_passing_trouble(kafka, topic):
    member = Membership(kafka.member(topic, session_timeout=0.5))
    with closing(member), pytest.raises(SessionTimeoutRefused):
        wait_until(member.partitions, "the refusal")


def test_members_share_the_partitions_and_hand_them_back(kafka, topic):
    first, second = (Membership(kafka.member(topic, session_timeout=60)) for _ in range(2))
    with closing(first):
        with closing(second):
            held = lambda: {first.partitions(), second.partitions()}  # noqa: E731
            wait_until(lambda: held() == {frozenset({0}), frozenset({1})}, "a partition each")
        wait_until(lambda: first.partitions() == {0, 1}, "both partitions", timeout=50)


def test_a_call_that_hangs_is_left_behind(monkeypatch):
    monkeypatch.setattr(interface, "DEADLINE", 0.05)
    release = threading.Event()
    with pytest.raises(BrokerError, match="did not answer"):
        interface.abandon_if_late(release.wait)
    release.set()
