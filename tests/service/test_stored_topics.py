"""Topics that each released format wrote must open whole."""

import json

import msgspec
import polars as pl

from streamclust_connectors.messages import encode_records
from tests.formats.fixture import stored  # noqa: F401
from tests.formats.make import SETTINGS, TOPIC, TRAINING, succeed
from tests.service.harness import Service


def test_a_service_carries_on_from_stored_topics(stored, broker, tmp_path):  # noqa: F811
    (service := Service(broker, TOPIC)).create(partitions=2)
    try:
        for name, messages in msgspec.msgpack.decode(
            (stored / "topics.msgpack").read_bytes()
        ).items():
            homes, keys, values = zip(*messages, strict=True)
            count = {"state": 2, "windows": 2, "shared": 3}.get(name, 1)
            kept = (
                {"retention_ms": -1}
                if name in ("windows", "labels")
                else {"cleanup_policy": "compact"}
            )
            broker.create(f"{TOPIC}.{name}", count, **kept)
            broker.send(f"{TOPIC}.{name}", values, keys, homes)

        # The input topic is a new one, so the state is moved over as the manual says.
        succeed(service.command("state", "export", tmp_path / "state"))
        anew = "--from", "earliest", "--replace"
        succeed(service.command("state", "import", tmp_path / "state", *anew))
        assert "healthy" in succeed(service.command("models", "list"))
        succeed(service.command("retrain", "--once", "--force", *TRAINING))
        first, second = json.loads(succeed(service.command("models", "list", "--json")))["models"]
        assert first["classes"] == second["classes"]

        succeed(service.command("models", "rollback", 1))
        plant = pl.read_csv(stored / "plant.csv").with_columns(pl.col("time") + 700).head(100)
        service.process(
            encode_records(plant), [pump.encode() for pump in plant["pump"]], **SETTINGS
        )
        results = service.results()
        assert "usual" in {result.get("name") for result in results}
        assert results[20]["model"] == 1  # a stored window was completed, in fewer than 16 records
    finally:
        broker.admin.delete_topics([t for t in broker.admin.list_topics() if t.startswith(TOPIC)])
