import pytest

from benchmarks.rig.broker import Broker
from benchmarks.rig.local import free_port
from benchmarks.rig.proxy import Proxy, relayed_listener
from streamclust.online import compile_kernels
from tests.kafka_fixtures import client, require, topic  # noqa: F401
from tests.service.harness import Service


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Apache Kafka. Clients that use port + 3 reach it through the `relay` fixture."""
    require("java", "mvn")
    compile_kernels()
    port = free_port(4)
    properties = relayed_listener(port, port + 3) + "log.cleaner.backoff.ms=200\n"
    with Broker(tmp_path_factory.mktemp("broker"), port, properties) as running:
        yield running


@pytest.fixture
def relay(broker):
    with Proxy(broker.port + 3, broker.port + 2) as proxy:
        yield proxy


@pytest.fixture
def service(broker, topic):  # noqa: F811
    """On the default client. For what no client could change."""
    made = Service(broker, topic)
    yield made
    for worker in made.workers:
        worker.stop()


@pytest.fixture
def each_service(service, client):  # noqa: F811
    """On each client in turn."""
    service.client = client
    return service
