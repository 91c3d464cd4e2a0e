"""What windows and a classifier cost a worker, on a real broker.

    python -m benchmarks.retraining_cost throughput|swap [--client NAME] [--per-message N]
        [--window N]

The stream is the simulated plant, and the models are the trainer's own. With NUMBA_CACHE_DIR set
to an empty folder, `swap` measures a worker that has to compile each model's kernels.
"""

import argparse
import gc
import itertools
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from prometheus_client import CollectorRegistry

from benchmarks.kafka.cost import CLIENTS, drain, fresh_topic
from benchmarks.rig.broker import Broker
from benchmarks.rig.traffic import in_arrays
from benchmarks.rig.worker import WorkerProcess
from streamclust.observe.naming import NamingMetrics
from streamclust.pipeline import Pipeline
from streamclust.replay.plant import FAULTS, Incident, simulate
from streamclust.retrain.settings import STAGES
from streamclust.service.catalogue import Catalogue
from streamclust.service.link import open_link
from streamclust.service.serving import Serving
from streamclust.service.settings import ServiceSettings
from streamclust_connectors.messages import MessageDecoder, encode_records

USUAL_CACHE = {"NUMBA_CACHE_DIR": ""}


def plant_records(seconds):
    starts = range(600, seconds - 300, 1500)
    incidents = [Incident(FAULTS[n % 3], n % 2, start, 300) for n, start in enumerate(starts)]
    return encode_records(simulate(seconds, incidents))


class Bench:
    def __init__(self, broker, folder, client, window):
        self.broker, self.folder, self.client, self.window = broker, folder, client, window

    def settings(self, topic):
        where = {"topic": topic, "bootstrap_servers": self.broker.address, "client": self.client}
        return ServiceSettings(**where, key="pump", window=self.window)

    def start(self, topic, *flags):
        flags = "--client", self.client, "--key", "pump", *flags
        log = Path(self.folder, "log")
        return WorkerProcess(self.broker.address, topic, log, *flags, environment=USUAL_CACHE)

    def answered(self, topic):
        return lambda: self.broker.progress(f"streamclust.{topic}")

    def trained(self, per_message):
        """For each stage, what the trainer publishes under its default budget."""
        with fresh_topic(self.broker) as topic:
            with self.start(topic, "--window", str(self.window)) as worker:
                messages = in_arrays(plant_records(10_000), per_message)
                answered = self.answered(topic)
                drain(self.broker, topic, worker.process, messages, per_message, answered)
            for choice in STAGES:
                command = [sys.executable, "-m", "streamclust", "retrain", "--once", "--force"]
                where = ["--topic", topic, "--bootstrap-servers", self.broker.address]
                flags = ["--client", self.client, "--label-delay", "0", "--stages", choice]
                subprocess.run(
                    [*command, *where, *flags],
                    check=True,
                    capture_output=True,
                    env=os.environ | USUAL_CACHE,
                )
            with open_link(self.settings(topic)) as link:
                (catalogue := Catalogue(link)).refresh()
                return list(map(catalogue.fetch, catalogue.cards.values()))

    def cost(self, records, per_message, model):
        messages = in_arrays(records, per_message) if per_message > 1 else records
        with fresh_topic(self.broker) as topic:
            if model:
                with open_link(self.settings(topic)) as link:
                    Catalogue(link).publish(model)
            with self.start(topic, *(["--window", str(self.window)] if model else [])) as worker:
                answered = self.answered(topic)
                cost = drain(self.broker, topic, worker.process, messages, per_message, answered)
                assert not model or worker.metric("streamclust_predictions_total")
                return cost

    def throughput(self, per_message):
        """With the slowest model that any one stage gets past the trainer."""
        models = self.trained(per_message)
        for card, _ in models:
            print(f"{card.stage}: {card.microseconds:.0f} µs a window, score {card.score:.3f}")
        slowest = max(models, key=lambda model: model.card.microseconds)
        is_slow = self.client == "kafka-python" and per_message == 1
        records = plant_records(50_000 if is_slow else 300_000)
        bare, named = (self.cost(records, per_message, model) for model in (None, slowest))
        print(
            f"{self.client}, {per_message:,} a message: {bare.rate:,.0f} records a second, and "
            f"{named.rate:,.0f} with {slowest.card.stage} ({named.rate / bare.rate:.0%}); "
            f"{bare.cpu_us:.1f} and {named.cpu_us:.1f} CPU µs a record"
        )

    def swap(self, per_message):
        """The longest batch of 100 records, from a model being published to a second after."""
        models, decoder = self.trained(per_message), MessageDecoder(["pump"])
        records = plant_records(100_000)
        rows = itertools.cycle(range(0, len(records), 100))
        batches = (decoder.decode(records[row : row + 100]) for row in rows)
        with fresh_topic(self.broker) as topic, open_link(settings := self.settings(topic)) as link:
            serving = Serving(settings, NamingMetrics(CollectorRegistry()), ())
            partition = SimpleNamespace(pipeline=Pipeline(settings))
            partition.cut_windows = lambda: partition.pipeline.cut_windows(partition.results)

            def run_until(version):
                seconds, ends = [], np.inf
                while (started := time.perf_counter()) < ends:
                    partition.results = partition.pipeline.process(next(batches))
                    serving.name([partition], [partition])
                    time.sleep(0.01)
                    seconds.append(time.perf_counter() - started - 0.01)
                    if partition.results.verdicts.model.max() == version:
                        ends = min(ends, time.perf_counter() + 1)
                return np.array(seconds) * 1000

            run_until(0)
            gc.freeze()  # as `run` does
            for version, model in enumerate(models * 2, start=1):
                threading.Thread(target=Catalogue(link).publish, args=[model]).start()
                took = run_until(version)
                print(
                    f"{model.card.stage}, {model.card.size / 1000:,.0f} kB: median "
                    f"{np.median(took):.1f} ms, longest {took.max():.0f} ms, of {len(took)} batches"
                )
            serving.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["throughput", "swap"])
    parser.add_argument("--client", choices=CLIENTS, default=CLIENTS[0])
    parser.add_argument("--window", type=int, default=32)
    parser.add_argument("--per-message", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        bench = Bench(broker, folder, options.client, options.window)
        getattr(bench, options.measure)(options.per_message)


if __name__ == "__main__":
    main()
