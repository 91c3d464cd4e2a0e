import pickle

import numpy as np
import pytest

from streamclust import IBFsART, load, save
from streamclust.storage import StorageError, pack
from tests.online.streams import learnt, state_of, untidy_records

STREAMS = {
    "default": (IBFsART(max_clusters=20), list(untidy_records(5000))),
    "paper": (
        IBFsART.paper(0.8, "radial", learning_rate=0.7),
        np.random.default_rng(0).random((5000, 3)),
    ),
}


@pytest.mark.parametrize("form", STREAMS)
def test_saving_loading_and_going_on_equals_never_stopping(form, tmp_path):
    template, records = STREAMS[form]
    unbroken, resumed, labels = template.clone(), template.clone(), []
    cuts = [0, 0, 1, 2, 100, 257, 3500, 3503, 3600, len(records)]
    for start, stop in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
        labels += resumed.learn_predict_many(records[start:stop]).tolist()
        save(resumed, tmp_path / "model")
        resumed = pickle.loads(pickle.dumps(load(tmp_path / "model")))
    assert labels == unbroken.learn_predict_many(records).tolist()
    assert state_of(resumed) == state_of(unbroken)
    assert type(resumed) is type(template)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda state: state.pop("moments"), "KeyError"),
        (lambda state: state.update(codes=state["codes"][:, 1:]), "the shape of 'codes'"),
        (lambda state: state["codes"].fill(2**30), "a category's code"),
        (lambda state: state["moments"].fill(np.nan), "a category's mean"),
        (lambda state: state["categories"]["cluster"].fill(10**6), "a cluster id"),
        (lambda state: state["fields"].append(state["fields"][0]), "the list of fields"),
    ],
)
def test_an_unsound_model_is_refused_with_its_path(spoil, message, tmp_path):
    snapshot = learnt(list(untidy_records(300))).snapshot()
    spoil(snapshot["state"])
    (tmp_path / "model").write_bytes(pack({"kind": "IBFsART", "model": snapshot}))
    with pytest.raises(StorageError, match=f"cannot load .*model: .*{message}"):
        load(tmp_path / "model")


def test_a_pickle_is_never_opened(tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps(IBFsART()))
    with pytest.raises(StorageError, match="not a streamclust model"):
        load(tmp_path / "model")


def test_what_cannot_be_saved_is_refused_by_name(tmp_path):
    with pytest.raises(TypeError, match="not a dict"):
        save({}, tmp_path / "model")
    with pytest.raises(TypeError, match=r"not \('a', 'b'\)"):
        save(learnt([{("a", "b"): 1}]), tmp_path / "model")
    with pytest.raises(FileNotFoundError, match="nowhere/model"):
        save(IBFsART(), tmp_path / "nowhere/model")
