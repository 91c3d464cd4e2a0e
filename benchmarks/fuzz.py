"""Damages sound input at random for a bounded time, and lists each way in which that breaks us.

    python -m benchmarks.fuzz messages|files|clusterer|state|series [--seconds 60] [--seed 0]

Each trial follows from its own seed, so `--seed N --seconds 0` repeats one with its traceback.
A stored model is damaged before it is packed, as its checksum would otherwise catch everything.
"""

import argparse
import copy
import faulthandler
import gzip
import io
import json
import random
import tempfile
import time
import traceback
import warnings
import zipfile
from functools import cache
from pathlib import Path

import nanoarrow.ipc
import numpy as np
import polars as pl

from streamclust.persistence import from_snapshot, to_snapshot
from streamclust.pipeline import Pipeline, StreamSettings, encode_results
from streamclust.pipeline.windows import Verdicts
from streamclust.storage import StorageError, pack, unpack
from streamclust_connectors.errors import ExpectedError
from streamclust_connectors.files import read_files
from streamclust_connectors.messages import MessageDecoder

HUNG = 60  # seconds; enough to compile
TOKENS = [
    *(bytes([byte]) for byte in b"\0\xff\"'\\,;\t\r\n =#{}[]:.-%@^$*"),
    *b"1e999 -0 NaN null true 99999999999999999999999 \\u0000 \\ud800 1,5 [] {} 1/2/2030".split(),
    "\u2028é٣".encode(),
]
EXTREMES = [0, -1, 1, 2, 255, 2**31 - 1, -(2**31), 2**62, 1e308, np.nan, np.inf]
ODD_VALUES = [None, -1, 0, 2**40, 0.5, "", "x", [], [[]], {}, True]


def records(count, start=0):
    chance = random.Random(start)
    return [
        {
            "time": 1.9e9 + row,
            "key": f"k{row % 2}",
            "src_port": chance.randrange(70_000),
            "mode": chance.choice(["idle", "load"]),
            "flow": {"x": round(chance.gauss(10 * (row % 3), 1), 2), "up": row % 2 == 0},
        }
        for row in range(start, start + count)
    ]


@cache
def sound_messages():
    table = pl.json_normalize(records(3))
    with nanoarrow.ipc.StreamWriter.from_writable(arrow := io.BytesIO()) as writer:
        writer.write_stream(table.drop("key", "mode"))
    return [
        json.dumps(records(1)[0]).encode(),
        json.dumps(records(3)).encode(),
        table.write_ndjson().encode(),
        arrow.getvalue(),
        table.write_ipc_stream(None).getvalue(),
        b'[{"bn":"a/","bt":1.9e9,"n":"x","v":1},{"n":"y","vs":"on","t":2}]',
        b'[{"bn":"a/","bt":1.9e9,"n":"x","v":1},{"n":"y","u":"m","v":2.5,"t":-2}]',
        b'[{"bver":10,"bu":"m","bv":1,"bs":2,"v":1,"s":3},{"n":"y","vb":true,"own":{}}]',
        b'a\\ b,id=\\\\ x=-1e3,u=3u,s="\\"=,",id=F',
        b'1900000000000,{"e":[{"n":"x","v":"1.5"},{"n":"s","sv":"a"}],"bt":1900000000000}',
        b'arm,id=a\\=2 x=1.5,n=3i,s="a b",t=t 1900000000000000000\narm x=2\n',
    ]


@cache
def sound_files():
    table = pl.json_normalize(records(25))
    csv = table.write_csv().encode()
    rows = table.write_csv(include_header=False).encode()
    with zipfile.ZipFile(zipped := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", csv)
    nested = pl.DataFrame(records(25)).with_columns(raw=b"\xff")
    nested.write_parquet(parquet := io.BytesIO(), compression="uncompressed")
    kinds = ["numeric", "string", "integer", "{idle,load}", "real", "{true,false}"]
    arff = "".join(f"@attribute {n} {k}\n" for n, k in zip(table.columns, kinds, strict=True))
    zeek = "#separator \\x2c\n#fields,ts,a,p,b,x,c\n#types,time,string,port,enum,double,string\n"
    return [
        *sound_messages(),
        *(csv, rows, gzip.compress(csv, mtime=0), zipped.getvalue(), parquet.getvalue()),
        b"Title;;\n\n" + table.write_csv(separator=";", decimal_comma=True).encode(),
        f"@relation r\n{arff}@data\n".encode() + rows,
        f"@relation r\n{arff}@data\n".encode() + b"{0 1,1 'a b',3 load}, {2}\n1\ta 2 idle 3 true\n",
        zeek.encode() + rows.replace(b"k1", rb"k\x2c\\"),
        table.write_csv(decimal_comma=True, quote_style="always").encode(),
        json.dumps(records(4), indent=1).encode(),
    ]


def damaged_bytes(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 4, 12])):
        start = chance.randrange(min(len(content), chance.choice([80, 1 << 30])) + 1)
        end = start + chance.choice([0, 1, 1, 8])
        other = chance.randrange(len(content) + 1)
        pieces = [chance.choice(TOKENS), chance.randbytes(end - start), content[other : other + 20]]
        content[start:end] = chance.choice([*pieces, b""])
    return bytes(content)


def damaged_snapshot(snapshot, chance):
    snapshot = copy.deepcopy(snapshot)
    parent, place = chance.choice(list(_places(snapshot)))
    value = parent[place]
    if isinstance(value, np.ndarray) and value.size and chance.random() < 0.8:
        spot = chance.choice([chance.randrange(value.size), slice(None)])
        with np.errstate(all="ignore"):
            value.flat[spot] = np.array(chance.choice(EXTREMES)).astype(value.dtype)
    elif isinstance(value, np.ndarray):
        parent[place] = chance.choice([value[:-1], value[..., :1], value.ravel(), value > 0, 1])
    elif isinstance(parent, dict) and chance.random() < 0.2:
        del parent[place]
    else:
        parent[place] = chance.choice(ODD_VALUES)
    return unpack(pack(snapshot))


def _places(branch):
    for place in branch if isinstance(branch, dict) else range(min(len(branch), 3)):
        yield branch, place
        if isinstance(branch[place], dict | list):
            yield from _places(branch[place])


def process(pipeline, batch):
    results = pipeline.process(batch)
    if pipeline.windower and len(results):
        cut = pipeline.cut_windows(results)
        results.verdicts = pipeline.windower.name(cut, Verdicts.none(len(cut.windows)))
    encode_results(results, {})
    pack(pipeline.snapshot())


def as_batch(some):
    return MessageDecoder().decode([json.dumps(record).encode() for record in some])


def messages(chance):
    sound = chance.choice(sound_messages())
    sent = [sound, damaged_bytes(sound, chance), damaged_bytes(sound, chance), sound]
    batch = MessageDecoder(["key"]).decode(sent)
    assert {*batch.position, *(reject.position for reject in batch.rejects)} == {0, 1, 2, 3}
    process(Pipeline(StreamSettings(key="key", window=4, where=["mode!=x"])), batch)


def files(chance):
    with tempfile.NamedTemporaryFile() as file:
        file.write(damaged_bytes(chance.choice(sound_files()), chance))
        file.flush()
        pipeline = Pipeline(StreamSettings(window=4))
        try:
            for batch in read_files([Path(file.name)]):
                process(pipeline, batch)
        except ExpectedError:
            pass


@cache
def trained_pipeline():
    process(pipeline := Pipeline(StreamSettings(key="key", window=8)), as_batch(records(90)))
    process(pipeline, as_batch(records(900, start=90)))
    pipeline.model.name_cluster(pipeline.model.clusters[0]["id"], "idle")
    return pipeline


def clusterer(chance):
    try:
        model = from_snapshot(damaged_snapshot(to_snapshot(trained_pipeline().model), chance))
    except StorageError:
        return
    later = pl.json_normalize(records(700, start=990)).drop("time", "key", "src_port")
    model.observe_many(later)
    json.dumps([model.clusters, model.events, model.explain_one(later.row(0, named=True))])


def state(chance):
    sound = trained_pipeline()
    snapshot = unpack(pack(sound.snapshot()))
    model = {"model": snapshot.pop("model")}
    try:
        pipeline = Pipeline.restore(damaged_snapshot(snapshot, chance) | model, sound.settings)
    except (StorageError, ExpectedError):
        return
    process(pipeline, as_batch(records(30, start=990)))


@cache
def series_models():
    from sklearn.neighbors import KNeighborsClassifier

    from streamclust import series
    from streamclust.series.hivecote.published import published_modules
    from streamclust.series.selected import SelectedChannelsClassifier

    X, y = np.random.default_rng(0).normal(size=(16, 2, 24)), np.arange(16) % 2
    models = [
        series.IMHIVECOTE(effort=0.05),
        series.DivTopKShapeletClassifier(effort=0.05),
        series.DivTopKShapeletClassifier.paper(classifier=KNeighborsClassifier()),
        series.DTWAffinityClassifier(window=0.2),
        series.DTWAffinityClassifier.paper(),
        SelectedChannelsClassifier(
            series.FuzzyRoughChannelSelector(), series.DTWAffinityClassifier()
        ),
        *published_modules(),
    ]
    for model in models:
        quick = {"n_trees": 4, "n_folds": 2, "n_rounds": 1, "n_jobs": 1, "random_state": 0}
        model.set_params(**{name: quick[name] for name in model.get_params() if name in quick})
    return X, [to_snapshot(model.fit(X, y)) for model in models]


def series(chance):
    """An exception is a fair answer here: a worker tries each model before it serves it.

    With NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, an index that an unchecked kernel
    would have followed is a finding too.
    """
    X, snapshots = series_models()
    try:
        model = from_snapshot(damaged_snapshot(chance.choice(snapshots), chance))
    except StorageError:
        return
    try:
        model.predict_proba([X[0], X[1, :, :5]])
    except Exception as error:
        caller = Path(traceback.extract_tb(error.__traceback__)[-1].filename).name
        is_checked = caller in ("forest.py", "sfa.py")
        if str(error) == "index is out of bounds" and not is_checked:
            raise


def fuzz(trial, first_seed, seconds):
    findings, seed, deadline = set(), first_seed, time.monotonic() + seconds
    while time.monotonic() < deadline:
        print(f"seed {seed}", end="\r", flush=True)  # what a crash leaves on the screen
        faulthandler.dump_traceback_later(HUNG, exit=True)
        try:
            trial(random.Random(seed))
        except (Exception, pl.exceptions.PanicException) as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "streamclust" in frame.filename] or frames
            place = f"{Path(ours[-1].filename).name}:{ours[-1].lineno} {type(error).__name__}"
            if place not in findings:
                findings.add(place)
                print(f"seed {seed}: {place}: {str(error)[:120]!r}")
        seed += 1
    print(f"{seed - first_seed:,} trials, {len(findings)} findings")
    return findings


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (messages, files, clusterer, state, series)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=trials)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faulthandler.enable()
    warnings.simplefilter("ignore", RuntimeWarning)
    if not options.seconds:
        trials[options.target](random.Random(options.seed))
    elif fuzz(trials[options.target], options.seed, options.seconds):
        raise SystemExit(1)
