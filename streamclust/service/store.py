"""The state topic, as a worker and the `state` command both use it."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import msgspec

from streamclust.service.errors import StateError
from streamclust.service.journal import Journal
from streamclust.service.ring_log import read_patches
from streamclust.service.settings import ServiceSettings
from streamclust.service.topics import Topics, prepare_topics
from streamclust.storage import Snapshot, StorageError, pack, unpack
from streamclust_connectors.kafka.admin import Admin, Span
from streamclust_connectors.kafka.interface import Client, Writer, open_client

CHECKPOINT = "checkpoint"


class Origin(msgspec.Struct, frozen=True):
    """Whose state it is, and of what."""

    group: str
    topic: str
    topic_id: str
    partitions: int


class Checkpoint(NamedTuple):
    """One partition's state. It is the last entry of each of the partition's transactions."""

    origin: Origin
    offset: int  # of the next input message. This is the truth: the group's offset expires.
    pipeline: Snapshot | None  # None until something is learnt
    has_shared_ids: bool = False  # results have gone out with the ids of a shared model

    def pack(self) -> bytes:
        return pack(self._asdict() | {"origin": msgspec.to_builtins(self.origin)})

    @classmethod
    def unpack(cls, content: bytes) -> "Checkpoint":
        stored = unpack(content)
        try:
            origin = msgspec.convert(stored["origin"], Origin)
            offset = msgspec.convert(stored["offset"], int)
            return cls(origin, offset, stored["pipeline"], bool(stored["has_shared_ids"]))
        except (KeyError, msgspec.ValidationError) as error:
            raise StorageError(f"it is not a checkpoint ({error})") from None


class StateStore:
    """Fences partitions and reads their checkpoints."""

    def __init__(
        self,
        settings: ServiceSettings,
        admin: Admin,
        client: Client,
        topics: Topics,
        progress: Callable[[], None],
    ) -> None:
        self.settings = settings
        self.admin = admin
        self.client = client
        self.topics = topics
        self.progress = progress
        self.origin = Origin(settings.group_id, topics.input, topics.input_id, topics.partitions)
        self.shares_ids = topics.partitions > 1 and not settings.model_per_key
        self.journal = Journal(admin, client, topics.state, progress)

    def fence(self, partition: int) -> Writer:
        """Become a partition's only writer.

        Its transactional id is the same for every worker. So Kafka settles the last owner's open
        transaction at once, and refuses all that it sends later, whatever it still believes.
        """
        transactional_id = f"streamclust.{self.settings.topic_prefix}.{partition}"
        return self.client.writer(transactional_id, message_limit=self.topics.message_limit)

    def read(self, partition: int, span: Span) -> Checkpoint | None:
        """The last checkpoint, or None if nothing was ever committed. Raises StateError."""
        with self.naming_damage(partition):
            entry = self.journal.last(partition, span, CHECKPOINT)
            if entry:
                checkpoint = Checkpoint.unpack(entry.open())
                read_patches(self.journal, partition, span, checkpoint.pipeline)
                return checkpoint
            if sum(len(messages.offsets) for messages in self.journal.messages(partition, span)):
                raise StorageError("it holds messages, but no checkpoint")
        return None

    def last_committed(self, partition: int) -> Checkpoint | None:
        """For one who does not own the partition."""
        return self.read(partition, self.journal.span(partition, fenced=False))

    def check_origin(self, checkpoint: Checkpoint) -> None:
        """Raise StateError if the checkpoint is another service's."""
        stored, name = checkpoint.origin, self.topics.state.name
        if stored.topic != self.origin.topic:
            raise StateError(
                f"{name} holds the state of topic {stored.topic}: choose another --prefix"
            )
        if stored.group != self.origin.group:
            raise StateError(
                f"{name} belongs to group {stored.group}: join it with --group {stored.group}, "
                "or give this group topics of its own with --prefix"
            )

    @contextmanager
    def naming_damage(self, partition: int, topic: str | None = None) -> Iterator[None]:
        """Turn a StorageError into a StateError that says where, and what to do."""
        try:
            yield
        except StorageError as error:
            raise StateError(
                f"cannot use the state in {topic or self.topics.state.name}, partition "
                f"{partition}: {error}. To replace it, use `streamclust state import` with a "
                "backup, or `streamclust state reset`"
            ) from None


@contextmanager
def open_store(
    settings: ServiceSettings,
    progress: Callable[[], None] = lambda: None,
    *,
    existing: bool = False,
) -> Iterator[StateStore]:
    """Makes the topics that are missing, unless the service must be an `existing` one."""
    client = open_client(settings, settings.group_id)
    with closing(Admin(settings)) as admin:
        if existing and admin.describe(name := f"{settings.topic_prefix}.state") is None:
            raise StateError(f"no service has run on topic {settings.topic}: there is no {name}")
        store = StateStore(settings, admin, client, prepare_topics(admin, settings), progress)
        with closing(store.journal):
            yield store
