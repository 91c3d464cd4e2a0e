"""The change of channels that turns a Mahalanobis step cost into a Euclidean one."""

import numpy as np

from streamclust.arrays import Floats

# A direction with less of the variance than this holds only rounding error.
_LEAST_VARIANCE = 1e-12


def covariance_of(values: Floats) -> Floats:
    """Of `(channels, steps)`. A flat channel's is exactly 0."""
    return np.atleast_2d(np.cov(values - values[:, :1], bias=True))


def whitener(covariance: Floats) -> Floats:
    """W such that |W(u - v)| is the Mahalanobis distance. Directions with no variance drop out."""
    # Through correlations, so that channels may differ in scale by any factor.
    deviations = np.sqrt(np.abs(covariance.diagonal()))
    scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    correlations = covariance * scales * scales[:, None]
    variances, directions = np.linalg.eigh(correlations)
    if variances[0] < -1e-6 or not np.allclose(correlations, correlations.T):
        raise ValueError("a covariance matrix must be symmetric and positive semi-definite")
    variances[variances < _LEAST_VARIANCE] = np.inf
    return np.asarray((directions / np.sqrt(variances)).T * scales)
