"""Feeds a topic from the simulated plant, without end: three pumps, and a fault each minute.

    python feeder.py CONFIG [--create-only]

It reads STREAMCLUST_* variables as the service does, and makes the topic if it is missing.
"""

import argparse
import itertools
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import polars as pl

from streamclust.cli import daemon
from streamclust.observe.logs import log
from streamclust.replay.plant import FAULTS, Incident, simulate
from streamclust.service.feed import Feeder
from streamclust.service.settings import ServiceSettings
from streamclust.service.topics import Topic
from streamclust_connectors.errors import ExpectedError
from streamclust_connectors.kafka.admin import Admin
from streamclust_connectors.messages import MessageDecoder, encode_records

PUMPS = 3
PARTITIONS = 2
READINGS_A_SECOND = 20
EPISODE = 60  # seconds
FAULT_START, FAULT_LENGTH = 45, 10


def seconds_of_plant(start: float) -> Iterator[tuple[float, pl.DataFrame]]:
    """Each second's records, with the time at which the last of them has been measured."""
    for episode in itertools.count():
        # Each fault comes twice running: once as news, and once to be recognised.
        fault, pump = FAULTS[episode // 2 % len(FAULTS)], episode % PUMPS
        steps = FAULT_START * READINGS_A_SECOND, FAULT_LENGTH * READINGS_A_SECOND
        plant = simulate(
            EPISODE * READINGS_A_SECOND, [Incident(fault, pump, *steps)], PUMPS, episode
        )
        began = start + episode * EPISODE
        elapsed = (pl.col("time") - pl.col("time").first()) / READINGS_A_SECOND
        plant = plant.with_columns(time=(began + elapsed).round(3))
        for second, records in enumerate(plant.iter_slices(PUMPS * READINGS_A_SECOND), start=1):
            yield began + second, records


def main() -> None:
    parser = argparse.ArgumentParser(description="Feed a topic from the simulated plant.")
    parser.add_argument("config", type=Path)
    parser.add_argument("--create-only", action="store_true", help="make the topic, and exit")
    arguments = parser.parse_args()
    stop = daemon.stop_on_signals()
    settings = daemon.load_and_log({"config": arguments.config}, "feeder")
    with closing(Feeder(settings, PARTITIONS, rate=None, per_message=1)) as feeder:
        if arguments.create_only:
            return
        log.info("feeding %s", settings.topic)
        # A new topic gets a minute of history at once, so that there is a fault to learn.
        history = EPISODE if is_empty(settings, feeder.topic) else 0
        for due, records in seconds_of_plant(time.time() - history):
            if stop.wait(max(due - time.time(), 0)):
                return
            feeder.send(MessageDecoder().decode(encode_records(records)))


def is_empty(settings: ServiceSettings, topic: Topic) -> bool:
    with closing(Admin(settings)) as admin:
        return not any(admin.ends(topic.name, range(topic.partitions)).values())


if __name__ == "__main__":
    try:
        main()
    except ExpectedError as error:
        log.error("cannot feed: %s", error, extra={"exit_code": error.exit_code})
        sys.exit(error.exit_code)
