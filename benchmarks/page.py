"""What the page costs a replay and a worker, each beside the same run without it.

STREAMCLUST_DATA=DIR python -m benchmarks.page [replay] [worker]
"""

import os
import statistics
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.kafka.cost import fresh_topic
from benchmarks.kafka.service import Bench
from benchmarks.rig.broker import Broker
from benchmarks.rig.local import cpu_seconds, memory_mb
from benchmarks.rig.traffic import STREAMS, real_records
from streamclust.observe.page.digest import Digest, Standing
from streamclust.observe.page.render import render
from streamclust.online import compile_kernels
from streamclust.pipeline import Pipeline, StreamSettings
from streamclust_connectors.files import read_files

REPEATS = 3
RATE, SECONDS = 2000, 20
REQUESTS_A_SECOND = 20


def replay_once(name):
    """CPU seconds of reading and clustering, gathering and drawing; and the page's megabytes."""
    pipeline = Pipeline(StreamSettings())
    digest, gathering, started = Digest(pipeline.settings), 0.0, time.process_time()
    for batch in read_files([Path(os.environ["STREAMCLUST_DATA"], "streams", STREAMS[name])]):
        results, before = pipeline.process(batch), time.process_time()
        digest.add(results, np.arange(len(results), dtype=float) + digest.records)
        gathering += time.process_time() - before
    read = time.process_time()
    html = render(digest.facts(name, Standing.of([pipeline]), {None: pipeline.model}))
    return read - started - gathering, gathering, time.process_time() - read, len(html) / 1e6


def replay():
    compile_kernels()
    print("| Stream | Reading and clustering | Gathering | Drawing | File |")
    for name in STREAMS:
        runs = zip(*(replay_once(name) for _ in range(REPEATS)), strict=True)
        work, gathering, drawing, size = map(statistics.median, runs)
        print(f"| {name} | {work:.2f} s | {gathering:.2f} s | {drawing:.1f} s | {size:.1f} MB |")


def keep_asking(worker, stop):
    while not stop.wait(1 / REQUESTS_A_SECOND):
        worker.get("/")


def child_peak(worker, stop, peaks):
    while not stop.wait(0.1):
        for child in psutil.Process(worker.process.pid).children():
            with suppress(OSError, IndexError):
                peaks.append(memory_mb(child, "VmHWM"))


def worker():
    records = real_records("kdd")[: RATE * (SECONDS + 3)]
    cases = {
        "--no-page": ["--no-page"],
        "not looked at": [],
        "asked for up to 20 times a second": [],
    }
    print("| Page | Worker's CPU | Worker's memory | Drawing's CPU | Drawing's memory |")
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        bench = Bench(broker, folder, "kafka-python")
        for case, flags in cases.items():
            with fresh_topic(broker) as topic, bench.start(topic, *flags) as running:
                running.wait_until_ready()
                bench.send_steadily(topic, records[: 3 * RATE], RATE, 3)
                stop, peaks = threading.Event(), [0]
                if "asked" in case:
                    threading.Thread(target=keep_asking, args=(running, stop)).start()
                    threading.Thread(target=child_peak, args=(running, stop, peaks)).start()
                cpu, started = cpu_seconds(running.process), time.perf_counter()
                try:
                    bench.send_steadily(topic, records[3 * RATE :], RATE, SECONDS)
                    bench.catch_up(topic, len(records))
                finally:
                    stop.set()
                seconds, cpu = time.perf_counter() - started, cpu_seconds(running.process) - cpu
                times = psutil.Process(running.process.pid).cpu_times()
                drawing = times.children_user + times.children_system
                print(
                    f"| {case} | {cpu / seconds:.1%} | {memory_mb(running.process):.0f} MB "
                    f"| {drawing / seconds:.0%} | {max(peaks):.0f} MB |"
                )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["replay", "worker"]:
        {"replay": replay, "worker": worker}[part]()
