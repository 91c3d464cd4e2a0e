"""The control topic: what operators say of clusters. It is compacted, and its values are JSON.

A key is `name/ID`, `pin/ID` or `freeze`, with `/KEY` after it for one key's model. A tombstone
takes back what was said. `ids` says when the ids last began again.
Readers pass over the kinds that they do not know.
"""

import logging
from collections.abc import Callable, Iterable
from contextlib import closing, suppress

import msgspec

from streamclust.online.clusterer import check_name
from streamclust.pipeline.controls import Controls, Order
from streamclust.pipeline.rings import MAX_KEY_BYTES
from streamclust.service.journal import Journal
from streamclust.service.link import send_now
from streamclust.service.store import StateStore
from streamclust_connectors.kafka.interface import UNREADABLE, Messages

IDS = b"ids"

log = logging.getLogger(__name__)


class _Name(msgspec.Struct):
    name: str


class _Ids(msgspec.Struct, forbid_unknown_fields=True):
    since: float  # seconds since 1970


def encode_ids_since(since: float) -> bytes:
    return msgspec.json.encode(_Ids(since))


def ids_since(messages: Messages, otherwise: float) -> float:
    """When the ids last began again, if these messages say."""
    for key, value in zip(messages.keys, messages.values, strict=True):
        if key == IDS:
            with suppress(ValueError):
                otherwise = msgspec.json.decode(value or b"", type=_Ids).since
    return otherwise


def encode_orders(orders: Iterable[Order]) -> tuple[list[bytes], list[bytes | None]]:
    """The keys and values of their messages."""
    keys: list[bytes] = []
    values: list[bytes | None] = []
    for kind, key, cluster, value in orders:
        keys.append("/".join(str(p) for p in (kind, cluster, key) if p is not None).encode())
        values.append(msgspec.json.encode({kind: value}) if value else None)
    return keys, values


def decode_order(key: bytes | None, value: bytes | None) -> Order | None:
    """None for a kind that is not known. Raises ValueError for a message that is malformed."""
    kind, _, subject = (key or b"").partition(b"/")
    if kind not in (b"name", b"pin", b"freeze"):
        return None
    cluster, owner = None, subject
    if kind != b"freeze":
        number, _, owner = subject.partition(b"/")
        if not number.isdigit() or len(number) > 18:
            raise ValueError("its key has no cluster id")
        cluster = int(number)
    if len(owner) > MAX_KEY_BYTES:
        raise ValueError(f"no model has a key of more than {MAX_KEY_BYTES} bytes")
    whose = owner.decode() or None
    if kind == b"name":
        name = None if value is None else check_name(msgspec.json.decode(value, type=_Name).name)
        return Order("name", whose, cluster, name)
    said = {} if value is None else msgspec.json.decode(value, type=dict[str, bool])
    if kind == b"pin":
        return Order("pin", whose, cluster, said.get("pin"))
    return Order("freeze", whose, None, said.get("freeze"))


def take_orders(messages: Messages, controls: Controls, on_fault: Callable[[str], None]) -> None:
    """Whatever a message holds, it is obeyed or passed over."""
    for offset, key, value in zip(*messages[:3], strict=True):
        try:
            if value is UNREADABLE:
                raise ValueError("a header's name, in it or earlier in its batch, is not UTF-8")
            if order := decode_order(key, value):
                controls.take(order)
        except (ValueError, RecursionError) as error:  # the second is from deeply nested JSON
            on_fault(f"offset {offset}: {error}")


def send_order(store: StateStore, order: Order) -> None:
    send_now(store.client, store.topics.control, *encode_orders([order]))


class ControlLog:
    """Making one reads all that the control topic holds."""

    def __init__(self, store: StateStore, on_unreadable: Callable[[], None] = lambda: None) -> None:
        self.controls = Controls()
        self._topic = topic = store.topics.control
        self._on_unreadable = on_unreadable
        span = store.admin.span(topic.name, 0, settled=True)
        self.end = span.end
        if span.start < span.end:
            with closing(Journal(store.admin, store.client, topic, store.progress)) as journal:
                for messages in journal.messages(0, span):
                    self.take(messages)

    def take(self, messages: Messages) -> None:
        take_orders(messages, self.controls, self._pass_over)

    def _pass_over(self, fault: str) -> None:
        self._on_unreadable()
        log.warning("passed over a message of %s: %s", self._topic.name, fault)
