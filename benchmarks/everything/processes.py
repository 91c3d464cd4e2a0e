"""What can only be timed as a whole process: starting up, and the commands that use Kafka."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.everything import data
from benchmarks.everything.jobs import RECORDS
from benchmarks.kafka.cost import CLIENTS, fresh_topic
from benchmarks.rig.broker import Broker
from benchmarks.rig.local import cpu_seconds, memory_mb, wait_until
from benchmarks.rig.worker import WorkerProcess

# A child's peak memory starts from its parent's, so a small process stands between.
_STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], capture_output=True, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3)
"""


def timed(line, **environment):
    """Wall seconds, CPU seconds and peak megabytes."""
    command = [sys.executable, "-c", _STOPWATCH, sys.executable, "-m", "streamclust", *line.split()]
    return tuple(map(float, subprocess.check_output(command, env=os.environ | environment).split()))


def starts(folder, seed):
    data.write(small := folder / "small.csv", "CSV", RECORDS[0], seed)
    with tempfile.TemporaryDirectory() as empty:
        yield "demo, empty compile cache", *timed("demo", NUMBA_CACHE_DIR=empty)
    for line in (
        "--help",
        "demo",
        "demo sensors",
        f"replay {small}",
        f"replay {small} --report {folder}/r.html --save {folder}/model",
        f"inspect {small}",
        f"clusters list --model {folder}/model",
    ):
        yield line.replace(f"{folder}/", ""), *min(timed(line) for _ in range(3))


def kafka(folder, seed):
    """`run` is timed from its start until it has answered all that `feed` sent."""
    with Broker(folder) as broker:
        for client in CLIENTS:
            for count, per_message in [*((n, 1) for n in RECORDS), (RECORDS[-1], 1000)]:
                data.write(file := folder / "fed.csv", "CSV", count, seed)
                with fresh_topic(broker) as topic:
                    case = f"{client}, {count:,} records, {per_message:,} a message"
                    where = (
                        f"--topic {topic} --bootstrap-servers {broker.address} --client {client}"
                    )
                    yield (
                        f"feed, {case}",
                        *timed(f"feed {file} {where} --per-message {per_message}"),
                    )
                    yield (
                        f"run, {case}",
                        *_drain(broker, folder, topic, client, count // per_message),
                    )
                    if per_message > 1:
                        for line in ("inspect", "clusters list", f"state export {folder}/state"):
                            yield f"{line.split(' /')[0]}, {client}", *timed(f"{line} {where}")


def _drain(broker, folder, topic, client, messages):
    started = time.perf_counter()
    with WorkerProcess(broker.address, topic, folder / "log", "--client", client) as worker:
        wait_until(lambda: broker.progress(f"streamclust.{topic}") >= messages, "results", 300)
        process = worker.process
        cost = time.perf_counter() - started, cpu_seconds(process), memory_mb(process, "VmHWM")
        worker.stop()
        return cost
