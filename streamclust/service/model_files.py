"""Makes a saved classifier ready to publish, and refuses one that workers would refuse."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamclust.persistence import from_snapshot
from streamclust.pipeline import SettingsError
from streamclust.pipeline.classifier import Classifier
from streamclust.pipeline.windows import Windows
from streamclust.retrain.cards import FROM_FILE, MAX_MODEL_BYTES, Card, Model
from streamclust.retrain.settings import SAVED_AS
from streamclust.service.errors import ModelError
from streamclust.service.window_log import shape_of
from streamclust.storage import Snapshot, StorageError, pack, unpack
from streamclust_connectors.batch import plain_name

_TRIED_WINDOWS = 100  # of each partition


def read_model(
    file: str, content: bytes, fields: Sequence[str] | None, stream: Sequence[Windows]
) -> Model:
    """`stream` has the latest windows of each partition that has any. Raises ExpectedError."""
    try:
        classifier, window = _open(unpack(content), fields)
    except StorageError as error:
        raise ModelError(f"cannot publish {file}: {error}") from None
    channels = classifier.channels
    length, known = shape_of(stream)
    if length:
        channels = _as_in_stream(channels, known)
        if window not in (None, length):
            raise ModelError(
                f"{file} was made for windows of {window}, and the stream has {length}"
            )
    if len(set(channels)) < len(channels):
        raise SettingsError("--channel names one field twice")
    packed = pack(Classifier(classifier.estimator, channels, classifier.usual).snapshot())
    if len(packed) > MAX_MODEL_BYTES:
        raise ModelError(f"{file} has {len(packed):,} bytes, and the limit is {MAX_MODEL_BYTES:,}")
    classes = dict.fromkeys(classifier.classes.tolist(), 0)
    return Model(Card(stage=FROM_FILE, window=window, channels=channels, classes=classes), packed)


def try_out(file: str, model: Model, stream: Sequence[Windows]) -> Counter[str]:
    """What it calls the stream's latest windows, once loaded as by a worker. Raises ModelError."""
    named = Counter[str]()
    if length := shape_of(stream)[0]:
        try:
            classifier = Classifier.restore(unpack(model.content), 1)
            classifier.warm_up(length)
            for part in stream:
                named.update(classifier.classify(part[-_TRIED_WINDOWS:]).name)
        except Exception as error:
            raise ModelError(f"{file} cannot classify windows of {length}: {error}") from None
    return named


def _open(saved: Snapshot, fields: Sequence[str] | None) -> tuple[Classifier, int | None]:
    window = None
    if isinstance(replayed := saved.get(SAVED_AS), dict) and "model" in replayed:
        card, content = Model.restore(replayed["model"])
        classifier, window = Classifier.restore(unpack(content), 0), card.window
    elif saved.get("kind") == "series" and hasattr(model := from_snapshot(saved), "predict_proba"):
        if not hasattr(model, "n_channels_in_"):
            raise StorageError("its classifier is not fitted to series")
        names = model.channel_names_in_ or []
        classifier = Classifier(model, names, np.full(model.n_channels_in_, np.nan))
    else:
        raise StorageError("it holds no classifier")
    channels = list(fields or classifier.channels)
    if len(channels) != len(classifier.usual):
        raise SettingsError(
            f"the model has {len(classifier.usual)} channels, and --channel names {len(channels)}: "
            "give the field of each, in order"
        )
    if channels != classifier.channels and set(channels) == set(classifier.channels):
        raise SettingsError(
            f"the model's channels are {', '.join(classifier.channels)}, in that order: "
            "leave out --channel"
        )
    return Classifier(classifier.estimator, channels, classifier.usual), window


def _as_in_stream(fields: Sequence[str], channels: Sequence[str]) -> list[str]:
    spellings = {plain_name(name): name for name in channels}
    for name in fields:
        if plain_name(name) not in spellings:
            listed = ", ".join(spellings.values())
            raise SettingsError(f"{name} is not a channel of the stream, which has {listed}")
    return [name if name in channels else spellings[plain_name(name)] for name in fields]
