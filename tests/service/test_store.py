"""State or topics that cannot be trusted stop the worker, which says what to do."""

import struct

import pytest

from benchmarks.rig.local import wait_until
from benchmarks.rig.traffic import readings
from streamclust.service.errors import StateError, TopicError
from streamclust.service.journal import to_chunks
from streamclust.service.replacing import replace_state
from streamclust.service.store import CHECKPOINT, Checkpoint, open_store
from streamclust.storage import FORMAT_VERSION


@pytest.fixture
def used(service):
    service.create()
    service.process(readings(300))
    return service


def flip_a_byte(checkpoint, topic):
    keys, (value,) = to_chunks(CHECKPOINT, checkpoint.pack(), topic)
    return keys, [value[:-9] + bytes([value[-9] ^ 1]) + value[-8:]]


def lose_a_chunk(checkpoint, topic):
    keys, values = to_chunks(CHECKPOINT, checkpoint.pack(), topic._replace(message_limit=1200))
    return keys[:-1], values[:-1]


def write_text(checkpoint, topic):
    return [b"checkpoint#0"], [b"not a checkpoint at all"]


def delete(checkpoint, topic):
    return [b"checkpoint#0"], [None]


def lose_the_model(checkpoint, topic):
    unsound = checkpoint._replace(pipeline={**checkpoint.pipeline, "model": {}})
    return to_chunks(CHECKPOINT, unsound.pack(), topic)


def use_a_newer_format(checkpoint, topic):
    content = checkpoint.pack()
    newer = content[:8] + struct.pack("<I", FORMAT_VERSION + 1) + content[12:]
    return to_chunks(CHECKPOINT, newer, topic)


def test_damaged_or_newer_state_is_refused_until_it_is_reset(used):
    with open_store(used.settings()) as store:
        checkpoint, topic = store.read(0, store.journal.span(0, fenced=False)), store.topics.state
    assert isinstance(checkpoint, Checkpoint)
    damages = (flip_a_byte, lose_a_chunk, write_text, delete, lose_the_model, use_a_newer_format)
    for damage in damages:
        keys, values = damage(checkpoint, topic)
        used.broker.send(topic.name, values, keys)
        refusal = used.start().refusal()

        assert isinstance(refusal, StateError), damage.__name__
        assert f"{topic.name}, partition 0" in str(refusal)
        assert "streamclust state reset" in str(refusal)
    assert "upgrade streamclust" in str(refusal)

    with open_store(used.settings()) as store:
        assert replace_state(store, None, "current") == {0: 300}
    used.process(readings(10))
    assert [result["offset"] for result in used.results()] == list(range(310))


def test_settings_that_would_change_the_model_are_refused_by_name(used):
    for change in ({"max_clusters": 8}, {"model_per_key": True}, {"ignore": ["x0"]}):
        refusal = used.start(**change).refusal()

        assert isinstance(refusal, StateError)
        assert "--" + next(iter(change)).replace("_", "-") in str(refusal)


def test_other_settings_may_change(used):
    used.process(readings(10), client="librdkafka", session_timeout=20, ignore=["unseen"])

    assert len(used.results()) == 310


def test_a_second_group_or_topic_on_the_prefix_is_refused_and_disturbs_nobody(used):
    used.broker.create(f"{used.topic}-other")
    with used.start() as rightful:
        rightful.wait_for_partitions(1)
        assert f"belongs to group {used.group}" in str(used.start(group="other").refusal())
        stranger = used.start(topic=f"{used.topic}-other", prefix=used.topic)
        assert f"holds the state of topic {used.topic}" in str(stranger.refusal())
        used.send(readings(10))
        wait_until(lambda: rightful.metric("streamclust_records_total") == 10, "results")
        assert rightful.metric("streamclust_recoveries_total") == 0


def test_another_prefix_is_a_service_of_its_own(used):
    with used.start(prefix=f"{used.topic}-trial", max_clusters=3) as trial:
        wait_until(lambda: trial.metric("streamclust_records_total") == 300, "results")

    assert len(list(used.broker.answers(f"{used.topic}-trial.clusters"))) == 300
    assert len(used.results()) == 300


def test_a_lost_state_topic_is_no_fresh_start(used):
    remake(used, f"{used.topic}.state", cleanup_policy="compact")

    assert "holds no state for it" in str(used.start().refusal())


def test_an_input_topic_made_anew_is_refused(used):
    remake(used, used.topic)
    used.send(readings(500))

    assert "cut short or made anew" in str(used.start().refusal())
    with open_store(used.settings()) as store:
        assert replace_state(store, None, "current") == {0: 0}


def test_lost_state_is_no_fresh_start_even_after_the_groups_offsets_expire(used):
    remake(used, f"{used.topic}.state", cleanup_policy="compact")
    used.broker.admin.delete_groups([used.group])

    assert "has had results for partition 0" in str(used.start().refusal())


def test_a_lost_shared_model_and_a_change_to_models_by_key_are_refused(service):
    service.create(2)
    service.process(readings(600), partitions=2)
    assert "--model-per-key" in str(service.start(model_per_key=True).refusal())

    remake(service, f"{service.topic}.shared", cleanup_policy="compact")
    assert "has lost the shared model" in str(service.start().refusal())


def test_exporting_from_a_mistyped_prefix_makes_no_topics(used):
    settings = used.settings(prefix=f"{used.topic}-typo")
    with pytest.raises(StateError, match="no service has run"), open_store(settings, existing=True):
        pass

    assert not [name for name in used.broker.admin.list_topics() if "-typo" in name]


def remake(service, topic, **configuration):
    service.broker.admin.delete_topics([topic])
    wait_until(lambda: topic not in service.broker.admin.list_topics(), "the deletion")
    service.broker.create(topic, **configuration)


@pytest.mark.parametrize(
    ("suffix", "policy", "advice"),
    [
        ("state", "delete", "would expire"),
        ("state", "compact,delete", "would expire"),
        ("clusters", "compact", "set cleanup.policy=delete"),
    ],
)
def test_a_topic_that_would_lose_data_is_refused(service, suffix, policy, advice):
    service.create()
    service.broker.create(f"{service.topic}.{suffix}", cleanup_policy=policy)
    refusal = service.start().refusal()

    assert isinstance(refusal, TopicError)
    assert advice in str(refusal)
