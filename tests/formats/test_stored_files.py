"""Files that each released format wrote must open whole."""

import json

import numpy as np
import polars as pl

from streamclust import load
from streamclust.replay import Replay, ReplayFiles
from streamclust.retrain.settings import RetrainSettings
from streamclust.storage.format import FORMAT_VERSION
from tests.formats.fixture import ARCHIVES, stored  # noqa: F401
from tests.formats.make import answers


def test_each_version_has_its_archive():
    assert {a.stem for a in ARCHIVES} == {f"format_{n + 1}" for n in range(FORMAT_VERSION)}


def test_each_model_answers_as_it_did(stored):  # noqa: F811
    recorded = json.loads((stored / "answers.json").read_text())
    for name, expected in recorded["expected"].items():
        found = answers(load(stored / f"{name}.model"), recorded["given"])
        np.testing.assert_allclose(found, expected, atol=0.01, err_msg=name)
    assert list(load(stored / "clusterer.model").names.values()) == ["usual"]


def test_a_replay_carries_on_from_each_saved_stream(stored, tmp_path):  # noqa: F811
    def carry_on(name):
        paths = {"load": stored / name, "output": tmp_path / "out.parquet"}
        replay = Replay(
            ReplayFiles([stored / "plant.csv"], **paths), RetrainSettings(stages="dtw-ap")
        )
        replay.run()
        return replay.pipeline, pl.read_parquet(paths["output"])

    pipeline, _ = carry_on("keys.replay")
    assert pipeline.keyed.read("pump-2").n_records == 1400
    pipeline, results = carry_on("windows.replay")
    assert (pipeline.model.n_records, results["model"][0] > 0) == (2800, True)
    assert "usual" in carry_on("state.backup")[1]["name"]
