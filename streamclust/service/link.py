"""A connection to the topics of retraining, for a worker, the trainer or a command."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from streamclust.service.journal import Journal
from streamclust.service.settings import ServiceSettings
from streamclust.service.topics import RetrainingTopics, Topic, prepare_retraining_topics
from streamclust_connectors.kafka.admin import Admin
from streamclust_connectors.kafka.interface import Client, Writer, open_client


@dataclass(frozen=True)
class Link:
    admin: Admin
    client: Client
    topics: RetrainingTopics
    progress: Callable[[], None]
    resources: ExitStack

    def journal(self, topic: Topic) -> Journal:
        journal = Journal(self.admin, self.client, topic, self.progress)
        return self.resources.enter_context(closing(journal))

    @contextmanager
    def transaction(self, topic: Topic) -> Iterator[Writer]:
        """As the topic's only writer: if another begins meanwhile, this one cannot commit."""
        writer = self.client.writer(f"streamclust.{topic.name}", message_limit=topic.message_limit)
        with closing(writer):
            writer.begin()
            yield writer
            writer.flush()
            writer.commit()

    def send(self, topic: Topic, keys: Sequence[bytes], values: Sequence[bytes | None]) -> None:
        send_now(self.client, topic, keys, values)


def send_now(
    client: Client, topic: Topic, keys: Sequence[bytes], values: Sequence[bytes | None]
) -> None:
    """To a topic of one partition and many writers, outside any transaction."""
    with closing(client.writer(None, message_limit=topic.message_limit)) as writer:
        writer.send(topic.name, 0, keys, values)
        writer.flush()


@contextmanager
def open_link(
    settings: ServiceSettings, progress: Callable[[], None] = lambda: None
) -> Iterator[Link]:
    """Makes the topics that are missing. `progress` is called all through a long read."""
    client = open_client(settings, settings.group_id)
    with closing(Admin(settings)) as admin, ExitStack() as resources:
        yield Link(admin, client, prepare_retraining_topics(admin, settings), progress, resources)
