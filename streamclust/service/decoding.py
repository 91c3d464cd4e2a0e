"""From messages to a batch, with the rejects that are Kafka's doing and not the content's."""

from streamclust.service.answers import MAX_KEY_BYTES
from streamclust_connectors.batch import Batch, Reject, RejectReason
from streamclust_connectors.kafka.interface import UNREADABLE, Messages
from streamclust_connectors.messages import MessageDecoder

_LONG_KEY = f"its Kafka key is longer than {MAX_KEY_BYTES:,} bytes"
_BAD_HEADER = (
    "kafka-python cannot read it, as it or an earlier message of its producer's batch has a header "
    "whose name is not UTF-8; --client librdkafka reads such messages"
)


def decode_messages(decoder: MessageDecoder, messages: Messages, max_records: int) -> Batch:
    keys, values = messages.keys, messages.values
    # A result goes under its input's key, and must fit a message.
    if max(map(len, filter(None, keys)), default=0) > MAX_KEY_BYTES:
        values = [None if _is_long(key) else value for key, value in zip(keys, values, strict=True)]
    batch = decoder.decode(values, max_records=max_records)
    batch.rejects = [_with_its_cause(reject, messages) for reject in batch.rejects]
    return batch


def _with_its_cause(reject: Reject, messages: Messages) -> Reject:
    if _is_long(messages.keys[reject.position]):
        return reject._replace(reason=RejectReason.BAD_KEY, detail=_LONG_KEY)
    if messages.values[reject.position] is UNREADABLE:
        return reject._replace(reason=RejectReason.NOT_UTF8, detail=_BAD_HEADER)
    return reject


def _is_long(key: bytes | None) -> bool:
    return len(key or b"") > MAX_KEY_BYTES
