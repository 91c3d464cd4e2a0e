"""Why a label that an operator gave has not yet led to a class that can be learnt."""

import numpy as np

from streamclust.observe.phrases import listed, moment
from streamclust.pipeline.sliding import TIME
from streamclust.pipeline.windows import Windows
from streamclust.retrain.labels import Source
from streamclust.retrain.ranges import LabelRange, LabelRanges
from streamclust.retrain.sample import MIN_WINDOWS, Sample, places_by_class

_LISTED_KEYS = 3


def shortfalls(sample: Sample, ranges: LabelRanges) -> dict[str, str]:
    """A reason for each class that has too few windows, and each recent label that has none."""
    classes, sources = sample.labelling
    groups = places_by_class(np.where(sources == Source.CLUSTER, "", classes))
    reasons = {
        name: f"it has {len(group)} of the {MIN_WINDOWS} windows that it needs"
        for name, group in groups.items()
        if len(group) < MIN_WINDOWS
    }
    for name, given in ranges.recent().items():
        if name not in groups and sample.windows:
            reasons[name] = _why_unused(given, sample.windows)
    return reasons


def _why_unused(given: LabelRange, windows: Windows) -> str:
    if given.key is not None and given.key not in (keys := sorted(set(windows.key))):
        known = listed(list(map(repr, keys)), _LISTED_KEYS)
        return f"no window in the sample has the key {given.key!r}; they have {known}"
    times = windows.rows[:, TIME]
    if np.isnan(times).all():
        return "the records have no times: name their field with --time"
    earliest, latest = np.nanmin(times), np.nanmax(times)
    span = f"{moment(given.start)} to {moment(given.end)}"
    if given.end < earliest or given.start > latest:
        return f"it covers {span}, and the windows run from {moment(earliest)} to {moment(latest)}"
    return f"no whole window of {windows.form.length} records lies within {span}"
