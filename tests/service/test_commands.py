"""`feed`, `run` and `state` as a user runs them."""

import json
import re
import socket
import subprocess
import time
import urllib.parse
from functools import partial

import pytest

from benchmarks.rig.local import free_port, wait_until
from benchmarks.rig.traffic import POISON, readings
from benchmarks.rig.worker import Endpoint, WorkerProcess
from streamclust import load
from streamclust.online import IBFsART
from tests.kafka_fixtures import require
from tests.service.harness import streamclust, verdicts


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def replayed(folder, *arguments):
    output = folder / "replayed.jsonl"
    done = streamclust("replay", *arguments, "--output", output)
    assert done.returncode == 0, done.stderr
    return verdicts(map(json.loads, output.read_text().splitlines()))


def start(service, folder, *flags):
    flags = ("--client", service.client, *flags)
    worker = WorkerProcess(service.broker.address, service.topic, folder / "worker.log", *flags)
    return worker.wait_until_ready()


def one_line(done):
    assert "Traceback" not in done.stderr
    (line,) = done.stderr.splitlines()
    return line


def test_run_equals_replay_across_a_sigterm(each_service, tmp_path):
    service, records = each_service, readings(6000)
    halves = [write_lines(tmp_path / f"{n}.jsonl", records[n : n + 3000]) for n in (0, 3000)]
    for half in halves:
        assert service.command("feed", half).stdout == f"sent 3,000 records to {service.topic}\n"
        service.sent += 3000
        with start(service, tmp_path) as worker:
            service.catch_up()
            assert worker.stop() == 0
        assert service.broker.admin.describe_groups([service.group])[service.group]["members"] == []

    assert [result["offset"] for result in service.results()] == list(range(6000))
    assert verdicts(service.results()) == replayed(tmp_path, *halves)
    # The clients' own warnings depend on how busy the broker is.
    assert not re.search("WARNING (?!kafka: |librdkafka: )", worker.log)


@pytest.mark.parametrize(
    ("name", "features"),
    [("powersupply/powersupply.arff", 2), ("nsl-kdd/KDDTest+.txt.gz", 41), ("skab/other/1.csv", 8)],
)
def test_real_files_keep_their_labels_out_of_the_features(
    service, streams, tmp_path, name, features
):
    expected = replayed(tmp_path, streams / name, "--save", tmp_path / "model")
    assert service.command("feed", streams / name).returncode == 0
    service.sent = len(expected)
    with service.start(client="librdkafka"):
        service.catch_up()

    fields = IBFsART.restore(service.state()["model"]).fields
    assert sorted(fields) == sorted(load(tmp_path / "model").fields)
    assert len(fields) == features
    assert verdicts(service.results()) == expected


def test_labels_and_their_companions_are_no_features(service, tmp_path):
    table = tmp_path / "table.csv"
    rows = "".join(f"{row},{row % 7},{row % 2},0,kind{row % 3}\n" for row in range(50))
    table.write_text("flow,heat,anomaly,changepoint,verdict\n" + rows)
    assert service.command("feed", table, "--label", "verdict").returncode == 0
    service.sent, service.partitions = 50, 1
    service.process([{"flow": 1, "heat": 2, "class": "a", "target": 1, "label": "b"}])

    assert sorted(IBFsART.restore(service.state()["model"]).fields) == ["flow", "heat"]


def test_feed_keeps_a_key_on_one_partition_and_can_group_records(service, tmp_path):
    records = [{"device": f"d{row % 12}", "x": row} for row in range(120)]
    file = write_lines(tmp_path / "records.jsonl", records)
    flags = ("--key", "device", "--partitions", 3, "--per-message", 5)
    assert service.command("feed", file, *flags).returncode == 0

    messages = list(service.broker.messages(service.topic))
    homes = {(message.key(), message.partition()) for message in messages}
    assert len(homes) == 12
    assert {partition for _, partition in homes} == {0, 1, 2}
    for message in messages:
        assert [r["device"] for r in json.loads(message.value())] == [message.key().decode()] * 5
    assert sorted(service.broker.answers(service.topic), key=lambda r: r["x"]) == records


def test_feed_keeps_to_its_rate_and_names_the_rows_it_skips(service, tmp_path):
    file = write_lines(tmp_path / "records.jsonl", readings(101))
    file.write_text(file.read_text() + "{broken\n")
    done = service.command("feed", file, "--rate", 100)

    assert "records.jsonl, line 102" in done.stderr
    assert done.stdout.endswith("and skipped 1\n")
    times = [message.timestamp()[1] for message in service.broker.messages(service.topic)]
    assert times[-1] - times[0] > 500


def test_a_saved_replay_seeds_the_service_and_a_backup_opens_as_a_model(service, tmp_path):
    records, model, backup = readings(3000), tmp_path / "model", tmp_path / "backup"
    past = write_lines(tmp_path / "past.jsonl", records[:2000])
    rest = write_lines(tmp_path / "rest.jsonl", records[2000:])
    assert streamclust("replay", past, "--save", model).returncode == 0
    service.create()
    assert service.command("state", "import", model).stdout.endswith("at offset 0\n")
    service.process(records[2000:])

    assert verdicts(service.results()) == replayed(tmp_path, past, rest)[2000:]
    assert service.command("state", "export", backup).returncode == 0
    assert load(backup).n_records == 3000
    assert "add --replace" in one_line(service.command("state", "import", model))
    assert "not a streamclust model" in one_line(service.command("state", "import", past))
    assert service.command("state", "reset", "--from", "17").stdout.endswith("at offset 17\n")


def test_prometheus_scrapes_the_running_service(service, tmp_path):
    require("prometheus", "promtool")
    service.create()
    service.send([*readings(3000), POISON["not_json"]])
    prometheus = Endpoint()

    def holds(expression):
        status, text = prometheus.get(f"/api/v1/query?query={urllib.parse.quote(expression)}")
        return status == 200 and json.loads(text)["data"]["result"]

    with service.start() as worker:
        job = {"job_name": "streamclust", "static_configs": [{"targets": [worker.http]}]}
        config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        (tmp_path / "prometheus.yml").write_text(json.dumps(config))
        flags = [
            f"--config.file={tmp_path / 'prometheus.yml'}",
            f"--storage.tsdb.path={tmp_path / 'series'}",
            f"--web.listen-address={prometheus.http}",
        ]
        server = subprocess.Popen(["prometheus", *flags], stderr=subprocess.DEVNULL)
        try:
            service.catch_up()
            model = IBFsART.restore(service.state()["model"])
            for fact in (
                'streamclust_rejected_total{reason="not_json"} == 1',
                "streamclust_lag_messages == 0",
                "streamclust_records_total == 3000",
                f"streamclust_clusters == {model.n_clusters} > 0",
                f"streamclust_births_total == {model.event_counts['birth']} > 0",
                f"streamclust_merges_total == {model.event_counts['merge']}",
                "streamclust_batch_seconds_count >= 1",
                "streamclust_novel_ratio >= 0 < 0.1",
                "streamclust_last_commit_age_seconds > 0",
            ):
                # A scrape that times out leaves no value until the next.
                wait_until(partial(holds, fact), fact)
        finally:
            server.kill()
            server.wait()
        text = worker.get("/metrics")[1]

    check = ["promtool", "check", "metrics"]
    checked = subprocess.run(check, input=text, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")


def test_an_unreachable_broker_is_one_line_within_seconds():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        started = time.monotonic()
        done = streamclust("run", "--topic", "flows", "--bootstrap-servers", address)

    assert time.monotonic() - started < 30  # the library's own timeout
    assert f"cannot connect to Kafka at {address}" in one_line(done)
    assert done.returncode == 3


def test_a_missing_topic_is_one_line_and_nothing_is_created(service):
    done = service.command("run")

    assert f"topic {service.topic} does not exist" in one_line(done)
    assert not [name for name in service.broker.admin.list_topics() if service.topic in name]


def test_a_port_in_use_is_one_line(service):
    service.create()
    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        done = service.command("run", "--http", f"127.0.0.1:{port}")

    assert f"--http 127.0.0.1:{port}: Address already in use" in done.stderr.splitlines()[-1]
    assert done.returncode == 2


def test_a_wrong_setting_is_one_line():
    done = streamclust("run", "--topic", "flows", "--client", "java")

    assert one_line(done) == "streamclust: --client: should be 'kafka-python' or 'librdkafka'"
    assert done.returncode == 2
