"""Fills numba's cache with the kernels that a worker and the trainer call, by calling them."""

import tempfile
from pathlib import Path

from streamclust.online import compile_kernels
from streamclust.replay import Replay, ReplayFiles
from streamclust.replay.plant import Incident, simulate
from streamclust.retrain.settings import RetrainSettings

compile_kernels()
with tempfile.TemporaryDirectory() as folder:
    records = Path(folder, "plant.csv")
    simulate(1200, [Incident("bearing", 1, 900, 200)]).write_csv(records)
    settings = RetrainSettings.model_construct(key="pump", label="label", window=32)
    job = Replay(ReplayFiles([records]), settings)
    job.run()
if not (job.retraining and job.retraining.promotions) or job.retraining.failures:
    raise SystemExit("retraining does not work in this image")
