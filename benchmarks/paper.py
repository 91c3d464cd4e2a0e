"""The paper's experiment: purity, NMI and Rand index against the vigilance, for each basis.

STREAMCLUST_DATA=DIR python -m benchmarks.paper [FOLDER]

Writes paper.csv and paper.png to FOLDER (default: the current one).
"""

import sys
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from benchmarks.scores import nmi, purity, rand_index
from benchmarks.streams import STREAMS
from streamclust import IBFsART
from streamclust.online.basis import BASES

NAMES = ("Powersupply", "KDD", "CoverType", "DS1")
VIGILANCES = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.93, 0.95)
MEASURES = {"purity": purity, "nmi": nmi, "rand_index": rand_index}
PLAIN = "Fuzzy ART"


def run() -> pd.DataFrame:
    rows = []
    forms = [(None, 0.5), *product(BASES, (0.5, 0.25))]
    for name in NAMES:
        stream = STREAMS[name]().thinned()
        records, labels = stream.scaled(), pd.factorize(stream.labels)[0]
        for (basis, exponent), vigilance in product(forms, VIGILANCES):
            model = IBFsART.paper(vigilance, basis, exponent)
            clusters = model.learn_predict_many(records)
            rows.append(
                {"stream": name, "basis": basis or PLAIN, "exponent": exponent}
                | {"vigilance": vigilance, "clusters": model.n_clusters}
                | {figure: measure(labels, clusters) for figure, measure in MEASURES.items()}
            )
    return pd.DataFrame(rows)


def gains(results: pd.DataFrame) -> pd.DataFrame:
    """Each run's lead over Fuzzy ART at the same vigilance, and at the same number of clusters."""
    parts = []
    for _, runs in results.groupby("stream", sort=False):
        plain, others = runs[runs.basis == PLAIN], runs[runs.basis != PLAIN]
        by_count = plain.groupby("clusters")[list(MEASURES)].mean()
        counts, plain_counts = np.log(others.clusters), np.log(by_count.index)
        at_vigilance = plain.set_index("vigilance").loc[others.vigilance]
        part = others[["stream", "basis"]].copy()
        part["times the clusters"] = others.clusters / at_vigilance.clusters.to_numpy()
        for figure in MEASURES:
            part[f"{figure}, same vigilance"] = others[figure] - at_vigilance[figure].to_numpy()
            at_count = np.interp(counts, plain_counts, by_count[figure], np.nan, np.nan)
            part[f"{figure}, same count"] = others[figure] - at_count
        parts.append(part)
    return pd.concat(parts)


def plot(results: pd.DataFrame, path: Path) -> None:
    panels = [(f, "vigilance") for f in (*MEASURES, "clusters")] + [("purity", "clusters")]
    figure, axes = plt.subplots(len(panels), len(NAMES), figsize=(13, 12), layout="constrained")
    for (row, (y, x)), (column, name) in product(enumerate(panels), enumerate(NAMES)):
        axis = axes[row, column]
        runs = results[(results.stream == name) & (results.exponent == 0.5)]
        for basis, line in runs.groupby("basis", sort=False):
            style = {"color": "black", "linewidth": 2.2} if basis == PLAIN else {"linewidth": 1}
            axis.plot(line[x], line[y], label=basis, **style)
        axis.set(xlabel=x, ylabel=y if column == 0 else None, title=name if row == 0 else None)
        axis.set(xscale="log" if x == "clusters" else "linear")
        axis.set(yscale="log" if y == "clusters" else "linear")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=8)
    figure.savefig(path, dpi=80)


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    results = run()
    results.round(4).to_csv(folder / "paper.csv", index=False)
    plot(results, folder / "paper.png")
    leads = gains(results)
    for by, other in ("stream", "basis"), ("basis", "stream"):
        means = leads.drop(columns=other).groupby(by, sort=False).mean()
        print(f"Mean lead over Fuzzy ART, by {by}\n{means.round(3).to_string()}\n")
    by_both = leads.pivot_table("purity, same count", "basis", "stream", sort=False)
    print(f"Mean lead in purity at the same count\n{by_both.round(3).to_string()}")


if __name__ == "__main__":
    main()
