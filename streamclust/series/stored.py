"""A fitted estimator as a snapshot of arrays and JSON, and back, with no pickle.

An object is stored as its class's name and its attributes, so those names are part of the
stored format. Only subclasses of `Storable`, and the unfitted scikit-learn classifiers that
can be exported, are ever built from a snapshot.
"""

import math
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from streamclust.storage import Snapshot, StorageError

# The longest series, or reach of a shapelet, that a stored model may make room for.
MOST_STEPS = 2**22

_CLASSES: dict[str, type["Storable"]] = {}
_MALFORMED = (AttributeError, LookupError, OverflowError, TypeError, ValueError, RecursionError)
_SEQUENCES = {"list": list, "tuple": tuple}


class Storable:
    """An object of this package that is wholly described by its attributes.

    They may be numbers, text, arrays, other storables, fitted scikit-learn classifiers, and
    lists, tuples and dicts of those. What a `functools.cached_property` holds is left out.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith(f"{__package__}."):
            _CLASSES[cls.__name__] = cls

    def _is_sound(self) -> bool:
        """Asked once, on loading. Kernels check no index, and a stored model may hold anything."""
        return True


def is_array(value: Any, dtype: type, *shape: int | None) -> bool:
    """Whether it is C-ordered, not empty, and of that type and shape. None is any size."""
    return (
        isinstance(value, np.ndarray)
        and value.dtype == dtype
        and value.flags.c_contiguous
        and value.size > 0
        and value.ndim == len(shape)
        and all(size in (None, found) for size, found in zip(shape, value.shape, strict=True))
    )


def is_within(values: Any, least: int, most: int) -> bool:
    """Whether a whole number, or each in an array, lies from `least` to `most`."""
    values = np.asarray(values)
    return values.dtype.kind == "i" and bool(np.all((values >= least) & (values <= most)))


def snapshot(value: Any) -> Any:
    """Raises TypeError, naming the part, if some part cannot be stored."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "biuf":
            return value
        items = value.astype(np.int64) if value.dtype.kind == "m" else value
        items = items.astype(str) if value.dtype.kind == "M" else items
        return {"labels": snapshot(items.tolist()), "dtype": value.dtype.str}
    if type(value) in _SEQUENCES.values():
        return {type(value).__name__: {str(i): snapshot(item) for i, item in enumerate(value)}}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, dict):
        return {"dict": snapshot(list(value.items()))}
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # A fitted model draws no more numbers.
    name = type(value).__name__
    if _CLASSES.get(name) is type(value):
        kept = {key: part for key, part in vars(value).items() if not _is_derived(value, key)}
        return {"class": name, "attributes": {key: snapshot(part) for key, part in kept.items()}}
    if isinstance(value, Storable):
        raise TypeError(f"a {name} cannot be saved, as it is not one of streamclust's own classes")
    if isinstance(value, BaseEstimator):
        return _snapshot_foreign(value)
    raise TypeError(
        f"a {name} cannot be saved; labels and parameters must be numbers, text, bytes, "
        "NumPy times, or tuples of those"
    )


def restore(stored: Snapshot) -> Any:
    """The object that `snapshot` was given. Raises StorageError for anything else."""
    try:
        return _restore(stored)
    except _MALFORMED as error:
        raise StorageError(f"its contents are malformed: {error}") from error


def _is_derived(value: Storable, attribute: str) -> bool:
    return hasattr(getattr(type(value), attribute, None), "__get__")


def _snapshot_foreign(estimator: Any) -> Any:
    from streamclust.series.tabular.export import EXPORTABLE, export

    name, parameters = type(estimator).__name__, estimator.get_params(deep=False)
    if hasattr(estimator, "classes_"):
        return snapshot(export(estimator))
    if EXPORTABLE.get(name) is not type(estimator):
        raise TypeError(f"a {name} cannot be saved; these can: {', '.join(sorted(EXPORTABLE))}")
    return {"scikit-learn": name, "parameters": snapshot(parameters)}


def _restore(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    if "class" in stored:
        value = object.__new__(_class_named(stored["class"]))
        vars(value).update({key: _restore(part) for key, part in stored["attributes"].items()})
        if any(_is_derived(value, key) for key in vars(value)) or not value._is_sound():
            raise StorageError(f"its {stored['class']} is malformed")
        return value
    if "scikit-learn" in stored:
        from streamclust.series.tabular.export import EXPORTABLE

        return EXPORTABLE[stored["scikit-learn"]](**_restore(stored["parameters"]))
    if "labels" in stored:
        labels = _restore(stored["labels"])
        return np.fromiter(labels, object, len(labels)).astype(stored["dtype"][:2] + _unit(stored))
    ((kind, content),) = stored.items()
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](_restore(content[str(i)]) for i in range(len(content)))
    if kind == "bytes":
        return bytes.fromhex(content)
    return dict(_restore(content)) if kind == "dict" else float(content)


def _unit(stored: Snapshot) -> str:
    """What follows the kind in a time's dtype. Text finds its own width."""
    return str(stored["dtype"][2:]) if stored["dtype"][1] in "Mm" else ""


def _class_named(name: str) -> type[Storable]:
    if name not in _CLASSES:
        for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
            if not module.name.endswith(".cuda"):
                import_module(module.name)
    if name not in _CLASSES:
        raise StorageError(f"it holds a {name}, which this streamclust lacks: upgrade streamclust")
    return _CLASSES[name]
