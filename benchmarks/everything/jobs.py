"""Each job takes a size, a seed and a folder, prepares, and returns the work that is timed."""

import contextlib
import io
import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.everything import data

RECORDS = (2_000, 50_000, 500_000)
FEWER_RECORDS = (2_000, 10_000, 100_000)
CASES = (30, 150, 1_500)
KERNEL = "learn_predict_many, array"


class Job(NamedTuple):
    prepare: Callable
    sizes: tuple[int, int, int] = RECORDS
    floor: str | None = KERNEL  # the job whose cost this one could at best have
    form: str | None = None  # of the file that it reads
    power: int = 1  # its work grows as this power of its size


def given_as(kind, count, seed):
    values, _ = data.readings(count, seed)
    if kind == "pandas":
        import pandas as pd

        return pd.DataFrame(values, columns=data.NUMBERS)
    frame = data.pl.from_numpy(values, data.NUMBERS)
    return values if kind == "array" else frame if kind == "polars" else frame.to_dicts()


def clusterer(method, kind, count, seed, folder):
    from streamclust import IBFsART

    records, model = given_as(kind, count, seed), IBFsART()
    if not method.startswith(("learn", "observe")):
        model.learn_many(records)
    call = getattr(model, method)
    return partial(call, records) if method.endswith("many") else lambda: list(map(call, records))


def published(count, seed, folder):
    from streamclust import IBFsART

    values = given_as("array", count, seed)
    values = (values - values.min(axis=0)) / np.ptp(values, axis=0)
    return partial(IBFsART.paper(0.8).learn_predict_many, values)


def save_and_load(count, seed, folder):
    from streamclust import IBFsART, load, save

    (model := IBFsART()).learn_many(given_as("array", count, seed))
    return lambda: (save(model, folder / "model"), load(folder / "model"))


def command(line, count, seed, folder):
    """In this process, so that starting up is not counted. It reads the job's file."""
    from streamclust.cli import app

    def run():
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            app(line.replace("FILE", str(count)).split(), standalone_mode=False)

    os.chdir(folder)
    return run


def estimator(name, method, count, seed, folder):
    from streamclust import load, save, series

    (X, y), model = data.series(count, seed), getattr(series, name)()
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    if method == "fit":
        return partial(model.fit, X, y)
    model.fit(*data.series(CASES[1], seed))
    if method == "save and load":
        return lambda: (save(model, folder / "model"), load(folder / "model"))
    if method == "predict, unequal lengths":
        return partial(model.predict, [case[:, place % 20 :] for place, case in enumerate(X)])
    return partial(model.predict, X)


def distances(count, seed, folder):
    from streamclust.series import dtw_matrix

    return partial(dtw_matrix, data.series(count, seed)[0])


def oversampling(count, seed, folder):
    from streamclust.series import SMOM

    values, modes = data.readings(10 * count, seed)
    return partial(SMOM(random_state=0).fit_resample, values, (modes + values[:, 1] * 99) % 9 < 1)


def training(count, seed, folder):
    X, y = data.series(count, seed, channels=1)
    np.savetxt(folder / f"{count}.tsv", np.column_stack([y, X[:, 0]]), "%.5g", "\t")
    return command("train FILE.tsv --test FILE.tsv --save model", count, seed, folder)


def _replay(flags, form="CSV", sizes=RECORDS):
    return Job(partial(command, f"replay FILE {flags}"), sizes, form=form)


CLASSIFIERS = "IMHIVECOTE", "DivTopKShapeletClassifier", "DTWAffinityClassifier"
JOBS = {
    **{
        f"{method}, {kind}": Job(partial(clusterer, method, kind))
        for method in ("learn_predict_many", "observe_many", "predict_many", "score_many")
        for kind in ("array", "pandas", "polars", "dicts")
        if method == "learn_predict_many" or kind == "array"
    },
    **{
        method: Job(partial(clusterer, method, "dicts"), FEWER_RECORDS)
        for method in ("learn_one", "predict_one", "score_one", "explain_one")
    },
    "published form": Job(published),
    "save and load": Job(save_and_load, floor=None, power=0),
    **{f"replay, {form}": _replay("", form) for form in data.FORMATS},
    **{
        f"replay to {kind}": _replay(f"--output out.{kind}") for kind in ("csv", "jsonl", "parquet")
    },
    "replay --report": _replay("--report out.html --events events.jsonl"),
    "replay --where": _replay("--where device!=pump-1"),
    "replay --model-per-key": _replay("--key device --model-per-key --save model"),
    "replay --window": _replay("--key device --window 16", sizes=FEWER_RECORDS)._replace(
        floor=None
    ),
    "inspect": Job(partial(command, "inspect FILE"), floor=None, form="CSV", power=0),
    "dtw_matrix": Job(distances, CASES, None, power=2),
    "FuzzyRoughChannelSelector": Job(
        partial(estimator, "FuzzyRoughChannelSelector", "fit"), CASES, None, power=2
    ),
    "SMOM": Job(oversampling, CASES, None),
    **{
        f"{name}, {method}": Job(
            partial(estimator, name, method),
            CASES,
            f"{name}, predict" if "unequal" in method else None,
            power=0 if "save" in method else 1 + (method == "fit" and "DTW" in name),
        )
        for name in CLASSIFIERS
        for method in ("fit", "predict", "predict, unequal lengths", "save and load")
    },
    "train": Job(training, CASES, None),
}
