"""A simulated plant, for the demo, tests and benchmarks: pumps with rare faults.

Each fault shows in one of three sensors. The other four tell nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

USEFUL = ("vibration", "pressure", "current")
USELESS = ("ambient", "humidity", "mains", "noise")
FAULTS = ("bearing", "cavitation", "overload")
_START = 1_900_000_000


class Incident(NamedTuple):
    fault: str
    pump: int
    start: int  # seconds into the run
    seconds: int


def simulate(
    seconds: int, incidents: Sequence[Incident], pumps: int = 3, seed: int = 0
) -> pl.DataFrame:
    """A record a second from each pump. Only the records of an incident have a `label`."""
    random = np.random.default_rng(seed)
    clock = np.arange(seconds)[:, None]

    def wave(period: float) -> np.ndarray:
        return np.sin(2 * np.pi * (clock / period + random.random(pumps)))

    def noise(level: float, deviation: float) -> np.ndarray:
        return random.normal(level, deviation, (seconds, pumps))

    sensors = {
        "vibration": noise(2, 0.1) + 0.3 * wave(16),
        "pressure": noise(6, 0.08) + 0.15 * wave(40),
        "current": noise(12, 0.2),
        "ambient": noise(21, 0.4),
        "humidity": noise(45, 2),
        "mains": noise(400, 1.5),
        "noise": noise(70, 3),
    }
    symptoms = {
        "bearing": ("vibration", 3 + 2 * (clock % 6 == 0) + noise(0, 0.3)),
        "cavitation": ("pressure", -2.5 + 0.6 * wave(5)),
        "overload": ("current", 6 + 2 * (clock % 20) / 20 + noise(0, 0.1)),
    }
    labels = np.full((seconds, pumps), None, object)
    for fault, pump, start, length in incidents:
        sensor, change = symptoms[fault]
        sensors[sensor][start : start + length, pump] += change[start : start + length, pump]
        labels[start : start + length, pump] = fault
    return pl.DataFrame(
        {
            "time": np.repeat(_START + clock, pumps),
            "pump": [f"pump-{pump + 1}" for pump in range(pumps)] * seconds,
            **{name: values.ravel().round(3) for name, values in sensors.items()},
            "label": pl.Series(labels.ravel().tolist(), dtype=pl.String),
        }
    )
