"""`make stack`, and every query of the dashboard and the alerts on its Prometheus."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import psutil

from benchmarks.rig.local import free_port, wait_until
from benchmarks.rig.worker import Endpoint
from tests.kafka_fixtures import require

DEPLOY = Path(__file__).parents[2] / "deploy"
STACK = [sys.executable, DEPLOY / "stack.py"]
SELECTOR = re.compile(r"\b(?:streamclust_\w+|process_\w+|up\b)(?:\{[^}]*\})?")
# These list only what has happened. The series that they read must still exist.
MAY_BE_EMPTY = {("Rejects", "B"), ("Named clusters", "A"), ("Missing readings", "A")}


class Prometheus(Endpoint):
    def __init__(self, port):
        self.http = f"127.0.0.1:{port}"

    def ask(self, path, **parameters):
        status, text = self.get(f"/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, (parameters, text)
        return json.loads(text)["data"]

    def values(self, query):
        return [series["value"][1] for series in self.ask("query", query=query)["result"]]


def dashboard_queries(board, stream):
    for panel in board["panels"]:
        for target in panel.get("targets", []):
            query = target["expr"].replace("$stream", stream).replace("$__rate_interval", "1m")
            yield (panel["title"], target["refId"]), query


def check_dashboard(prometheus):
    board = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())
    variable = board["templating"]["list"][-1]["query"]
    selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable).groups()
    (stream,) = wait_until(
        lambda: prometheus.ask(f"label/{label}/values", **{"match[]": selector}), "a first scrape"
    )
    queries = dict(dashboard_queries(board, stream))

    def blank():
        empty = {
            name for name, query in queries.items() if set(prometheus.values(query)) <= {"NaN"}
        }
        return empty - MAY_BE_EMPTY

    with suppress(TimeoutError):
        wait_until(
            lambda: prometheus.values("rate(streamclust_predictions_total[1m]) > 0"), "", 400
        )
        wait_until(lambda: not blank(), "every panel")
    assert len(queries) > 30
    assert blank() == set()
    return list(queries.values())


def check_alerts(prometheus):
    rules = [rule for group in prometheus.ask("rules")["groups"] for rule in group["rules"]]
    assert len(rules) == (DEPLOY / "prometheus" / "alerts.yml").read_text().count("- alert:")
    for rule in rules:
        failing = prometheus.values(rule["query"])
        # The plant's first fault is new, and is meant to be.
        expected = "StreamclustNoveltySurge", "StreamclustIncident"
        assert not failing or rule["name"] in expected, rule["name"]
    return [rule["query"] for rule in rules]


def test_the_stack_learns_answers_every_query_and_stops_on_ctrl_c(tmp_path):
    require("java", "mvn", "prometheus")
    config, output, scratch = tmp_path / "plant.toml", tmp_path / "output", tmp_path / "scratch"
    quick = 'stages = "dtw-ap"\npredict_budget = 20000\nlog_format = "json"\n'
    config.write_text((DEPLOY / "plant" / "streamclust.toml").read_text() + quick)
    scratch.mkdir()
    port = free_port(5)
    prometheus = Prometheus(port + 4)
    # If it took the user's own settings, it would refuse this one.
    environment = os.environ | {"TMPDIR": str(scratch), "STREAMCLUST_SECURITY_PROTOCOL": "SASL_SSL"}
    with output.open("w") as file:
        command = [*STACK, "--ports", str(port), "--config", config]
        stack = subprocess.Popen(command, stdout=file, stderr=file, env=environment)
    try:
        wait_until(lambda: "All is running" in output.read_text() or stack.poll(), "it", 400)
        assert stack.poll() is None, output.read_text()
        queries = check_dashboard(prometheus) + check_alerts(prometheus)
        selectors = {selector for query in queries for selector in SELECTOR.findall(query)}
        assert [selector for selector in selectors if not prometheus.values(selector)] == []
        assert prometheus.values('streamclust_predictions_total{class="bearing"}')
        processes = psutil.Process(stack.pid).children(recursive=True)
    finally:
        stack.send_signal(signal.SIGINT)
        stack.wait(180)

    assert stack.returncode == 0
    alive = psutil.wait_procs(processes, timeout=5)[1]
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    assert not list(scratch.iterdir())
    lines = re.findall(r"^(?:worker|trainer|feeder) +\| (.*)", output.read_text(), re.MULTILINE)
    entries = [json.loads(line) for line in lines]
    stopped = {entry["process"] for entry in entries if entry["message"] == "stopped"}
    assert stopped == {"worker", "trainer"}
    assert [entry for entry in entries if entry["level"] in ("error", "critical")] == []


def test_a_port_that_is_taken_is_named_before_anything_starts():
    require("java", "mvn", "prometheus")
    port = free_port(5)
    with socket.create_server(("127.0.0.1", port + 4)):
        done = subprocess.run([*STACK, "--ports", str(port)], capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (1, "")
    assert f"port {port + 4}, for prometheus: Address already in use" in done.stderr
