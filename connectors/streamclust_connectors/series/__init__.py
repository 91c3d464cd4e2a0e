"""Reads labelled time series from the files that the UCR and UEA archives use."""

from streamclust_connectors.series.cases import LabelledSeries
from streamclust_connectors.series.reader import read_series

__all__ = ["LabelledSeries", "read_series"]
