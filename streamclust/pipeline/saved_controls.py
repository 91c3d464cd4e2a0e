"""The clusterers in a saved model or a backup, and their names, pins and freezes."""

from collections.abc import Collection, Iterator

from streamclust.online import IBFsART
from streamclust.pipeline.controls import Controls, Marks, Order
from streamclust.pipeline.saved import SavedPipeline, each_model, join_models
from streamclust.storage import Snapshot, StorageError, pack, unpack


def is_per_key(saved: Snapshot) -> bool:
    return "pipeline" in saved and SavedPipeline.from_snapshot(saved).model_per_key


def models_in(
    saved: Snapshot, only: Collection[str] | None = None
) -> Iterator[tuple[str | None, IBFsART]]:
    """The one model under None, or each key's, one at a time. Raises StorageError."""
    if not is_per_key(saved):
        if saved.get("kind") != "IBFsART":
            raise StorageError("it does not hold a clusterer")
        yield None, IBFsART.restore(saved.get("model", {}))
    elif "models" in saved:
        for key, model in each_model(saved["models"], only):
            yield key, IBFsART.restore(unpack(model))


def controls_in(saved: Snapshot) -> Controls:
    """Raises StorageError."""
    controls = Controls()
    orders = [order for key, model in models_in(saved) for order in Marks.of(model).orders(key)]
    if is_per_key(saved) and SavedPipeline.from_snapshot(saved).frozen:
        orders.append(Order("freeze", None, None, True))
    try:
        for order in orders:
            controls.take(order)
    except ValueError as error:
        raise StorageError(str(error)) from None
    return controls


def with_controls(saved: Snapshot, controls: Controls) -> Snapshot:
    """`saved`, with these in place of its own. Raises StorageError."""

    def marked() -> Iterator[tuple[str, Snapshot]]:
        for key, model in models_in(saved):
            controls[key].put_on(model)
            yield key or "", model.snapshot()

    if not is_per_key(saved):
        return saved | {"model": next(marked())[1]}
    pipeline = saved["pipeline"] | {"frozen": controls.frozen, "has_names": controls.n_names > 0}
    models = join_models((key, pack(model)) for key, model in marked())
    return saved | {"pipeline": pipeline, "models": models}
