"""The charts of retraining: the models' scores, and the shapes by which classes are known."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from streamclust.observe import phrases
from streamclust.observe.page.chart import ACCENT, GRID, MUTED, Chart
from streamclust.observe.page.facts import Classifier, Exemplar, Shapelet

_WIDTH = 250
_MOST_TICKS = 10


def score_history(history: Sequence[Classifier]) -> Markup:
    """Each model beside the one that it replaced, on the same trial."""
    chart = Chart("scores", 350, 190)
    axes = chart.axes(44, 10, 14, 136)
    axes.grid(axis="y")
    places = np.arange(len(history))
    own = np.array([model.score for model in history], float)
    rival = np.array([model.rival_score for model in history], float)
    axes.vlines(places, rival, own, color=GRID, lw=3)
    [before] = axes.plot(places, rival, "o", mec=MUTED, mfc="none", ms=7, clip_on=False)
    [after] = axes.plot(places, own, "o", color=ACCENT, ms=8, clip_on=False)
    chart.annotate(before, "The model that it replaced")
    chart.annotate(after, "The new model")
    step = -(-len(history) // _MOST_TICKS)
    axes.set_xticks(places[::step], [str(model.version) for model in history[::step]])
    axes.set(xlim=(-0.5, len(history) - 0.5), ylim=(0, 1), yticks=[0, 0.5, 1], xlabel="model")
    return chart.markup("The balanced accuracy of each model")


def shapelet_chart(name: str, shapelet: Shapelet, colour: str) -> Markup:
    chart = Chart(name, _WIDTH, 84)
    axes = chart.axes(52, 8, 4, 68)
    steps = np.arange(shapelet.first, shapelet.last + 1)
    axes.axvspan(shapelet.first, shapelet.last, color=colour, alpha=0.1, lw=0)
    axes.plot(shapelet.series, color=MUTED, lw=1)
    axes.plot(steps, np.take(shapelet.series, steps, mode="clip"), color=colour, lw=2.2)
    _frame(axes, len(shapelet.series), shapelet.series)
    return chart.markup(f"A shapelet of {phrases.text(shapelet.label)}")


def exemplar_charts(exemplars: Sequence[Exemplar], colours: dict[str, str]) -> list[Markup]:
    """A channel has one scale throughout, so that classes can be compared."""
    everywhere = defaultdict[str, list[float]](list)
    for exemplar in exemplars:
        for channel, series in exemplar.series.items():
            everywhere[channel] += series
    charts = []
    for number, exemplar in enumerate(exemplars):
        chart = Chart(f"exemplar-{number}", _WIDTH, 66 * max(len(exemplar.series), 1))
        for row, (channel, series) in enumerate(exemplar.series.items()):
            axes = chart.axes(52, 66 * row + 18, 4, 42)
            axes.plot(series, color=colours[exemplar.label], lw=1.5)
            axes.annotate(phrases.text(channel, 28), (0, 47), xycoords="axes points", size=10.5)
            _frame(axes, len(series), everywhere[channel])
        charts.append(chart.markup(f"An exemplar of {phrases.text(exemplar.label)}"))
    return charts


def _frame(axes: Axes, steps: int, values: Sequence[float]) -> None:
    low, high = min(values, default=0), max(values, default=0)
    margin = (high - low) * 0.06 or max(abs(low) * 0.01, 0.5)
    ends = sorted({low, high})
    labels = phrases.usual([low, high]).split(" to ")
    axes.set_yticks(ends, [phrases.text(label, 8) for label in labels[: len(ends)]], size=10)
    axes.set(xticks=[], xlim=(0, max(steps - 1, 1)), ylim=(low - margin, high + margin))
