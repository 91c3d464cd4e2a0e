"""A stored model can pass its checksum and still hold indices that would crash a kernel."""

import copy
from functools import cache

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from streamclust.persistence import from_snapshot, to_snapshot
from streamclust.series import IMHIVECOTE, DivTopKShapeletClassifier, DTWAffinityClassifier
from streamclust.series.hivecote.elastic_ensemble import ElasticEnsemble
from streamclust.series.hivecote.rise import RISE
from streamclust.storage import StorageError
from tests.series.conventions import waves

X, Y = waves(cases=8, channels=2, length=24)


@cache
def sound_snapshots():
    models = [
        IMHIVECOTE(effort=0.02),
        DivTopKShapeletClassifier.paper(classifier=KNeighborsClassifier(1)),
        DTWAffinityClassifier(),
        ElasticEnsemble(),
        RISE(2),
    ]
    return [to_snapshot(model.set_params(random_state=0).fit(X, Y)) for model in models]


def parts_of(branch, kind):
    if isinstance(branch, dict):
        if branch.get("class") == kind:
            yield branch["attributes"]
        for twig in branch.values():
            yield from parts_of(twig, kind)


def damaged(kind, name, change):
    snapshot = copy.deepcopy(next(s for s in sound_snapshots() if any(parts_of(s, kind))))
    part = next(parts_of(snapshot, kind))
    part[name] = change(part.get(name))
    return snapshot


def cut(values):
    return values[:-1]


@pytest.mark.parametrize(
    ("kind", "name", "change"),
    [
        ("Bank", "forms", lambda forms: forms * [1, 2, 1, 1]),
        ("Bank", "forms", lambda forms: forms * [1, 1, -1, 1]),
        ("Bank", "forms", lambda forms: forms * [1, 1, 2**31, 1]),
        ("Bank", "values", cut),
        ("Bank", "radii", cut),
        ("Bank", "slots", lambda slots: slots + 10**6),
        ("Bank", "_is_sound", lambda _: 1),
        ("ConvolutionInputs", "dilations", np.negative),
        ("ConvolutionInputs", "shares", cut),
        ("ThresholdedKernels", "biases", cut),
        ("ThresholdedKernels", "weights", cut),
        ("CompetingKernels", "weights", lambda weights: weights[:, :1].copy()),
        ("RidgeVote", "scales", cut),
        ("RidgeVote", "weights", lambda weights: weights[:, :-1].copy()),
        ("QuantileIntervals", "steps_per_quantile_", lambda _: -1),
        ("QuantileIntervals", "length_", lambda _: 2**30),
        ("Collection", "starts", lambda starts: np.r_[0, 2**63 - 1, -2, starts[3:]]),
        ("DTWAffinityClassifier", "_exemplar_codes", lambda codes: codes + 1),
        ("DTWAffinityClassifier", "n_channels_in_", lambda _: 3),
        ("ElasticEnsemble", "_cases", lambda cases: cases[:, :1].copy()),
        ("RISE", "length_", lambda _: 2),
        ("NeighbourPredictor", "codes", lambda codes: codes + 2**31),
    ],
)
def test_an_index_or_a_shape_out_of_range_is_refused_on_loading(kind, name, change):
    with pytest.raises(StorageError, match=f"its {kind} is malformed"):
        from_snapshot(damaged(kind, name, change))


@pytest.mark.parametrize(
    ("kind", "name", "shift"), [("Bank", "forms", [9, 0, 0, 0]), ("ConvolutionInputs", "rows", 9)]
)
def test_a_channel_that_is_not_there_is_never_read(kind, name, shift):
    model = from_snapshot(damaged(kind, name, lambda values: values + shift))
    with pytest.raises(ValueError, match="reads a channel"):
        model.predict(X)
