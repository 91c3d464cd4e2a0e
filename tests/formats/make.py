"""Writes the archive of this format version: `python -m tests.formats.make`.

Run it once for each new version. An archive of a released version is never made again.
"""

import json
import tempfile
import zipfile
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.rig.broker import Broker
from streamclust import IBFsART, save, series
from streamclust.replay.plant import Incident, simulate
from streamclust.storage.format import FORMAT_VERSION
from streamclust_connectors.messages import encode_records
from tests.service.harness import Service, streamclust

TOPIC = "stored"
TOPICS = ("state", "shared", "control", "models", "sample", "windows", "labels")
SETTINGS = {"key": "pump", "window": 16, "hop": 16, "max_clusters": 4}
TRAINING = ("--stages", "dtw-ap", "--label-delay", "0")


def answers(model, given):
    """What a model says of the stored input, without learning from it."""
    if isinstance(model, IBFsART):
        records = given["scaled"] if "vigilance" in vars(model) else given["records"]
        return [[model.predict_one(record), model.score_one(record)] for record in records]
    method = getattr(model, "predict_proba", None) or model.transform
    return np.asarray(method(np.array(given["series"]))).tolist()


def models(plant):
    """Each kind of model, and the input that they are all asked about."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(14, 2, 16)).round(2), np.arange(14) % 2
    X[y == 1, 0, 4:9] += 3
    scaled = [dict(zip("ab", row, strict=True)) for row in random.random((50, 2)).tolist()]
    records = plant.drop("time", "label").to_dicts()
    default, published = IBFsART(max_clusters=4), IBFsART.paper(0.7)
    default.learn_many(records)
    published.learn_many(scaled)
    default.name_cluster(default.clusters[0]["id"], "usual")
    estimators = {
        "imhive-cote": series.IMHIVECOTE(effort=0.05, random_state=0),
        "imhive-cote-paper": series.IMHIVECOTE.paper(random_state=0),
        "shapelets": series.DivTopKShapeletClassifier(effort=0.05, random_state=0),
        "shapelets-paper": series.DivTopKShapeletClassifier.paper(random_state=0),
        "dtw-ap": series.DTWAffinityClassifier(random_state=0),
        "channels": series.FuzzyRoughChannelSelector(),
    }
    fitted = {name: estimator.fit(X[4:], y[4:]) for name, estimator in estimators.items()}
    given = {"records": records[::200], "scaled": scaled[::10], "series": X[:4].tolist()}
    return {"clusterer": default, "clusterer-paper": published, **fitted}, given


def succeed(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def replays(folder):
    common = (folder / "plant.csv", "--key", "pump", "--max-clusters", 4, "--save")
    succeed(streamclust("replay", *common, folder / "keys.replay", "--model-per-key"))
    windows = ("--window", 16, "--hop", 16, "--stages", "dtw-ap")
    succeed(streamclust("replay", *common, folder / "windows.replay", *windows))


def topics(folder, plant):
    """A service of two partitions, with a name, a label and a classifier."""
    with tempfile.TemporaryDirectory() as data, Broker(data) as broker:
        (service := Service(broker, TOPIC)).create(partitions=2)
        keys = [pump.encode() for pump in plant["pump"]]
        service.process(encode_records(plant), keys, **SETTINGS)
        listed = json.loads(succeed(service.command("clusters", "list", "--json")))
        succeed(service.command("clusters", "name", listed["clusters"][0]["id"], "usual"))
        succeed(service.command("label", "healthy", "--from", 1.9e9, "--to", 1.9e9 + 200))
        succeed(service.command("retrain", "--once", *TRAINING))
        succeed(service.command("state", "export", folder / "state.backup"))
        held = {
            name: [(m.partition(), m.key(), m.value()) for m in broker.messages(f"{TOPIC}.{name}")]
            for name in TOPICS
        }
        (folder / "topics.msgpack").write_bytes(msgspec.msgpack.encode(held))


def main():
    plant = simulate(700, [Incident("bearing", 0, 400, 200)], pumps=2)
    with tempfile.TemporaryDirectory() as scratch:
        plant.write_csv((folder := Path(scratch)) / "plant.csv")
        made, given = models(plant)
        for name, model in made.items():
            save(model, folder / f"{name}.model")
        expected = {name: answers(model, given) for name, model in made.items()}
        (folder / "answers.json").write_text(json.dumps({"given": given, "expected": expected}))
        replays(folder)
        topics(folder, plant)
        path = Path(__file__).with_name(f"format_{FORMAT_VERSION}.zip")
        with zipfile.ZipFile(path, "x", zipfile.ZIP_LZMA) as archive:
            for file in sorted(folder.iterdir()):
                archive.write(file, file.name)


if __name__ == "__main__":
    main()
