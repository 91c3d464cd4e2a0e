import socket
import subprocess

import pytest
from prometheus_client import generate_latest

from benchmarks.rig.worker import Endpoint
from streamclust.observe.health import HUNG_AFTER, SILENT_AFTER, Health
from streamclust.observe.http import StatusServer
from streamclust.observe.metrics import Metrics
from streamclust.observe.registry import MAX_LABELS
from streamclust.observe.training import TrainerMetrics
from streamclust_connectors.batch import RejectReason
from tests.kafka_fixtures import require


class Served(Endpoint):
    def __init__(self):
        super().__init__()
        self.now = 0.0
        self.metrics, self.health = Metrics(), Health(lambda: self.now)


@pytest.fixture
def served():
    served = Served()
    host, port = served.http.split(":")
    with StatusServer(host, int(port), served.metrics.registry, served.health) as server:
        yield served
        server.shutdown()


def test_readiness_needs_no_obstacle_and_a_recent_answer(served):
    assert served.get("/readyz") == (503, "starting\n")
    served.health.report(None)
    assert served.get("/readyz") == (200, "ok\n")
    served.now += SILENT_AFTER + 1
    assert served.get("/readyz") == (503, "Kafka has not answered for 6 s\n")
    served.health.answered()
    assert served.is_ready()


def test_liveness_follows_the_loop_and_not_the_broker(served):
    served.now += HUNG_AFTER + 1
    assert served.get("/healthz")[0] == 503
    served.health.progress()
    assert served.get("/healthz")[0] == 200
    assert not served.is_ready()


def test_other_paths_are_not_found(served):
    assert served.get("/")[0] == 404


def test_every_reason_has_a_series_before_its_first_reject(served):
    served.metrics.count_commit(0, 0, [RejectReason.EMPTY] * 2)

    expected = dict.fromkeys(RejectReason, 0) | {"empty": 2}
    assert served.samples("streamclust_rejected_total") == expected


def test_the_novel_ratio_follows_recent_records(served):
    served.metrics.count_commit(1000, 500, [])
    assert served.metric("streamclust_novel_ratio") == 0.5
    served.metrics.count_commit(100_000, 100, [])
    assert served.metric("streamclust_novel_ratio") == pytest.approx(0.001, rel=0.01)


def test_a_probe_may_ask_for_the_head_alone(served):
    host, port = served.http.split(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(b"HEAD /readyz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        reply = connection.makefile("rb").read()
    assert b" 503 " in reply
    assert reply.endswith(b"\r\n\r\n")


def test_starting_looks_up_no_name(monkeypatch):
    monkeypatch.setattr(socket, "getfqdn", lambda name: pytest.fail("it asked the DNS"))
    with StatusServer("127.0.0.1", 0, Metrics().registry, Health()) as server:
        server.shutdown()


def test_named_records_are_counted_in_few_series(served):
    served.metrics.count_names(['a "b"\n', None, 'a "b"\n', *map(str, range(MAX_LABELS + 4))])
    text = served.get("/metrics")[1]

    assert 'streamclust_named_records_total{name="a \\"b\\"\\n"} 2.0' in text
    assert 'streamclust_named_records_total{name=""} 5.0' in text
    assert "_created" not in text


def test_readiness_is_also_a_metric(served):
    served.metrics.show_readiness(served.health)
    served.health.report(None)
    assert served.samples("streamclust_ready") == {None: 1}
    served.now += SILENT_AFTER + 1
    assert served.samples("streamclust_ready") == {None: 0}


def test_prometheus_finds_no_fault_whatever_the_labels_hold():
    require("promtool")
    metrics, awkward = Metrics(windows=True), ['"\\\n\r\0', "# EOF", "温度 {x=1}"]
    metrics.count_names(awkward)
    metrics.naming.set_model(1, 0.0, awkward)
    for registry in metrics.registry, TrainerMetrics(["kept"]).registry:
        command = ["promtool", "check", "metrics"]
        done = subprocess.run(command, input=generate_latest(registry), capture_output=True)
        assert done.returncode == 0, done.stderr
