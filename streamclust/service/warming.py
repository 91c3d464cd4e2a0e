"""Warms a classifier up beside a running worker.

Compiling a kernel holds the interpreter's lock for long enough to stall the worker's loop, while
loading one from numba's cache does not. So a child compiles whatever the cache lacks.
"""

import threading
from collections.abc import Callable
from contextlib import suppress

from numba.core import event

from streamclust.pipeline.classifier import Classifier
from streamclust.retrain.reports import StepFailed
from streamclust.storage import unpack


class _NotCompiled(Exception):
    pass


class _NoCompiling(event.Listener):  # type: ignore[misc]
    """numba tells a listener of every thread's compiling, so this one knows its own."""

    def __init__(self) -> None:
        self._thread = threading.current_thread()

    def on_start(self, _: object) -> None:
        if threading.current_thread() is self._thread:
            raise _NotCompiled

    def on_end(self, _: object) -> None:
        pass


def warm_up(
    classifier: Classifier, content: bytes, length: int, in_child: Callable[..., None]
) -> None:
    """`content` is the classifier, packed. Raises whatever an unsound estimator does."""
    try:
        with event.install_listener("numba:compile", _NoCompiling()):
            classifier.warm_up(length)
    except _NotCompiled:
        with suppress(StepFailed):  # if the model is at fault, the next line shows how
            in_child(_compile, content, length)
        classifier.warm_up(length)


def _compile(content: bytes, length: int) -> None:
    Classifier.restore(unpack(content), 1).warm_up(length)
