"""Time-series methods, as scikit-learn estimators.

They take `(cases, channels, time)`, `(cases, time)`, or a list of `(channels, time)` arrays of
unequal length.
"""

from importlib import import_module
from typing import Any

# Imported on first use: each method has kernels and libraries that the others do not need.
_HOMES = {
    "DTWAffinityClassifier": "affinity",
    "DivTopKShapeletClassifier": "shapelets.classifier",
    "DivTopKShapeletTransform": "shapelets.transform",
    "FuzzyRoughChannelSelector": "channels.selector",
    "IMHIVECOTE": "hivecote.ensemble",
    "SBSTHESCA": "hivecote.sbst_hesca",
    "SMOM": "tabular.smom",
    "dtw_matrix": "dtw.matrix",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
