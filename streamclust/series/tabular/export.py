"""scikit-learn's classifiers as plain arrays, which can be saved and are quick to evaluate."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from streamclust.arrays import Floats
from streamclust.series.stored import Storable
from streamclust.series.tabular.forest import Forest
from streamclust.series.tabular.predictors import (
    GaussianPredictor,
    KernelPredictor,
    LinearPredictor,
    NeighbourPredictor,
    Predictor,
    ScaledPredictor,
    from_decisions,
)

_UNLIMITED = (-np.inf, np.inf)
_SCIPY_METRICS = {
    "chebyshev": "chebyshev",
    "cityblock": "cityblock",
    "cosine": "cosine",
    "euclidean": "euclidean",
    "l1": "cityblock",
    "l2": "euclidean",
    "manhattan": "cityblock",
    "minkowski": "minkowski",
}


def probabilities(classifier: Any, table: NDArray[Any]) -> Floats:
    """`(cases, classes)` from any fitted classifier, or from its export.

    One without `predict_proba` gives the softmax of its decision function, which ranks the
    classes but is not calibrated. One with neither gives all to the class that it predicts.
    """
    if hasattr(classifier, "predict_proba"):
        return np.asarray(classifier.predict_proba(table), np.float64)
    if hasattr(classifier, "decision_function") and not _scores_pairs(classifier):
        return from_decisions(classifier.decision_function(table))
    return np.asarray(classifier.predict(table)[:, None] == classifier.classes_, np.float64)


def export(fitted: Any) -> Predictor:
    """A storable whose `predict_proba` gives what `probabilities` does, but for rounding.

    A classifier of this package is one already. Raises TypeError for one that cannot be exported.
    """
    if isinstance(fitted, Storable) and hasattr(fitted, "predict_proba"):
        return fitted
    if type(fitted) not in _CLASSIFIERS:
        names = ", ".join(sorted(kind.__name__ for kind in _CLASSIFIERS))
        raise TypeError(f"a {type(fitted).__name__} cannot be saved; these can: {names}")
    return _CLASSIFIERS[type(fitted)](fitted)


def _scores_pairs(classifier: Any) -> bool:
    """Whether the decision function has a column for each pair of classes."""
    return len(classifier.classes_) > 2 and any(
        name.endswith("decision_function_shape") and value == "ovo"
        for name, value in classifier.get_params().items()
    )


def _refusal(fitted: Any, parameter: str) -> TypeError:
    value = getattr(fitted, parameter)
    return TypeError(f"a {type(fitted).__name__} with {parameter}={value!r} cannot be saved")


def _tree(fitted: Any) -> Forest:
    nodes = fitted.tree_
    is_split = nodes.children_left >= 0
    places = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split))
    exact = nodes.threshold[is_split]
    # Rounding down keeps every float32 on the side where it was.
    rounded = exact.astype(np.float32)
    leaves = nodes.value[~is_split, 0]
    return Forest(
        places[:1].astype(np.int32),
        nodes.feature[is_split].astype(np.int32),
        np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
        places[np.c_[nodes.children_left, nodes.children_right][is_split]].astype(np.int32),
        (leaves / leaves.sum(axis=1, keepdims=True)).astype(np.float32),
    )


def _forest(fitted: Any) -> Forest:
    return Forest.joined([_tree(member) for member in fitted.estimators_])


def _linear(fitted: Any) -> LinearPredictor:
    weights = np.atleast_2d(np.asarray(fitted.coef_, np.float64))
    intercepts = np.zeros(len(weights)) + fitted.intercept_
    if isinstance(fitted, linear_model.SGDClassifier) and hasattr(fitted, "predict_proba"):
        is_logistic = fitted.loss == "log_loss"
        return LinearPredictor(weights, intercepts, "logistic" if is_logistic else "clipped")
    return LinearPredictor(weights, intercepts, "softmax")


def _naive_bayes(fitted: Any) -> GaussianPredictor:
    parts = fitted.class_prior_, fitted.theta_, fitted.var_
    return GaussianPredictor(*(np.asarray(part, np.float64) for part in parts))


def _neighbours(fitted: Any) -> NeighbourPredictor:
    if callable(fitted.weights):
        raise _refusal(fitted, "weights")
    if fitted.effective_metric_ not in _SCIPY_METRICS:
        raise _refusal(fitted, "metric")
    options = fitted.effective_metric_params_.items()
    # scikit-learn has no public name for the training cases.
    return NeighbourPredictor(
        np.asarray(fitted._fit_X, np.float64),
        np.asarray(fitted._y, np.int64),
        fitted.n_neighbors,
        fitted.weights == "distance",
        _SCIPY_METRICS[fitted.effective_metric_],
        {name: value for name, value in options if value is not None},
    )


def _support_vectors(fitted: Any) -> KernelPredictor:
    if fitted.kernel not in ("linear", "poly", "rbf", "sigmoid"):
        raise _refusal(fitted, "kernel")
    if hasattr(fitted, "predict_proba"):
        raise _refusal(fitted, "probability")
    # Nor has it one for the number that gamma="scale" came to.
    return KernelPredictor(
        np.asarray(fitted.support_vectors_, np.float64),
        fitted.n_support_.astype(np.int64),
        fitted.dual_coef_,
        fitted.intercept_,
        fitted.kernel,
        float(fitted._gamma),
        fitted.coef0,
        fitted.degree,
        fitted.decision_function_shape == "ovo",
    )


def _pipeline(fitted: Any) -> Predictor:
    *scalers, last = (step for _, step in fitted.steps if step not in (None, "passthrough"))
    predictor = export(last)
    for scaler in reversed(scalers):
        if type(scaler) not in _SCALERS:
            names = ", ".join(kind.__name__ for kind in _SCALERS)
            raise TypeError(
                f"a Pipeline with a {type(scaler).__name__} cannot be saved; "
                f"its classifier may follow only these: {names}"
            )
        offsets, scales, limits = _SCALERS[type(scaler)](scaler)
        predictor = ScaledPredictor(
            np.asarray(0 if offsets is None else offsets, np.float64).reshape(-1),
            np.asarray(1 if scales is None else scales, np.float64).reshape(-1),
            limits if getattr(scaler, "clip", False) else _UNLIMITED,
            predictor,
        )
    return predictor


# Each gives its offsets, its scales, and the limits that it may be told to clip to.
_SCALERS: dict[type, Callable[[Any], tuple[Any, Any, tuple[float, float]]]] = {
    preprocessing.MaxAbsScaler: lambda s: (None, s.scale_, (-1, 1)),
    preprocessing.MinMaxScaler: lambda s: (-s.min_ / s.scale_, 1 / s.scale_, s.feature_range),
    preprocessing.RobustScaler: lambda s: (s.center_, s.scale_, _UNLIMITED),
    preprocessing.StandardScaler: lambda s: (
        s.mean_ if s.with_mean else None,
        s.scale_,
        _UNLIMITED,
    ),
}
_CLASSIFIERS: dict[type, Callable[[Any], Predictor]] = {
    tree.DecisionTreeClassifier: _tree,
    tree.ExtraTreeClassifier: _tree,
    ensemble.ExtraTreesClassifier: _forest,
    ensemble.RandomForestClassifier: _forest,
    LinearDiscriminantAnalysis: _linear,
    linear_model.LogisticRegression: _linear,
    linear_model.LogisticRegressionCV: _linear,
    linear_model.Perceptron: _linear,
    linear_model.RidgeClassifier: _linear,
    linear_model.RidgeClassifierCV: _linear,
    linear_model.SGDClassifier: _linear,
    svm.LinearSVC: _linear,
    GaussianNB: _naive_bayes,
    KNeighborsClassifier: _neighbours,
    svm.NuSVC: _support_vectors,
    svm.SVC: _support_vectors,
    Pipeline: _pipeline,
}

# All that may be built, unfitted, from a stored model's parameters.
EXPORTABLE: dict[str, type] = {kind.__name__: kind for kind in (*_CLASSIFIERS, *_SCALERS)}
