"""The whole loop, with real processes and real classifiers."""

import json
from contextlib import ExitStack

import psutil

from benchmarks.rig.local import free_port, wait_until
from benchmarks.rig.worker import TrainerProcess, WorkerProcess
from streamclust.replay.plant import Incident, simulate
from streamclust_connectors.messages import encode_records

PUMPS = 3
INCIDENTS = [
    Incident("bearing", 0, 500, 200),
    Incident("bearing", 1, 1100, 200),
    Incident("cavitation", 2, 1500, 200),
    Incident("cavitation", 0, 2100, 200),
    Incident("cavitation", 1, 2500, 200),
]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_new_fault_is_learnt_and_rolled_back_while_a_worker_and_the_trainer_are_killed(
    service, tmp_path
):
    service.create(partitions=2)
    plant = simulate(2800, INCIDENTS, PUMPS)
    records, keys = encode_records(plant), [pump.encode() for pump in plant["pump"]]
    homes = [int(key == b"pump-2") for key in keys]
    environment = {
        "STREAMCLUST_WINDOW": "32",
        "STREAMCLUST_KEY": "pump",
        "STREAMCLUST_LABEL": "label",
        "STREAMCLUST_LABEL_DELAY": "0",
        "STREAMCLUST_SAMPLE_SIZE": "90",
        "STREAMCLUST_PREDICT_BUDGET": "20000",
        "STREAMCLUST_SESSION_TIMEOUT": "3",
        "STREAMCLUST_RETRAIN_HTTP": f"127.0.0.1:{free_port()}",
    }
    processes = ExitStack()

    def start(kind, *flags):
        log = tmp_path / f"{kind.command}.log"
        process = kind(service.broker.address, service.topic, log, *flags, environment=environment)
        return processes.enter_context(process)

    def feed(until):
        rows = slice(service.sent, until * PUMPS)
        service.send(records[rows], keys[rows], homes[rows])

    def serves(worker, fault):
        named = wait_until(
            lambda: fault in worker.samples("streamclust_predictions_total"),
            f"a model that names {fault}",
            timeout=400,
        )
        return named and int(worker.metric("streamclust_model_version"))

    with processes:
        feed(until=1000)
        worker, trainer = start(WorkerProcess), start(TrainerProcess)
        first = serves(worker, "bearing")
        feed(until=1400)
        service.catch_up()

        trainer.kill()
        feed(until=2000)
        worker.kill()
        worker = start(WorkerProcess, "--retrain")
        later = serves(worker, "cavitation")
        feed(until=2400)
        service.catch_up()

        # The trainer fences a rollback that it happens to meet, and an operator would try again.
        wait_until(lambda: "held" in service.command("models", "rollback", first).stdout, "a hold")
        wait_until(lambda: worker.metric("streamclust_model_version") == first, "the rollback")
        feed(until=2800)
        service.catch_up()
        listing = json.loads(service.command("models", "list", "--json").stdout)
        companions = psutil.Process(worker.process.pid).children(recursive=True)
        assert worker.stop() == 0

    wait_until(lambda: all(map(has_ended, companions)), "the trainer to end with its worker")
    assert (listing["live"], listing["held"]) == (first, True)
    assert later > first
    assert {"vibration", "pressure"} <= set(listing["models"][later - 1]["channels"])

    results = service.results()
    rows = [[row for row, home in enumerate(homes) if home == number] for number in (0, 1)]
    by_row = {rows[result["partition"]][result["offset"]]: result for result in results}
    assert len(results) == len(by_row) == len(records)

    def verdicts(pump, start, end):
        rows = range(start * PUMPS + pump, end * PUMPS, PUMPS)
        return {(by_row[row]["class"], by_row[row]["model"]) for row in rows}

    assert {name for name, _ in verdicts(1, 1150, 1300)} == {"bearing"}
    assert {name for name, _ in verdicts(2, 1150, 1300)} == {"background"}
    assert all(name != "cavitation" and model for name, model in verdicts(2, 1550, 1700))
    assert all(name == "cavitation" and model >= later for name, model in verdicts(0, 2150, 2300))
    assert {model for _, model in verdicts(1, 2550, 2700)} == {first}
