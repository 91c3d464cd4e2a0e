"""Making metrics under the project's name."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from streamclust.observe.health import Health

MAX_LABELS = 100  # of one metric, where they are users' text
OTHERS = ""

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


def process_registry() -> CollectorRegistry:
    # Prometheus would store each as one more series.
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    return registry


class FewLabels:
    """A counter by users' text. Past the first `MAX_LABELS`, the rest count under `OTHERS`."""

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._labels: set[str] = set()
        counter.labels(OTHERS)

    def add(self, label: str, amount: int) -> None:
        if len(self._labels) < MAX_LABELS:
            self._labels.add(label)
        self._counter.labels(label if label in self._labels else OTHERS).inc(amount)


class Instruments:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.registry = registry

    def show_readiness(self, health: Health) -> None:
        """A hung loop leaves the other gauges as they were, and Prometheus asks for no /readyz."""
        ready = self._gauge("ready", "1 while /readyz answers 200.")
        ready.set_function(lambda: health.why_not_ready() is None)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, namespace="streamclust", registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="streamclust", registry=self.registry)

    def _histogram(self, name: str, meaning: str) -> Histogram:
        return Histogram(
            name, meaning, namespace="streamclust", registry=self.registry, buckets=_SECONDS
        )
