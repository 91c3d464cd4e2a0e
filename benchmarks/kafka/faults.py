"""The fault campaign: under load, none lost, none doubled, none learnt twice, and no hang.

    python -m benchmarks.kafka.faults [--faults 200] [--records 2000000] [--seed 1]

The seed fixes the records, the order of the faults and their choices; timing is the machine's.
"""

import argparse
import itertools
import json
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from benchmarks.kafka.cost import CLIENTS
from benchmarks.kafka.ledger import Ledger
from benchmarks.rig.broker import Broker
from benchmarks.rig.faulty import STEPS
from benchmarks.rig.local import free_port, memory_mb, wait_until
from benchmarks.rig.proxy import Proxy, relayed_listener
from benchmarks.rig.worker import ForkedWorker

TOPIC = "campaign"
GROUP = f"streamclust.{TOPIC}"
SESSION_TIMEOUT = 2
HANG = 120  # seconds without recovery
WORKERS = 2
CANNOT_CONNECT = 3  # the exit code of a worker whose start meets a fault


class Campaign:
    def __init__(self, folder, broker, relay, ledger, seed, clients=CLIENTS):
        self._clients = itertools.cycle(clients)
        self.broker, self.relay, self.ledger = broker, relay, ledger
        self.random = random.Random(seed)
        self.workers = []
        self.peak_memory = 0.0
        self._logs = (Path(folder, f"worker{number}.log") for number in itertools.count())

    def faults(self):
        """Every kind, by name."""
        kinds = {
            f"kill {moment} {step}": partial(self.kill_at, moment, step)
            for moment, step in [("before", "begin"), *(("after", step) for step in STEPS)]
        }
        return kinds | {
            "kill in a restore": partial(self.kill_at, "after", "restore"),
            "kill at random": self.kill,
            "zombie at random": self.pause,
            "zombie in a commit": partial(self.pause_at, "commit"),
            "zombie in a restore": partial(self.pause_at, "restore"),
            "join and leave": self.join_and_leave,
            "broker restart": self.restart_broker,
            "connection cut": self.cut,
            "broker stall": self.stall,
            "poison": self.ledger.poison,
        }

    def inflict(self, fault, records):
        """Half the time, the next fault comes before the service has got over this one."""
        self.supervise()
        self.ledger.add(records)
        time.sleep(self.random.uniform(0, 0.5))
        fault()
        if self.random.random() < 0.5:
            self.await_recovery()

    def kill(self):
        self.retire(self.random.choice(self.workers))

    def kill_at(self, moment, step):
        self.retire(self.await_strike("SIGKILL", moment, step))

    def pause(self):
        worker = self.random.choice(self.workers)
        worker.process.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_TIMEOUT + 1)
        self.wake_once_replaced(worker)

    def pause_at(self, step):
        worker = self.await_strike("SIGSTOP", "before", step)
        self.wake_once_replaced(worker)
        time.sleep(1)
        self.leave(self.workers[0])

    def join_and_leave(self):
        self.start()
        self.await_ready()
        self.leave(self.random.choice(self.workers))

    def restart_broker(self):
        self.await_ready()
        self.random.choice([self.broker.stop, self.broker.kill])()
        self.await_unready()
        self.broker.start()

    def cut(self):
        for _ in range(3):
            self.relay.cut()
            time.sleep(self.random.uniform(0, 0.4))

    def stall(self):
        self.await_ready()
        self.relay.stall()
        self.await_unready()
        self.random.choice([self.relay.resume, self.relay.cut])()

    def start(self, fault=None):
        worker = ForkedWorker(
            self.relay.address,
            TOPIC,
            next(self._logs),
            *("--client", next(self._clients)),
            environment={"STREAMCLUST_SESSION_TIMEOUT": str(SESSION_TIMEOUT)},
            fault=fault,
        )
        self.workers.append(worker)
        return worker

    def retire(self, worker):
        worker.kill()
        self.workers.remove(worker)
        assert "Traceback" not in worker.log, worker.log

    def leave(self, worker):
        wait_until(lambda: worker.get("/healthz")[0], "a worker to start", HANG)
        assert worker.stop() == 0, worker.log
        self.retire(worker)

    def bury(self, worker):
        """One may end by itself only if an earlier fault met its start."""
        assert worker.process.poll() == CANNOT_CONNECT, worker.log
        assert "metrics at" not in worker.log, f"it had started:\n{worker.log}"
        self.retire(worker)

    def supervise(self):
        for worker in list(self.workers):
            if worker.process.poll() is None:
                with suppress(OSError, IndexError):  # it may be ending
                    self.peak_memory = max(self.peak_memory, memory_mb(worker.process, "VmHWM"))
            else:
                self.bury(worker)
        while len(self.workers) < WORKERS:
            self.start()

    def await_strike(self, name, moment, step):
        count = 1 if step == "restore" else self.random.randint(1, 6)
        worker = self.start(fault := f"{name} {moment} {step} {count}")
        wait_until(lambda: fault in worker.log or worker.process.poll() is not None, fault, HANG)
        if fault in worker.log:
            return worker
        self.bury(worker)
        return self.await_strike(name, moment, step)

    def wake_once_replaced(self, worker):
        self.await_recovery()
        worker.process.send_signal(signal.SIGCONT)

    def await_recovery(self):
        """Every partition must get past all that has been sent so far."""
        goals = self.ledger.counts()

        def has_recovered():
            self.supervise()
            offsets = self.broker.committed(GROUP)
            return all(offsets.get(number, 0) >= goal for number, goal in enumerate(goals))

        wait_until(has_recovered, "the service to recover", HANG)

    def await_ready(self):
        def are_ready():
            self.supervise()
            return all(worker.is_ready() for worker in self.workers)

        wait_until(are_ready, "the workers to be ready", HANG)

    def await_unready(self):
        for worker in self.workers:
            wait_until(lambda w=worker: w.get("/readyz")[0] == 503, "/readyz to say so", 60)
            assert worker.get("/healthz")[0] == 200

    def close(self):
        for worker in self.workers:
            worker.kill()


def run(folder, faults, records, seed, partitions=4, report=lambda line: None):
    """Returns a summary. Raises AssertionError or TimeoutError at a broken promise."""
    port, started, inflicted = free_port(4), time.monotonic(), Counter()
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(folder, port, relayed_listener(port, port + 3)))
        broker.create(TOPIC, partitions)
        relay = stack.enter_context(Proxy(port + 3, port + 2))
        ledger = Ledger(broker, TOPIC, partitions, seed)
        stack.callback(ledger.stop)
        campaign = Campaign(folder, broker, relay, ledger, seed)
        stack.callback(campaign.close)
        campaign.await_recovery()
        campaign.await_ready()

        kinds, order = campaign.faults(), random.Random(seed)
        rounds = (order.sample(sorted(kinds), len(kinds)) for _ in itertools.count())
        for name in itertools.islice(itertools.chain.from_iterable(rounds), faults):
            inflicted[name] += 1
            report(f"{time.monotonic() - started:6.0f} s  {inflicted.total():4}  {name}")
            campaign.inflict(kinds[name], -(-records // faults))
        ledger.stop()
        campaign.await_recovery()
        campaign.await_ready()
        while campaign.workers:
            campaign.leave(campaign.workers[0])
        return {
            **ledger.audit(),
            "faults": inflicted.total(),
            "kinds": len(inflicted),
            "peak_worker_mb": round(campaign.peak_memory),
            "seconds": round(time.monotonic() - started),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--records", type=int, default=2_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--partitions", type=int, default=4)
    parser.add_argument("--keep", metavar="FOLDER", help="an empty folder for the logs and data")
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        summary = run(options.pop("keep") or scratch, **options, report=partial(print, flush=True))
    print(json.dumps(summary))
    if summary["lost"] or summary["doubled"] or summary["wrong"]:
        raise SystemExit("the service broke its promise")


if __name__ == "__main__":
    main()
