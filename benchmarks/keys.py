"""Times `replay --model-per-key` on 10,000 interleaved keys of 8 fields, with its peak memory.

python -m benchmarks.keys [RECORDS_FOR_EACH_KEY]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.replay import replay, show

KEYS, FIELDS = 10_000, 8


def write_fleet(path: Path, rounds: int) -> None:
    """Every key reports once in each round, which is the hardest order for a cache."""
    chance = np.random.default_rng(0)
    levels = 10 * chance.normal(size=(KEYS, FIELDS))
    with path.open("wb") as file:
        for number in range(rounds):
            readings = pl.DataFrame(levels + chance.normal(size=levels.shape))
            readings = readings.with_columns(device=pl.int_range(KEYS))
            readings.write_csv(file, include_header=number == 0, float_precision=2)


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else 80
    with tempfile.TemporaryDirectory() as folder:
        fleet = Path(folder, "fleet.csv")
        write_fleet(fleet, rounds)
        show(f"{KEYS:,} keys", replay(fleet, "--key", "device", "--model-per-key"))


if __name__ == "__main__":
    main()
