"""Turns messages into batches of records, and records into messages."""

from streamclust_connectors.messages.decoder import MessageDecoder
from streamclust_connectors.messages.records import encode_records

__all__ = ["MessageDecoder", "encode_records"]
