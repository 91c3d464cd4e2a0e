"""TLS, mutual TLS and SASL on the broker, and that secrets stay secret."""

import re
from contextlib import closing

import pytest
from pydantic import ValidationError

from benchmarks.rig.local import wait_until
from benchmarks.rig.traffic import readings
from benchmarks.rig.worker import WorkerProcess
from streamclust_connectors.kafka import connecting, librdkafka
from streamclust_connectors.kafka.admin import Admin
from streamclust_connectors.kafka.connection import Connection
from streamclust_connectors.kafka.interface import BrokerError, open_client
from tests.connectors.kafka.conftest import KEY_PASSWORD, PASSWORD

SASL = {"security_protocol": "SASL_SSL", "sasl_username": "worker", "sasl_password": PASSWORD}


@pytest.fixture
def connect(broker, certificates, monkeypatch):
    monkeypatch.setattr(connecting, "CONNECT_TIMEOUT_MS", 60_000)  # a first handshake is slow

    def connect(listener, host="127.0.0.1", **settings):
        usual = {"security_protocol": "SSL", "ssl_ca_file": certificates / "ca.pem"}
        return Connection(bootstrap_servers=f"{host}:{broker.ports[listener]}", **usual | settings)

    return connect


def test_each_way_of_connecting_carries_messages(broker, connect, certificates, client, topic):
    user = {"ssl_certificate_file": certificates / "user.pem", "ssl_key_password": KEY_PASSWORD}
    connections = [
        connect("TLS", client=client),
        connect("MUTUAL", client=client, ssl_key_file=certificates / "user.key", **user),
        *(
            connect("SASL", client=client, sasl_mechanism=mechanism, **SASL)
            for mechanism in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
        ),
    ]
    broker.create(topic)
    for connection in connections:
        with closing(open_client(connection, topic).writer(None, message_limit=10_000)) as writer:
            writer.send(topic, 0, [None], [b"hello"])
            writer.flush()

    assert [message.value() for message in broker.messages(topic)] == [b"hello"] * 5


@pytest.mark.parametrize(
    ("listener", "settings", "cause"),
    [
        ("TLS", {"ssl_ca_file": None}, "certificate verify failed"),
        ("TLS", {"host": "localhost"}, "Hostname mismatch"),
        ("MUTUAL", {}, ""),
        (
            "SASL",
            {**SASL, "sasl_password": "a-wrong-password"},
            "(credentials|Authentication failed)",
        ),
    ],
    ids=["unknown authority", "another name", "no certificate", "wrong password"],
)
def test_neither_client_trusts_or_gets_in_without_proof(
    connect, topic, monkeypatch, listener, settings, cause
):
    def is_refused_for_that_cause():
        with pytest.raises(BrokerError, match="cannot connect to Kafka at") as refusal:
            Admin(connect(listener, **settings))
        assert "a-wrong-password" not in str(refusal.value)
        connecting.CONNECT_TIMEOUT_MS *= 2  # in case the broker was too busy to say why
        return re.search(cause, str(refusal.value))

    monkeypatch.setattr(connecting, "CONNECT_TIMEOUT_MS", 1500)
    wait_until(is_refused_for_that_cause, f"a refusal that says {cause}")

    trusted = open_client(connect("TLS", client="librdkafka"), topic)
    trusted.writer(topic, message_limit=10_000).close()
    monkeypatch.setattr(librdkafka, "DEADLINE", 1.5)
    client = open_client(connect(listener, client="librdkafka", **settings), topic)
    with pytest.raises(BrokerError):
        client.writer(topic, message_limit=10_000)


def test_a_worker_runs_over_tls_and_scram_and_shows_no_secret(
    broker, certificates, client, topic, tmp_path
):
    (tmp_path / "password").write_text(PASSWORD + "\n")
    settings = {
        "security_protocol": "SASL_SSL",
        "ssl_ca_file": certificates / "ca.pem",
        "ssl_certificate_file": certificates / "user.pem",
        "ssl_key_file": certificates / "user.key",
        "ssl_key_password": KEY_PASSWORD,
        "sasl_username": "worker",
        "sasl_password_file": tmp_path / "password",
        "client": client,
    }
    environment = {f"STREAMCLUST_{name.upper()}": str(value) for name, value in settings.items()}
    broker.create(topic)
    broker.send(topic, readings(5000))
    address = f"127.0.0.1:{broker.ports['SASL']}"
    with WorkerProcess(address, topic, tmp_path / "log", environment=environment) as worker:
        worker.wait_until_ready()
        wait_until(lambda: worker.metric("streamclust_records_total") == 5000, "the results")
        shown = "".join(worker.get(path)[1] for path in ("/metrics", "/healthz", "/readyz"))
        assert worker.stop() == 0

    assert len(list(broker.answers(f"{topic}.clusters"))) == 5000
    for secret in (PASSWORD, KEY_PASSWORD):
        assert secret not in shown + worker.log


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"sasl_username": "worker", "sasl_password": PASSWORD}, "need security_protocol"),
        ({"security_protocol": "SASL_SSL", "sasl_password": PASSWORD}, "needs sasl_username"),
        ({"ssl_ca_file": __file__}, "need security_protocol"),
        ({"security_protocol": "SSL", "ssl_key_file": __file__}, "go together"),
        ({"bootstrap_servers": f"worker:{PASSWORD}@broker:9092"}, "should be HOST:PORT"),
    ],
)
def test_security_settings_that_would_do_nothing_are_refused(settings, complaint):
    with pytest.raises(ValidationError, match=complaint) as refusal:
        Connection(**settings)
    assert PASSWORD not in str(refusal.value)


def test_settings_print_without_their_secrets():
    connection = Connection(**SASL)
    assert PASSWORD not in f"{connection} {connection!r} {connection.model_dump_json()}"
