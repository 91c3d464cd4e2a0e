"""Keeps a place in the consumer group, on a thread of its own."""

import threading
import time

from streamclust_connectors.errors import ExpectedError
from streamclust_connectors.kafka.interface import LEAVE_TIMEOUT, STALL_TIMEOUT, BrokerError, Member


class Membership:
    """Says which partitions are ours. Slow work elsewhere neither causes nor delays a rebalance.

    The member polls without a break, which kafka-python needs: it throws away a join that
    finishes between two polls.
    """

    def __init__(self, member: Member) -> None:
        self._member = member
        self._partitions: frozenset[int] | None = None
        self._failure: ExpectedError | None = None
        self._last_asked = time.monotonic()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._take_part, name="membership", daemon=True)
        self._thread.start()

    @property
    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    def partitions(self) -> frozenset[int] | None:
        """The partitions held, or None while joining. A caller that stops asking loses them."""
        if self.has_ended:
            raise self._failure or BrokerError("left the group, as no work was being done")
        self._last_asked = time.monotonic()
        return self._partitions

    def close(self) -> None:
        """Leave the group, so that the others need not wait for the session to time out."""
        self._closing.set()
        self._thread.join(timeout=LEAVE_TIMEOUT + 1)

    def _take_part(self) -> None:
        try:
            while not self._closing.is_set():
                if time.monotonic() - self._last_asked > STALL_TIMEOUT:
                    break
                self._partitions = self._member.poll()
        except ExpectedError as error:
            self._failure = error
        finally:
            self._member.close()
