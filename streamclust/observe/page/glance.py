"""The top of the page: what needs attention, and the main figures."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, cast

from streamclust.observe import phrases
from streamclust.observe.page.facts import Facts, Slice, Why, Worker

if TYPE_CHECKING:
    from streamclust.online.reports import Reason

SILENT_SECONDS = 300
_RECENT_RECORDS, _RECENT_SECONDS = 2000, 300
_SURGE = 10  # times the expected share of novel records
_FEWEST_IN_SURGE = 20
_MANY_SKIPPED = 0.01
# A cluster has taken over if it has this share of the recent records, and had that of the rest.
_TAKEOVER_NOW, _TAKEOVER_BEFORE = 0.8, 0.2
_FEWEST_IN_TAKEOVER = 1000


class Tile(NamedTuple):
    title: str
    value: str
    detail: str
    anchor: str | None = None


class Concern(NamedTuple):
    text: str
    anchor: str | None = None


def concerns(facts: Facts) -> Iterator[Concern]:
    if worker := facts.worker:
        yield from _of_worker(facts, worker)
    if n_open := sum(incident.end is None for incident in facts.incidents):
        largest = max((i for i in facts.incidents if i.end is None), key=lambda i: i.novel)
        which = f"{phrases.text(largest.key)}: " if largest.key else ""
        why = f" {which}{reasons(largest.why)[0]}." if largest.why else ""
        state = "open" if worker else "still open at the end"
        yield Concern(f"{phrases.count(n_open, 'incident')} {state}.{why}", "incidents")
    skipped = sum(facts.skipped.values())
    if skipped > _MANY_SKIPPED * (facts.records + skipped):
        share, reason = percent(skipped / (facts.records + skipped)), next(iter(facts.skipped))
        yield Concern(f"{share} of the input was skipped, mostly as {reason}.", "skipped")


def tiles(facts: Facts) -> Iterator[Tile]:
    worker = facts.worker
    if worker:
        ago = worker.last_record and f"the last {duration(facts.made - worker.last_record)} ago"
        yield Tile("Records", f"{facts.records:,}", ago or "none since the start")
    else:
        learnt = sum(role in ("feature", "category") for role in facts.roles.values())
        yield Tile("Records", f"{facts.records:,}", phrases.count(learnt, "feature"), "fields")
    yield Tile("Clusters", f"{facts.n_clusters:,}", _about_clusters(facts), "clusters")
    share = f"{percent(facts.novel / max(facts.records, 1))} of records"
    yield Tile("Novel", f"{facts.novel:,}", share, "novelty")
    n_open = sum(incident.end is None for incident in facts.incidents)
    yield Tile("Incidents", f"{facts.n_incidents:,}", f"{n_open or 'none'} open", "incidents")
    skipped = sum(facts.skipped.values())
    reason = f"mostly {next(iter(facts.skipped))}" if skipped else "all were read"
    yield Tile("Skipped", f"{skipped:,}", reason, "skipped")
    if worker:
        held = f"{worker.held} of {phrases.count(worker.all_partitions, 'partition')}"
        yield Tile("Lag", f"{worker.lag:,}", f"on {held}")
    if facts.training:
        model = facts.training.serving
        score = f", scored {model.score:.2f}" if model and model.score is not None else ""
        detail = f"{model.stage}{score}" if model else "no classes yet"
        yield Tile("Classifier", f"model {model.version}" if model else "none", detail, "models")


def reasons(why: Why) -> list[str]:
    told = [phrases.reason(cast("Reason", {"field": f, "value": v, "usual": u})) for f, v, u in why]
    return told or [phrases.NO_REASON]


def percent(share: float) -> str:
    """Never rounded to all or nothing unless it is."""
    if 0 < share < 0.0001:
        return "<0.01%"
    if 0.99 < share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{100 * share:.{0 if share >= 0.1 else 1 if share >= 0.01 else 2}f}%".replace(
        "0.00%", "0%"
    )


def duration(seconds: float) -> str:
    for size, unit in (86_400, "d"), (3600, "h"), (60, "min"):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def _of_worker(facts: Facts, worker: Worker) -> Iterator[Concern]:
    if worker.obstacle:
        yield Concern(f"The worker is not ready: {worker.obstacle}.")
    silence = facts.made - (worker.last_record or worker.started)
    if worker.held and silence > SILENT_SECONDS:
        yield Concern(f"No record has been answered for {duration(silence)}.")
    recent = _recent(facts)
    records, novel = sum(part.records for part in recent), sum(part.novel for part in recent)
    if novel >= max(_FEWEST_IN_SURGE, _SURGE * facts.novel_rate * records):
        surge = f"{percent(novel / records)} of the last {records:,} records were novel."
        yield Concern(surge, "novelty")
    if facts.n_keys is None:  # else one id stands for a cluster of each key
        yield from _takeover(facts, recent)


def _recent(facts: Facts) -> list[Slice]:
    recent, records = [], 0
    for part in reversed(facts.slices):
        if records >= _RECENT_RECORDS or part.end < facts.made - _RECENT_SECONDS:
            break
        recent.append(part)
        records += part.records
    return recent


def _takeover(facts: Facts, recent: list[Slice]) -> Iterator[Concern]:
    """A flood of a pattern that is known already makes no record novel."""
    now, before = _sizes(recent), _sizes(facts.slices[: len(facts.slices) - len(recent)])
    if min(now.total(), before.total()) < _FEWEST_IN_TAKEOVER:
        return
    [(cluster, records)] = now.most_common(1)
    share, usual = records / now.total(), before[cluster] / before.total()
    if share >= _TAKEOVER_NOW and usual < _TAKEOVER_BEFORE:
        names = [c.name for view in facts.views for c in view.clusters if c.id == cluster]
        called = f" ({names[0]})" if any(names) else ""
        yield Concern(
            f"Cluster {cluster}{called} has {percent(share)} of the last {now.total():,} records, "
            f"against {percent(usual)} before.",
            "clusters",
        )


def _sizes(slices: list[Slice]) -> Counter[int]:
    return sum((Counter(part.clusters) for part in slices), Counter[int]())


def _about_clusters(facts: Facts) -> str:
    if facts.worker and facts.worker.frozen:
        return "learning is frozen"
    if facts.n_keys is not None:
        return f"over {phrases.count(facts.n_keys, 'key')}"
    if named := sum(bool(cluster.name) for view in facts.views for cluster in view.clusters):
        return f"{named} named"
    return f"purity {facts.scores['purity']:.3f}" if facts.scores else "none named"
