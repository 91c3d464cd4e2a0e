"""The models topic. Its entries are `model/V`, `card/V`, and `live`, which says what to serve.

A change is one transaction, by a writer that first fences all others and reads what they wrote.
So two writers never give out one version, or overwrite what they have not seen.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Annotated

import msgspec

from streamclust.observe.naming import Refusal
from streamclust.retrain.cards import MAX_MODEL_BYTES, Card, Change, History, Model, model_event
from streamclust.service.errors import ModelError
from streamclust.service.event_log import send_events
from streamclust.service.journal import Entry, to_chunks
from streamclust.service.link import Link
from streamclust.storage import StorageError, unpack
from streamclust_connectors.kafka.admin import Span
from streamclust_connectors.kafka.interface import Writer

KEPT_VERSIONS = 20
_MAX_VERSION = 2**31 - 1
_MAX_NOTE_BYTES = 8 << 20
_MAX_COMPRESSED = MAX_MODEL_BYTES + (1 << 20)


class Live(msgspec.Struct, frozen=True):
    version: Annotated[int, msgspec.Meta(ge=0, le=_MAX_VERSION)] = 0
    held: bool = False  # against the trainer


class Refused(ModelError):
    def __init__(self, version: int, reason: Refusal, detail: object) -> None:
        super().__init__(f"model {version} cannot be served: {detail}")
        self.reason = reason

    @classmethod
    def as_unreadable(cls, version: int, error: Exception) -> "Refused":
        is_newer = str(error).endswith("upgrade streamclust")
        return cls(version, Refusal.UNKNOWN_FORMAT if is_newer else Refusal.CORRUPT, error)


class Catalogue:
    def __init__(self, link: Link) -> None:
        self.live = Live()
        self.cards: dict[int, Card] = {}
        self._link = link
        self._topic = link.topics.models
        self._journal = link.journal(self._topic)
        self._places: dict[str, Span] = {}

    @property
    def history(self) -> History:
        cards = [card for _, card in sorted(self.cards.items())]
        return History(cards, self.live.version, self.live.held)

    def refresh(self, *, fenced: bool = False) -> dict[int, str]:
        """Read what is new. Returns the fault of each entry that was passed over, by offset."""
        faults = {}
        if span := dict(self._journal.news(fenced=fenced)).get(0):
            for entry in self._journal.entries(0, span, _MAX_NOTE_BYTES):
                try:
                    self._note(entry)
                except (ValueError, RecursionError) as error:  # as from deeply nested JSON
                    faults[entry.offsets.start] = f"{entry.name!r} is unreadable: {error}"
        return faults

    def lineage(self) -> Iterator[int]:
        """The live version, then the one that it replaced, and so on: what to fall back on."""
        version = self.live.version
        while version > 0:
            yield version
            earlier = max((other for other in self.cards if other < version), default=0)
            card = self.cards.get(version)
            version = card.replaces if card and card.replaces in (0, *self.cards) else earlier

    def check(self, version: int, length: int | None, channels: Collection[str]) -> Card:
        """Raises Refused if its card rules it out. With no channels, they are not known yet."""
        if not (card := self.cards.get(version)):
            raise Refused(version, Refusal.PARTIAL, "it has no card")
        if card.size > MAX_MODEL_BYTES:
            detail = f"it has {card.size:,} bytes, and the limit is {MAX_MODEL_BYTES:,}"
            raise Refused(version, Refusal.TOO_LARGE, detail)
        if length and card.window not in (None, length):
            detail = f"it was made for windows of {card.window} records, not {length}"
            raise Refused(version, Refusal.OTHER_CHANNELS, detail)
        if channels and (absent := [name for name in card.channels if name not in channels]):
            detail = f"it needs the channel {absent[0]!r}, which the stream lacks"
            raise Refused(version, Refusal.OTHER_CHANNELS, detail)
        return card

    def fetch(self, card: Card) -> Model:
        """Raises Refused unless it is whole and its checksum is right."""
        name, content = f"model/{card.version}", b""
        try:
            for entry in self._journal.entries(
                0, self._places.get(name, Span(0, 0)), _MAX_COMPRESSED
            ):
                content = entry.open_up_to(card.size + 1)
            if len(content) < card.size:
                detail = f"only {len(content):,} of its {card.size:,} bytes are there"
                raise Refused(card.version, Refusal.PARTIAL, detail)
            unpack(content)
        except StorageError as error:
            raise Refused.as_unreadable(card.version, error) from None
        return Model(card, content)

    def publish(self, model: Model, *, hold: bool = False, over: Live | None = None) -> Card | None:
        """Give it the next version and put it in service, unless what is live is not `over`."""
        with self._changing() as writer:
            if over is not None and self.live != over:
                return None
            card = msgspec.structs.replace(
                model.card,
                version=max([self.live.version, *self.cards]) + 1,
                replaces=self.live.version,
                created=time.time(),
                size=len(model.content),
            )
            self._drop_oldest(writer)
            self._put(writer, f"model/{card.version}", model.content)
            self._put(writer, f"card/{card.version}", msgspec.json.encode(card))
            self._make_live(writer, "model_published", card, hold or self.live.held)
        return card

    def roll_back(
        self, version: int | None, length: int | None = None, channels: Collection[str] = ()
    ) -> int:
        """Serve that version, or else the one before, and hold it.

        Raises ModelError, also if it does not suit windows of that length and those channels.
        """
        with self._changing() as writer:
            earlier = list(self.lineage())[1:]
            if version is None and not earlier:
                raise ModelError(f"{self._topic.name} has no earlier model to go back to")
            version = earlier[0] if version is None else version
            if version not in self.cards:
                kept = ", ".join(map(str, sorted(self.cards))) or "none"
                raise ModelError(f"{self._topic.name} has no model {version}; it keeps {kept}")
            card = self.fetch(self.check(version, length, channels)).card
            self._make_live(writer, "model_rolled_back", card, held=True)
        return version

    def release(self) -> bool:
        """Returns whether a model was held."""
        with self._changing() as writer:
            version, was_held = self.live.version, self.live.held
            if was_held:
                lost = Card(version=version, stage="", window=None, channels=[], classes={})
                self._make_live(writer, "model_released", self.cards.get(version, lost), False)
        return was_held

    @contextmanager
    def _changing(self) -> Iterator[Writer]:
        with self._link.transaction(self._topic) as writer:
            self.refresh(fenced=True)
            yield writer

    def _make_live(self, writer: Writer, change: Change, card: Card, held: bool) -> None:
        self._put(writer, "live", msgspec.json.encode(Live(card.version, held)))
        event = model_event(change, card, self.live.version, held) | {"at": time.time()}
        send_events(writer, self._link.topics.events, [event])

    def _put(self, writer: Writer, name: str, content: bytes) -> None:
        writer.send(self._topic.name, 0, *to_chunks(name, content, self._topic))

    def _drop_oldest(self, writer: Writer) -> None:
        for version in set(sorted(self.cards)[: 1 - KEPT_VERSIONS]) - {self.live.version}:
            for name in (f"card/{version}", f"model/{version}"):
                start, end = self._places.get(name, (0, 0))
                keys = [f"{name}#{chunk}".encode() for chunk in range(end - start)]
                writer.send(self._topic.name, 0, keys, [None] * len(keys))

    def _note(self, entry: Entry) -> None:
        kind, _, number = entry.name.partition("/")
        if not entry.compressed:
            self._places.pop(entry.name, None)
            if kind == "card":
                self.cards.pop(int(number), None)
            return
        if kind == "live":
            self.live = msgspec.json.decode(entry.open_up_to(_MAX_NOTE_BYTES), type=Live)
        elif kind == "card":
            card = msgspec.json.decode(entry.open_up_to(_MAX_NOTE_BYTES), type=Card)
            is_in_order = 0 <= card.replaces < card.version == int(number) <= _MAX_VERSION
            if not is_in_order or card.size <= 0:
                raise ValueError("its numbers make no sense")
            self.cards[card.version] = card
        elif kind != "model":
            raise ValueError("it is of no known kind")
        self._places[entry.name] = entry.offsets
