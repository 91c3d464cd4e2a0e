"""Makes kafka-python's objects, and turns their failures into ours."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, TypeVar

from kafka.cluster import ClusterMetadata
from kafka.errors import InvalidSessionTimeoutError, KafkaError, KafkaTimeoutError

from streamclust_connectors.kafka.connection import Connection
from streamclust_connectors.kafka.interface import (
    DEADLINE,
    REQUEST_TIMEOUT,
    BrokerError,
    SessionTimeoutRefused,
    abandon_if_late,
)

T = TypeVar("T")

CONNECT_TIMEOUT_MS = 4000
RETRY_MS = 20

# Consumers and producers take these two settings, but do not hand them on to where they are used.
ClusterMetadata.DEFAULT_CONFIG.update(allow_auto_create_topics=False, retry_backoff_ms=RETRY_MS)

_OPTION_NAMES = {
    "security_protocol": "security_protocol",
    "ssl_ca_file": "ssl_cafile",
    "ssl_certificate_file": "ssl_certfile",
    "ssl_key_file": "ssl_keyfile",
    "ssl_key_password": "ssl_password",
    "sasl_mechanism": "sasl_mechanism",
    "sasl_username": "sasl_plain_username",
    "sasl_password": "sasl_plain_password",
}

_last_answered: dict[str, str] = {}  # for each list of servers, the part of it that last worked


def connect(kind: Any, connection: Connection, **settings: Any) -> Any:
    """A consumer, producer or admin client. Raises what the library does.

    The library picks a server at random, and spends all its time on it if that one is silent.
    So when the whole list fails, each server is tried alone.
    """
    servers, deadline = connection.bootstrap_servers, time.monotonic() + DEADLINE
    options = {
        "ssl_password": "",  # without one, OpenSSL would prompt for it
        **connection.options(_OPTION_NAMES),
        "client_id": "streamclust",
        "bootstrap_timeout_ms": CONNECT_TIMEOUT_MS,
        "request_timeout_ms": int(REQUEST_TIMEOUT * 1000),
        "reconnect_backoff_max_ms": 1000,
        **settings,
    }
    untried = [*dict.fromkeys([_last_answered.get(servers, servers), servers, *servers.split(",")])]
    while True:
        chosen = untried.pop(0)
        try:
            made = _make(kind, options | {"bootstrap_servers": chosen})
        except KafkaTimeoutError:
            if not untried or time.monotonic() > deadline:
                raise
        else:
            _last_answered[servers] = chosen
            return made


def _make(kind: Any, options: dict[str, Any]) -> Any:
    """One that fails to connect would leave its thread and sockets behind."""
    with ExitStack() as on_failure:

        def network(**settings: Any) -> Any:
            usual = kind.DEFAULT_CONFIG["kafka_client"](**settings)
            return on_failure.enter_context(closing(usual))

        made = kind(**options, kafka_client=network)
        on_failure.pop_all()
    return made


@contextmanager
def as_broker_errors(*others: type[Exception]) -> Iterator[None]:
    try:
        yield
    except InvalidSessionTimeoutError:
        raise SessionTimeoutRefused from None
    except (KafkaError, OSError, *others) as error:
        cause = next((item for item in error.args if isinstance(item, KafkaError)), error)
        raise BrokerError(str(cause)) from error


def within_deadline(call: Callable[[], T]) -> T:
    with as_broker_errors():
        return abandon_if_late(call)
