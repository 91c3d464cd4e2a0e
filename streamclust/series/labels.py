"""Labels of any type, turned into the codes 0, 1, 2…"""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from streamclust.arrays import Indices


def encode_labels(y: Any, cases: int) -> tuple[NDArray[Any], Indices]:
    """The classes, sorted if they can be, and each case's place among them."""
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    labels = as_column(y, cases)
    classes, codes = _distinct(labels)
    for code, label in enumerate(classes.tolist()):
        if label is None or str(label) in ("<NA>", "NaT") or _is_not_finite(label):
            case = np.argmax(codes == code)
            raise ValueError(f"the label of case {case} is {label}; y may hold no NaN or infinity")
    if labels.dtype.kind == "f" and np.any(classes % 1) and len(classes) > max(cases / 2, 2):
        raise ValueError(
            f"y looks continuous, with {len(classes)} distinct values in {cases} labels; "
            "classes are needed"
        )
    if len(classes) < 2:
        raise ValueError(f"y holds one class, {classes.tolist()[0]!r}; two or more are needed")
    return classes, codes


def as_column(y: Any, cases: int) -> NDArray[Any]:
    """A label for each case, each of the type that it was given in."""
    # NumPy would turn a mix of types into text, and tuples into a table.
    if isinstance(y, list | tuple) and (len(set(map(type, y))) > 1 or tuple in map(type, y)):
        labels = np.fromiter(y, object, len(y))
    elif (labels := np.asarray(y)).ndim != 1:
        labels = np.asarray(column_or_1d(labels, warn=True))
    if len(labels) != cases:
        raise ValueError(f"there are {cases} cases but {len(labels)} labels")
    # scikit-learn's metrics cannot take NumPy's text of any width, and its dtype has no name.
    return labels.astype(object) if labels.dtype.kind == "T" else labels


def require_same_types(labels: NDArray[Any], classes: NDArray[Any]) -> None:
    """The label "1" would never equal the class 1, and a good model would score nothing."""
    spelt = {str(name): name for name in classes}
    for label in set(labels).difference(classes):
        if str(label) in spelt:
            raise ValueError(
                f"y holds {label!r}, but the class is {spelt[str(label)]!r}: "
                "give labels of the same type as classes_"
            )


def _distinct(labels: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    if labels.dtype != object:
        return np.unique(labels, return_inverse=True)
    classes = list(dict.fromkeys(labels))
    with suppress(TypeError):
        classes = sorted(classes)
    code_of = {label: code for code, label in enumerate(classes)}
    return np.fromiter(classes, object, len(classes)), np.array([code_of[x] for x in labels])


def _is_not_finite(label: object) -> bool:
    return isinstance(label, float) and not np.isfinite(label)
