"""The files that the manual's examples take for granted, made to suit their names."""

import gzip
import json

import numpy as np
import polars as pl

WINDOW = 32
CHANNELS = ("flow", "pressure")
RECORDS = 2400


def readings(label="label"):
    """Two pumps, each idle and busy in turn, with every field that an example names."""
    random, row = np.random.default_rng(0), np.arange(RECORDS)
    is_busy = row // 400 % 2
    pumps = [f"pump-{1 + number % 2}" for number in row]
    return pl.DataFrame(
        {
            "time": 1_900_000_000 + row // 2,
            "pump": pumps,
            "device": pumps,
            "event_type": "flow",
            "flow": random.normal(5 + 5 * is_busy, 0.2).round(3),
            "pressure": random.normal(2 + 4 * is_busy + is_busy * np.sin(row / 2), 0.1).round(3),
            label: np.where(is_busy, "busy", "idle"),
        }
    )


def cases():
    """(cases, channels, time), and labels."""
    labels = np.arange(20) % 2
    values = np.random.default_rng(0).normal(size=(len(labels), len(CHANNELS), WINDOW)).round(3)
    values[labels == 1] += 4 * np.sin(np.arange(WINDOW))
    return values, labels


def write_records(path, label):
    table = readings(label)
    match path.suffixes[-1]:
        case ".jsonl" | ".json":
            table.write_ndjson(path)
        case ".parquet":
            table.write_parquet(path)
        case ".log":
            heading = ["#separator \\x09", "#fields\tts\tduration", "#types\ttime\tinterval", ""]
            rows = table.select("time", "flow").write_csv(separator="\t", include_header=False)
            path.write_text("\n".join(heading) + rows)
        case ".gz":
            path.write_bytes(gzip.compress(table.write_csv().encode()))
        case _:
            table.write_csv(path)


def write_cases(path):
    values, labels = cases()
    match path.suffix:
        case ".npy":
            np.save(path, values.transpose(0, 2, 1))
            np.save(path.with_name(path.name.replace("X", "y")), labels)
        case ".ts":
            rows = [
                ":".join([*(",".join(map(str, channel)) for channel in case), str(label)])
                for case, label in zip(values, labels, strict=True)
            ]
            path.write_text(
                "\n".join(["@problemName faults", "@classLabel true 0 1", "@data", *rows])
            )
        case _:
            np.savetxt(path, np.column_stack([labels, values[:, 0]]), "%g", "\t")


def write_labels(path):
    said = {"start": 1_900_000_200, "end": 1_900_000_399, "label": "busy"}
    path.write_text(json.dumps(said))
