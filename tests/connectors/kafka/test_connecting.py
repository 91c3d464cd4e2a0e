import socket
import threading

import pytest

from streamclust_connectors.kafka import connecting
from streamclust_connectors.kafka.admin import Admin
from streamclust_connectors.kafka.connection import Connection
from streamclust_connectors.kafka.interface import BrokerError


@pytest.fixture
def silent():
    """A server that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_a_silent_server_in_the_list_is_passed_over(broker, silent, monkeypatch):
    make = connecting._make

    def pick_the_first(kind, options):
        first = options["bootstrap_servers"].split(",")[0]
        tried.append(first)
        patience = 50 if first == silent else 60_000
        return make(kind, options | {"bootstrap_servers": first, "bootstrap_timeout_ms": patience})

    tried = []
    monkeypatch.setattr(connecting, "_make", pick_the_first)
    for _ in range(2):
        Admin(Connection(bootstrap_servers=f"{silent},{broker.address}")).close()

    assert tried == [silent, silent, broker.address, broker.address]


def test_a_failure_to_connect_leaves_no_thread_behind(silent, monkeypatch):
    monkeypatch.setattr(connecting, "CONNECT_TIMEOUT_MS", 50)
    before = set(threading.enumerate())
    with pytest.raises(BrokerError, match="cannot connect"):
        Admin(Connection(bootstrap_servers=silent))

    assert not [t for t in set(threading.enumerate()) - before if "streamclust" in t.name]
