"""The events topic. Each message is one event as JSON, under the key that the event is about."""

from collections.abc import Sequence

import msgspec

from streamclust.pipeline.events import Event
from streamclust.service.topics import Topic
from streamclust_connectors.kafka.interface import Writer


def send_events(writer: Writer, topic: Topic, events: Sequence[Event], partition: int = 0) -> None:
    """Add events to the writer's transaction. Those of no input partition go to the first."""
    if events:
        keys = [key.encode() if (key := event.get("key")) else None for event in events]
        values = [
            _encode(event, topic.room - len(key or b""))
            for event, key in zip(events, keys, strict=True)
        ]
        writer.send(topic.name, partition % topic.partitions, keys, values)


def _encode(event: Event, room: int) -> bytes:
    """Only an explanation can make an event too large, and then it is left out."""
    value = msgspec.json.encode(event)
    return value if len(value) <= room else msgspec.json.encode(event | {"why": []})
