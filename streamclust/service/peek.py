"""Reads the first records of a topic, without joining a group or writing anything."""

from collections.abc import Iterator
from contextlib import closing

from streamclust.service.journal import Journal
from streamclust.service.settings import ServiceSettings
from streamclust.service.topics import Topic
from streamclust_connectors.batch import Batch, Source
from streamclust_connectors.errors import InputError
from streamclust_connectors.kafka.admin import Admin
from streamclust_connectors.kafka.interface import open_client
from streamclust_connectors.messages import MessageDecoder


def peek(settings: ServiceSettings, records: int) -> Iterator[Batch]:
    """About as many messages from each partition as make up `records`. Positions are offsets."""
    with closing(Admin(settings)) as admin:
        if not (shape := admin.describe(settings.topic)):
            raise InputError(f"there is no topic {settings.topic} at {settings.bootstrap_servers}")
        topic = Topic(settings.topic, shape.partitions, message_limit=0)
        client = open_client(settings, settings.group_id)
        with closing(Journal(admin, client, topic, lambda: None)) as journal:
            spans = [(number, span) for number, span in journal.news() if span.start < span.end]
            for number, span in spans:
                source = Source(f"{topic.name}, partition {number}", "its earliest messages")
                decoder, left = MessageDecoder(settings.text_fields), -(-records // len(spans))
                for messages in journal.messages(number, span):
                    batch = decoder.decode(messages.values, max_records=left)
                    yield batch.placed_at(messages.offsets, source)
                    if (left := left - len(batch) - len(batch.rejects)) <= 0:
                        break
