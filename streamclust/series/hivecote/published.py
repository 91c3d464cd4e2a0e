"""The modules of IMHIVE-COTE as it was published."""

from streamclust.series.hivecote.boss import BOSS
from streamclust.series.hivecote.elastic_ensemble import ElasticEnsemble
from streamclust.series.hivecote.module import Module
from streamclust.series.hivecote.rise import RISE
from streamclust.series.hivecote.sbst_hesca import SBSTHESCA
from streamclust.series.hivecote.st_hesca import STHESCA
from streamclust.series.hivecote.time_series_forest import TimeSeriesForest


def published_modules() -> list[Module]:
    return [
        ElasticEnsemble(),
        STHESCA(quality="ar"),
        SBSTHESCA(quality="ar"),
        BOSS(),
        TimeSeriesForest(quality="ar"),
        RISE(),
    ]
