"""The UCR and UEA sets in STREAMCLUST_DATA/series, as arrays. Needs only NumPy and SciPy."""

import gzip
import os
from functools import cache
from pathlib import Path

import numpy as np
from scipy.io import loadmat

IMBALANCED = [
    "Adiac", "DiatomSizeReduction", "DistalPhalanxTW", "Earthquakes", "Lightning7",
    "MedicalImages", "MiddlePhalanxTW", "OliveOil", "ProximalPhalanxTW",
]  # fmt: skip
BALANCED = [
    "Beef", "Coffee", "ECG200", "ECGFiveDays", "FaceFour", "GunPoint", "ItalyPowerDemand",
    "MoteStrain", "ProximalPhalanxOutlineAgeGroup", "SonyAIBORobotSurface1", "Strawberry",
    "Symbols", "SyntheticControl", "ToeSegmentation2", "Trace", "TwoLeadECG",
]  # fmt: skip
TRAINING_ONLY = ["ChlorineConcentration", "ECG5000", "Wafer"]
MULTIVARIATE = [
    "ArticularyWordRecognition", "BasicMotions", "ERing", "Epilepsy", "JapaneseVowels", "Libras",
    "NATOPS", "RacketSports", "UWaveGestureLibrary",
]  # fmt: skip


def folder(name):
    return Path(os.environ["STREAMCLUST_DATA"]) / "series" / name


@cache
def split(name, part):
    """Cases and labels of "TRAIN" or "TEST": (cases, channels, time), or a list if unequal."""
    if name == "NATOPS":
        X, y = (np.load(_open(name, f"{kind}_{part.lower()}*", "rb")) for kind in "Xy")
        return np.ascontiguousarray(X.transpose(0, 2, 1)), y.ravel().astype(int)
    with _open(name, f"{name}_{part}*", "rt") as file:
        if name == "Libras":
            steps = np.loadtxt(file)
            cases = steps.reshape(len(np.unique(steps[:, 0])), -1, steps.shape[1])
            return cases[:, :, 3:].transpose(0, 2, 1).copy(), cases[:, 0, 2].astype(int)
        if name not in MULTIVARIATE:
            table = np.loadtxt(file)
            return table[:, None, 1:].copy(), table[:, 0].astype(int)
        lines = file.read().partition("@data")[2].replace(" ", "").split()
    rows = [line.replace("',", ":").replace("\\n", ":").lstrip("'").split(":") for line in lines]
    cases = [np.array([channel.split(",") for channel in row[:-1]], float) for row in rows]
    is_equal = len({case.shape for case in cases}) == 1
    return np.array(cases) if is_equal else cases, np.array([row[-1] for row in rows])


def character_trajectories():
    """All the labelled cases, without the zeros that pad their ends."""
    content = loadmat(_open("CharacterTrajectories", "*.mat*", "rb"))
    cases = [np.trim_zeros(case, axis=1) for case in content["xtrain"].ravel()]
    return cases, content["ytrain"].ravel().astype(int)


def take(X, cases):
    return X[cases] if isinstance(X, np.ndarray) else [X[case] for case in cases]


def _open(name, pattern, mode):
    path = next(folder(name).glob(pattern))
    return (gzip.open if path.suffix == ".gz" else open)(path, mode)
