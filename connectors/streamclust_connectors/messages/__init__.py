"""Turns messages into batches of records, and records into messages."""

from streamclust_connectors.messages.decoder import MessageDecoder, compile_scanner
from streamclust_connectors.messages.records import encode_records

__all__ = ["MessageDecoder", "compile_scanner", "encode_records"]
