import random

import polars as pl


def plant(count=4_000):
    """Two modes of running, and one wild temperature ten records from the end."""
    chance = random.Random(0)
    modes = [chance.randrange(2) for _ in range(count)]
    temperatures = [round(chance.gauss(20 + 60 * mode, 1), 3) for mode in modes]
    temperatures[-10] = 5_000
    return pl.DataFrame(
        {
            "when": [f"2024-03-01 10:00:{row % 60:02}" for row in range(count)],
            "pump": [chance.choice(["007", "7"]) for _ in modes],
            "temp": temperatures,
            "flow": [round(chance.gauss(5 + 5 * mode, 0.1), 3) for mode in modes],
            "Class": [["idle", "busy"][mode] for mode in modes],
        }
    )
