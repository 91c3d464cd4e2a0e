import numpy as np
import pytest
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from streamclust.series.stored import restore, snapshot
from streamclust.series.tabular.export import export, probabilities
from streamclust.storage import pack, unpack

CLASSIFIERS = [
    tree.DecisionTreeClassifier(min_samples_leaf=3),
    tree.DecisionTreeClassifier(min_samples_split=1000),
    tree.ExtraTreeClassifier(max_leaf_nodes=9),
    ensemble.RandomForestClassifier(5, class_weight="balanced"),
    ensemble.ExtraTreesClassifier(5),
    LinearDiscriminantAnalysis(),
    linear_model.LogisticRegression(max_iter=1000),
    linear_model.Perceptron(),
    linear_model.RidgeClassifier(fit_intercept=False),
    linear_model.RidgeClassifierCV(),
    *(
        linear_model.SGDClassifier(loss, alpha=1)
        for loss in ("hinge", "log_loss", "modified_huber")
    ),
    svm.LinearSVC(),
    GaussianNB(),
    KNeighborsClassifier(1),
    KNeighborsClassifier(weights="distance", p=3),
    KNeighborsClassifier(metric="manhattan"),
    KNeighborsClassifier(metric="cosine"),
    *(svm.SVC(kernel=kernel, coef0=0.5) for kernel in ("linear", "poly", "rbf", "sigmoid")),
    svm.SVC(decision_function_shape="ovo", gamma="auto"),
    svm.NuSVC(),
    make_pipeline(preprocessing.StandardScaler(with_mean=False), svm.SVC()),
    make_pipeline(preprocessing.MinMaxScaler((2, 5), clip=True), GaussianNB()),
    make_pipeline(preprocessing.RobustScaler(), preprocessing.MaxAbsScaler(), svm.LinearSVC()),
]


def table_of(classes, seed):
    codes = np.arange(60) % classes
    return np.random.default_rng(seed).normal(codes[:, None] * [1, 0, -1, 0.5], 1) + 1, codes


def stored(value):
    return restore(unpack(pack({"value": snapshot(value)}))["value"])


@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=repr)
def test_a_stored_export_gives_the_classifiers_probabilities(classifier, classes):
    table, codes = table_of(classes, seed=0)
    fitted = clone(classifier).fit(table, codes)
    later = np.r_[table[:5], 1.5 * table_of(classes, seed=1)[0]]
    expected = probabilities(fitted, later)
    np.testing.assert_allclose(probabilities(stored(fitted), later), expected, atol=1e-6)
    np.testing.assert_allclose(expected.sum(axis=1), 1)
    assert np.mean(expected.argmax(axis=1) == fitted.predict(later)) > 0.85


def test_a_threshold_between_adjacent_floats_keeps_its_sides():
    low = np.nextafter(np.float32(1000), np.float32(2000))
    table = np.array([[low], [np.nextafter(low, np.float32(2000))]])
    exported = export(tree.DecisionTreeClassifier().fit(table, [0, 1]))
    np.testing.assert_array_equal(exported.predict_proba(table), np.eye(2))


def test_an_unfitted_pipeline_is_stored_as_its_parameters():
    pipeline = make_pipeline(preprocessing.StandardScaler(), svm.SVC(C=3))
    assert repr(stored(pipeline)) == repr(pipeline)


def test_a_classifier_that_only_predicts_gives_certainties():
    class Sign(BaseEstimator):
        classes_ = np.arange(2)

        def predict(self, table):
            return (table[:, 0] > 0).astype(int)

    assert probabilities(Sign(), np.array([[2], [-1]])).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("classifier", "named"),
    [
        (ensemble.AdaBoostClassifier(n_estimators=2), "AdaBoostClassifier"),
        (make_pipeline(PCA(), GaussianNB()), "PCA"),
        (KNeighborsClassifier(weights=np.exp), "weights"),
        (KNeighborsClassifier(metric="canberra"), "canberra"),
        (svm.SVC(kernel=np.inner), "kernel"),
    ],
)
def test_anything_else_is_refused_by_name(classifier, named):
    with pytest.raises(TypeError, match=named):
        export(classifier.fit(*table_of(2, seed=0)))
