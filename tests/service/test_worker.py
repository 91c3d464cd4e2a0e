"""Workers joining, leaving, stalling and losing their broker."""

import re
import signal
import threading
import time

from benchmarks.rig.local import wait_until
from benchmarks.rig.traffic import readings
from benchmarks.rig.worker import ForkedWorker
from streamclust.observe import health
from streamclust.pipeline import Pipeline
from streamclust.service import worker as worker_module
from streamclust.service.session import Session
from streamclust.service.worker import Worker
from tests.service.harness import uninterrupted, verdicts
from tests.service.test_store import remake


def places(results):
    return [(result["offset"], result["partition"]) for result in results]


def test_a_spare_worker_idles_healthy_and_then_takes_over(each_service):
    service, records = each_service, readings(2000)
    service.create()
    first = service.start()
    first.wait_for_partitions(1)
    with service.start() as spare:
        spare.wait_for_partitions(0)
        assert spare.get("/healthz") == (200, "ok\n")
        service.send(records[:1000])
        service.catch_up()
        first.stop()
        service.send(records[1000:])
        service.catch_up()

    assert verdicts(service.results()) == uninterrupted(records)


def test_neither_idleness_nor_slow_work_past_the_session_timeout_costs_a_partition(
    each_service, monkeypatch
):
    service, process = each_service, Pipeline.judge

    def process_slowly(*arguments):
        time.sleep(5)
        return process(*arguments)

    monkeypatch.setattr(Pipeline, "judge", process_slowly)
    service.create()
    with service.start(session_timeout=4) as worker:
        worker.wait_for_partitions(1)
        members = service.broker.admin.describe_groups([service.group])[service.group]["members"]
        time.sleep(5)
        service.send([readings(10)])
        service.catch_up()

        after = service.broker.admin.describe_groups([service.group])[service.group]["members"]
        assert [m["member_id"] for m in after] == [m["member_id"] for m in members]
        assert worker.metric("streamclust_recoveries_total") == 0


def test_partitions_revoked_during_a_restore_move_with_their_state(each_service, monkeypatch):
    service, restore = each_service, Pipeline.restore
    service.create(4)
    service.process(readings(400))
    restoring, release = threading.Event(), threading.Event()

    def restore_slowly_once(*arguments, **keywords):
        if not restoring.is_set():
            restoring.set()
            release.wait(300)
        return restore(*arguments, **keywords)

    monkeypatch.setattr(Pipeline, "restore", restore_slowly_once)
    with service.start() as first:
        assert restoring.wait(120)
        assert first.get("/readyz") == (503, "restoring partition 0\n")
        with service.start() as second:
            second.wait_for_partitions(2)
            release.set()
            first.wait_for_partitions(2)
            service.send(readings(400))
            service.catch_up()

    assert places(service.results()) == [divmod(row, 4) for row in range(800)]


def test_the_series_of_a_revoked_partition_go(service):
    service.create(2)
    with service.start() as first:
        wait_until(lambda: len(first.samples("streamclust_lag_messages")) == 2, "two series")
        with service.start(client="librdkafka") as second:
            second.wait_for_partitions(1)
            wait_until(lambda: len(first.samples("streamclust_lag_messages")) == 1, "one series")


def test_a_worker_paused_past_its_timeout_wakes_and_doubles_nothing(each_service, tmp_path):
    service, records = each_service, readings(3000)
    service.create()
    flags = ("--client", service.client)
    brief = {"STREAMCLUST_SESSION_TIMEOUT": "2"}
    with ForkedWorker(
        service.broker.address,
        service.topic,
        tmp_path / "log",
        *flags,
        environment=brief,
        fault="SIGSTOP before commit 2",
    ) as zombie:
        zombie.wait_until_ready()
        service.send(records[:1000])
        wait_until(lambda: "SIGSTOP" in zombie.log, "the pause")
        with service.start():
            service.send(records[1000:2000])
            service.catch_up()
            zombie.process.send_signal(signal.SIGCONT)
            wait_until(lambda: zombie.metric("streamclust_recoveries_total"), "it to be fenced")
        service.send(records[2000:])
        service.catch_up()

    assert verdicts(service.results()) == uninterrupted(records)


def test_a_silent_broker_shows_in_readyz_and_is_waited_out(each_service, relay, monkeypatch):
    monkeypatch.setattr(health, "SILENT_AFTER", 2)
    service, records = each_service, readings(2000)
    service.create()
    with service.start(bootstrap_servers=relay.address) as worker:
        service.send(records[:1000])
        service.catch_up()
        relay.stall()
        service.send(records[1000:])
        wait_until(lambda: "Kafka has not answered" in worker.get("/readyz")[1], "/readyz")
        assert worker.get("/readyz")[0] == 503
        assert worker.get("/healthz")[0] == 200
        relay.cut()
        service.catch_up()
        worker.wait_for_partitions(1)

    assert verdicts(service.results()) == uninterrupted(records)


def test_an_input_topic_made_anew_between_two_looks_stops_the_worker(service, monkeypatch):
    probe, remade = Session._probe_if_due, threading.Event()
    monkeypatch.setattr(Session, "_probe_if_due", lambda self: remade.is_set() and probe(self))
    service.create()
    worker = service.start()
    wait_until(lambda: worker.metric("streamclust_partitions"), "the partition")
    remake(service, service.topic)
    remade.set()

    # The second is if the client itself notices, while there is no topic.
    assert re.search("made anew|does not exist", str(worker.refusal()))


def test_a_hung_loop_fails_healthz(service, monkeypatch):
    release, process = threading.Event(), Pipeline.judge
    monkeypatch.setattr(health, "HUNG_AFTER", 1.5)
    monkeypatch.setattr(Pipeline, "judge", lambda *given: release.wait(60) and process(*given))
    service.create()
    with service.start() as worker:
        worker.wait_for_partitions(1)
        wait_until(lambda: worker.get("/healthz")[0] == 200, "health")
        service.send(readings(1))
        wait_until(lambda: "no progress" in worker.get("/healthz")[1], "/healthz to fail")
        release.set()
        wait_until(lambda: worker.get("/healthz")[0] == 200, "health again")


def test_two_workers_on_one_machine_both_serve_metrics_on_loopback(service, monkeypatch, caplog):
    caplog.set_level("INFO", "streamclust")
    service.create()
    with service.start() as first:
        first.wait_for_partitions(1)
        monkeypatch.setattr(worker_module, "DEFAULT_PORT", int(first.http.split(":")[1]))
        stopped = threading.Event()
        stopped.set()
        Worker(service.settings()).run(stopped)

    addresses = [line for line in caplog.messages if line.startswith("metrics at")]
    assert len(set(addresses)) == 2
    assert all("http://127.0.0.1:" in line for line in addresses)
