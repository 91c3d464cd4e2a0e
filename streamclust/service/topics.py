"""The service's topics: their names, making them, and checking that they are safe to use."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

from streamclust.service.errors import TopicError
from streamclust.service.settings import ServiceSettings
from streamclust_connectors.kafka.admin import Admin, TopicInfo
from streamclust_connectors.kafka.interface import BrokerError

MAX_MESSAGE_LIMIT = 1_000_000  # what Kafka's consumers expect by default
MIN_MESSAGE_LIMIT = 16 << 10
_FRAMING = 1024  # of a message and its batch, at most

_RECORDS = {"cleanup.policy": "delete"}
# Only closed segments are compacted, so they are kept short.
_STATE = {"cleanup.policy": "compact", "segment.bytes": str(64 << 20), "segment.ms": "600000"}
_WINDOWS = _RECORDS | {
    "retention.bytes": str(256 << 20),
    "retention.ms": "-1",
    "segment.bytes": str(32 << 20),
}
# Not compacted: a producer that keys its labels by device would lose all but the last of each.
_LABELS = _RECORDS | {"retention.bytes": "-1", "retention.ms": "-1"}

log = logging.getLogger(__name__)


class Topic(NamedTuple):
    name: str
    partitions: int
    message_limit: int

    @property
    def room(self) -> int:
        """The most bytes in the key and value of one message."""
        return self.message_limit - _FRAMING


@dataclass(frozen=True)
class Topics:
    input: str
    input_id: str
    partitions: int
    results: Topic
    rejects: Topic
    events: Topic
    control: Topic  # what operators say of clusters
    state: Topic  # partition P holds the state of input partition P
    shared: Topic | None  # what several partitions tell each other; see `board`
    windows: Topic | None = None  # for the trainer

    @property
    def message_limit(self) -> int:
        """The limit of them all, as one writer serves them all."""
        return self.state.message_limit


class RetrainingTopics(NamedTuple):
    windows: Topic
    labels: Topic
    control: Topic  # what operators say of clusters
    models: Topic
    sample: Topic
    events: Topic


def prepare_topics(admin: Admin, settings: ServiceSettings) -> Topics:
    """Make the topics that are missing, like the input in shape. Raises TopicError."""
    shape = _input_shape(admin, settings)
    plans = {"clusters": (shape, _RECORDS), "rejected": (shape, _RECORDS), "state": (shape, _STATE)}
    plans |= {"events": (shape, _RECORDS), "control": (shape._replace(partitions=1), _STATE)}
    if shape.partitions > 1:
        plans["shared"] = (shape._replace(partitions=shape.partitions + 1), _STATE)
    if settings.window:
        plans["windows"] = (shape, _WINDOWS)
    made = _prepare_all(admin, settings, plans)
    limit = min(topic.message_limit for topic in made.values())
    made = {suffix: topic._replace(message_limit=limit) for suffix, topic in made.items()}
    return Topics(
        input=settings.topic,
        input_id=shape.id,
        partitions=shape.partitions,
        results=made["clusters"],
        rejects=made["rejected"],
        events=made["events"],
        control=made["control"],
        state=made["state"],
        shared=made.get("shared"),
        windows=made.get("windows"),
    )


def prepare_retraining_topics(admin: Admin, settings: ServiceSettings) -> RetrainingTopics:
    """Raises TopicError."""
    shape = _input_shape(admin, settings)
    single = shape._replace(partitions=1)
    plans = {"windows": (shape, _WINDOWS), "labels": (single, _LABELS), "events": (shape, _RECORDS)}
    plans |= dict.fromkeys(("control", "models", "sample"), (single, _STATE))
    return RetrainingTopics(**_prepare_all(admin, settings, plans))


def message_limit(configuration: dict[str, str]) -> int:
    return min(int(configuration["max.message.bytes"]), MAX_MESSAGE_LIMIT)


def _input_shape(admin: Admin, settings: ServiceSettings) -> TopicInfo:
    shape = admin.describe(settings.topic)
    if shape is None:
        raise TopicError(
            f"topic {settings.topic} does not exist at {settings.bootstrap_servers}: "
            "create it, or fill it with `streamclust feed`"
        )
    return shape


def _prepare_all(
    admin: Admin, settings: ServiceSettings, plans: dict[str, tuple[TopicInfo, dict[str, str]]]
) -> dict[str, Topic]:
    names = {suffix: f"{settings.topic_prefix}.{suffix}" for suffix in plans}
    if settings.topic in names.values():
        raise TopicError(f"{settings.topic} would be both input and output: change --prefix")
    return {suffix: _prepare(admin, names[suffix], *plan) for suffix, plan in plans.items()}


def _prepare(admin: Admin, name: str, shape: TopicInfo, wanted: dict[str, str]) -> Topic:
    found = admin.describe(name)
    if found is None:
        try:
            admin.create(name, shape, wanted)
        except BrokerError as error:
            raise BrokerError(f"cannot create topic {name}: {error}") from error
    partitions = (found or shape).partitions
    configuration = admin.configuration(name)
    policy = configuration["cleanup.policy"]
    if wanted is _STATE:
        if policy != "compact":
            raise TopicError(
                f"topic {name} has cleanup.policy={policy}, so the state in it would expire: "
                "set cleanup.policy=compact"
            )
    elif wanted is _LABELS:
        if "delete" in policy and configuration["retention.ms"] != "-1":
            log.warning("the labels in %s will expire: set its retention.ms to -1", name)
    elif "compact" in policy:
        raise TopicError(
            f"topic {name} has cleanup.policy={policy}, which would drop all but the last "
            "message of each key: set cleanup.policy=delete"
        )
    if name.endswith(".control") and partitions > 1:
        raise TopicError(f"topic {name} has {partitions} partitions: make it anew with one")
    # An entry's chunks must not mingle with another writer's.
    if wanted in (_STATE, _WINDOWS) and partitions < shape.partitions:
        admin.grow(name, partitions := shape.partitions)
    if message_limit(configuration) < MIN_MESSAGE_LIMIT:
        raise TopicError(f"topic {name} needs max.message.bytes of {MIN_MESSAGE_LIMIT} or more")
    return Topic(name, partitions, message_limit(configuration))
