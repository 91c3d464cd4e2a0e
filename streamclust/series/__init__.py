"""Time-series methods, as scikit-learn estimators.

They take `(cases, channels, time)`, `(cases, time)`, or a list of `(channels, time)` arrays of
unequal length, or of frames with a column for each channel.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # For editors, which do not run __getattr__.
    from streamclust.series.affinity import DTWAffinityClassifier as DTWAffinityClassifier
    from streamclust.series.channels.selector import (
        FuzzyRoughChannelSelector as FuzzyRoughChannelSelector,
    )
    from streamclust.series.dtw.matrix import dtw_matrix as dtw_matrix
    from streamclust.series.hivecote.boss import BOSS as BOSS
    from streamclust.series.hivecote.convolutions import RandomConvolutions as RandomConvolutions
    from streamclust.series.hivecote.dilated_shapelets import DilatedShapelets as DilatedShapelets
    from streamclust.series.hivecote.elastic_ensemble import ElasticEnsemble as ElasticEnsemble
    from streamclust.series.hivecote.ensemble import IMHIVECOTE as IMHIVECOTE
    from streamclust.series.hivecote.quantile_intervals import (
        QuantileIntervals as QuantileIntervals,
    )
    from streamclust.series.hivecote.rise import RISE as RISE
    from streamclust.series.hivecote.sbst_hesca import SBSTHESCA as SBSTHESCA
    from streamclust.series.hivecote.st_hesca import STHESCA as STHESCA
    from streamclust.series.hivecote.time_series_forest import TimeSeriesForest as TimeSeriesForest
    from streamclust.series.selected import SelectedChannelsClassifier as SelectedChannelsClassifier
    from streamclust.series.shapelets.classifier import (
        DivTopKShapeletClassifier as DivTopKShapeletClassifier,
    )
    from streamclust.series.shapelets.transform import (
        DivTopKShapeletTransform as DivTopKShapeletTransform,
    )
    from streamclust.series.tabular.hesca import HESCA as HESCA
    from streamclust.series.tabular.smom import SMOM as SMOM

# Imported on first use: each method has kernels and libraries that the others do not need.
_HOMES = {
    "BOSS": "hivecote.boss",
    "DTWAffinityClassifier": "affinity",
    "DilatedShapelets": "hivecote.dilated_shapelets",
    "DivTopKShapeletClassifier": "shapelets.classifier",
    "DivTopKShapeletTransform": "shapelets.transform",
    "ElasticEnsemble": "hivecote.elastic_ensemble",
    "FuzzyRoughChannelSelector": "channels.selector",
    "HESCA": "tabular.hesca",
    "IMHIVECOTE": "hivecote.ensemble",
    "QuantileIntervals": "hivecote.quantile_intervals",
    "RISE": "hivecote.rise",
    "RandomConvolutions": "hivecote.convolutions",
    "SBSTHESCA": "hivecote.sbst_hesca",
    "SMOM": "tabular.smom",
    "STHESCA": "hivecote.st_hesca",
    "SelectedChannelsClassifier": "selected",
    "TimeSeriesForest": "hivecote.time_series_forest",
    "dtw_matrix": "dtw.matrix",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
