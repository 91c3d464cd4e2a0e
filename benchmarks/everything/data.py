"""A made-up plant, on which nothing was tuned, and its records in each format."""

import gzip
import io
import zipfile
from datetime import datetime

import numpy as np
import polars as pl

FIELDS = 12
NUMBERS = [f"s{number}" for number in range(FIELDS)]


def readings(count, seed):
    """Nine modes of twelve sensors, each with its own unit, a third of them skewed."""
    random = np.random.default_rng(seed)
    centres, units = random.normal(0, 3, (9, FIELDS)), 10.0 ** random.integers(-1, 3, FIELDS)
    modes = random.integers(9, size=count // 200 + 1).repeat(200)[:count]
    values = centres[modes] + random.normal(size=(count, FIELDS))
    values[:, ::3] = np.exp(values[:, ::3] / 2)
    return (values * units).round(4), modes


def table(count, seed):
    values, modes = readings(count, seed)
    row = pl.int_range(count)
    return pl.from_numpy(values, NUMBERS).select(
        (datetime(2031, 5, 17) + pl.duration(seconds=row)).dt.strftime("%F %T").alias("time"),
        pl.format("pump-{}", row // 25 % 40).alias("device"),
        pl.all(),
        label=pl.Series(modes),
    )


def series(cases, seed, channels=3, length=100):
    random = np.random.default_rng(seed)
    y = np.arange(cases) % 3
    X = random.normal(size=(cases, channels, length)).cumsum(axis=2) / 4
    X[:, 0] += np.sin(np.arange(length) * (1 + y[:, None]) / 6)
    return X, y


def _lines(frame, template, *columns):
    lines = frame.select(pl.format(template, *columns))
    return lines.write_csv(include_header=False, quote_style="never")


def _arff(frame):
    kinds = ["date", "string", *["numeric"] * FIELDS, "{0,1,2,3,4,5,6,7,8}"]
    head = "".join(f"@attribute {n} {k}\n" for n, k in zip(frame.columns, kinds, strict=True))
    rows = frame.write_csv(include_header=False, quote_style="non_numeric", quote_char="'")
    return f"@relation plant\n{head}@data\n{rows}"


def _zeek(frame):
    frame = frame.with_columns(time=_seconds())
    types = "\t".join(["time", "string", *["double"] * FIELDS, "count"])
    head = "#separator \\x09\n#fields\t" + "\t".join(frame.columns) + f"\n#types\t{types}\n"
    return head + frame.write_csv(include_header=False, separator="\t") + "#close\t2031\n"


def _senml(frame):
    first, *others = (f'"n":"{name}","v":{{}}' for name in NUMBERS)
    template = '[{{"bn":"{}","bt":{},' + "}},{{".join([first, *others]) + "}}]"
    return _lines(frame, template, "device", _seconds(), *NUMBERS)


def _influx(frame):
    template = "plant,device={} " + ",".join(f"{name}={{}}" for name in NUMBERS) + " {}000000000"
    return _lines(frame, template, "device", *NUMBERS, _seconds())


def _nested(frame):
    return frame.select("time", "device", "label", sensors=pl.struct(NUMBERS)).write_ndjson()


def _zip(frame):
    with zipfile.ZipFile(
        buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as file:
        file.writestr("plant.csv", frame.write_csv())
    return buffer.getvalue()


def _parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def _seconds():
    return pl.col("time").str.to_datetime().dt.epoch("s")


FORMATS = {
    "CSV": lambda frame: frame.write_csv(),
    "CSV, gzipped": lambda frame: gzip.compress(frame.write_csv().encode(), 1),
    "CSV in a zip": _zip,
    "CSV, all quoted": lambda frame: frame.write_csv(quote_style="always"),
    "CSV, commas in quotes": lambda frame: frame.write_csv(decimal_comma=True),
    "CSV, decimal commas": lambda frame: frame.write_csv(separator=";", decimal_comma=True),
    "space-separated": lambda frame: frame.drop("time").write_csv(separator=" "),
    "ARFF": _arff,
    "Zeek": _zeek,
    "Parquet": _parquet,
    "JSON Lines": lambda frame: frame.write_ndjson(),
    "JSON Lines, nested": _nested,
    "SenML": _senml,
    "line protocol": _influx,
}


def write(path, form, count, seed):
    content = FORMATS[form](table(count, seed))
    path.write_bytes(content.encode() if isinstance(content, str) else content)
