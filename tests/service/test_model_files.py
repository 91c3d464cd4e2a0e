import polars as pl
import pytest

from streamclust.persistence import to_snapshot
from streamclust.pipeline import SettingsError
from streamclust.service.model_files import read_model
from streamclust.storage import pack
from tests.retrain.streams import NearestMean, use_nearest_mean


def test_a_model_fitted_on_frames_knows_its_fields_and_their_order(monkeypatch):
    use_nearest_mean(monkeypatch)
    cases = [pl.DataFrame({"heat": [level] * 4, "flow": [1.0] * 4}) for level in (1.0, 9.0)]
    content = pack(to_snapshot(NearestMean().fit(cases, ["low", "high"])))
    assert read_model("file", content, None, []).card.channels == ["heat", "flow"]
    assert read_model("file", content, ["t1", "q1"], []).card.channels == ["t1", "q1"]
    with pytest.raises(SettingsError, match="are heat, flow, in that order"):
        read_model("file", content, ["flow", "heat"], [])
