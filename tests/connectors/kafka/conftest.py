import subprocess

import pytest
from kafka.admin import UserScramCredentialUpsertion

from benchmarks.rig.broker import Broker
from benchmarks.rig.local import free_port
from tests.kafka_fixtures import client, require, topic  # noqa: F401

PASSWORD = "correct-horse-battery"
KEY_PASSWORD = "staple-of-the-key"


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder with an authority, what it has signed for the broker and a user, and a stranger."""
    require("openssl")
    folder = tmp_path_factory.mktemp("certificates")

    def issue(name, *flags):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem"]
        subprocess.run([*command, *flags], cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    issue("ca", "-noenc")
    issue("stranger", "-noenc")
    issue("broker", "-noenc", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    issue("user", "-passout", f"pass:{KEY_PASSWORD}", *signed)
    pair = [(folder / f"broker.{suffix}").read_text() for suffix in ("key", "pem")]
    (folder / "keystore.pem").write_text("".join(pair))
    return folder


@pytest.fixture(scope="session")
def broker(tmp_path_factory, certificates):
    """Apache Kafka, with `ports` for TLS, mutual TLS and SASL over TLS as well as a plain one."""
    require("java", "mvn")
    protocols = {"PLAIN": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"}
    protocols |= {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"}
    first = free_port(len(protocols))
    ports = {name: first + step for step, name in enumerate(protocols)}
    listeners = [f"{name}://127.0.0.1:{port}" for name, port in ports.items()]
    modules = "org.apache.kafka.common.security"
    scram = f"{modules}.scram.ScramLoginModule required;"
    settings = {
        "listeners": ",".join(listeners),
        "advertised.listeners": ",".join(listeners[:1] + listeners[2:]),
        "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
        "inter.broker.listener.name": "PLAIN",
        "auto.create.topics.enable": "true",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.sasl.plain.sasl.jaas.config": (
            f'{modules}.plain.PlainLoginModule required user_worker="{PASSWORD}";'
        ),
    }
    properties = "".join(f"{name}={value}\n" for name, value in settings.items())
    with Broker(tmp_path_factory.mktemp("broker"), first, properties) as running:
        running.ports = ports
        for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
            credential = UserScramCredentialUpsertion("worker", mechanism, PASSWORD)
            assert running.admin.alter_user_scram_credentials([credential]) == {"worker": None}
        yield running
