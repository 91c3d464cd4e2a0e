"""Keeps Python's collector from searching objects that are about to go by themselves."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For sending: kafka-python keeps a dozen objects for each message, until it is flushed."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
