"""How one clusterer's clusters are told apart on the page: colours, titles, links and histories."""

from collections import Counter

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from streamclust.arrays import Floats
from streamclust.observe import phrases
from streamclust.observe.page.chart import ON_STRONG, ON_TINT
from streamclust.observe.page.facts import Change, Cluster, View
from streamclust.observe.page.scales import range_of, scales_of

SHOWN_CLUSTERS = 100
# There is no red, which is kept for novelty.
PALETTE = (
    *("#3b76c4", "#e08a1e", "#2f9e6b", "#8e5bc9", "#1b9db3"),
    *("#c9569b", "#8a9a1f", "#9a6a47", "#4c51a8", "#5c7a8a"),
)
NO_COLOUR = "#c3c9d2"

_MOST_DISTINCT = 4  # the first of the palette


class Legend:
    """The clusters that matter most get the palette, and the others its tints."""

    def __init__(self, view: View, name: str) -> None:
        self.view, self.name = view, name
        self.clusters = sorted(view.clusters, key=lambda c: (not (c.name or c.pinned), -c.size))
        del self.clusters[SHOWN_CLUSTERS:]
        self.scales = scales_of(self.clusters)
        self.seen = Counter[int]()  # records on the timeline
        for part in view.slices:
            self.seen.update(part.clusters)
        self._by_id = {cluster.id: cluster for cluster in self.clusters}
        self._total = sum(cluster.size for cluster in view.clusters) or 1
        self._heirs = {c.cluster: c.other for c in view.changes if c.kind == "merge"}
        self._strong = self._share_out_palette()

    def share(self, cluster: Cluster) -> float:
        """Of all the records that the model has learnt."""
        return cluster.size / self._total

    def shares(self, cluster: int) -> Floats:
        """In each slice."""
        return np.array([part.clusters.get(cluster, 0) / part.records for part in self.view.slices])

    def heir(self, cluster: int) -> int:
        """The cluster that it is part of now."""
        for _ in self._heirs:
            if (other := self._heirs.get(cluster)) is None:
                break
            cluster = other
        return cluster

    def is_strong(self, cluster: int) -> bool:
        return cluster in self._strong

    def colour(self, cluster: int) -> str:
        if cluster in self._strong or cluster < 0:
            return self._strong.get(cluster, NO_COLOUR)
        tint = 0.52 + 0.07 * (cluster // len(PALETTE) % 3)
        red, green, blue = (c + (1 - c) * tint for c in to_rgb(PALETTE[cluster % len(PALETTE)]))
        return to_hex((red, green, blue))

    def ink(self, cluster: int) -> str:
        return ON_STRONG if cluster in self._strong else ON_TINT

    def caption(self, cluster: int) -> str:
        """Its name, or else the label that most of its records have."""
        if not (found := self._by_id.get(cluster)):
            return ""
        return found.name or (found.label[0] if found.label and found.label[1] > 0.5 else "")

    def usual(self, cluster: Cluster, field: str) -> str:
        if not (found := range_of(cluster, field)):
            return phrases.usual(cluster.usual[field])
        return phrases.usual(self.scales[field].tidy(*found[::2]))

    def title(self, cluster: int, limit: int = phrases.MAX_TEXT) -> str:
        name = found.name if (found := self._by_id.get(cluster)) else None
        return f"{cluster} {phrases.text(name, limit)}" if name else str(cluster)

    def tooltip(self, cluster: int) -> str:
        lines = [f"Cluster {self.title(cluster)}"]
        if found := self._by_id.get(cluster):
            lines[0] += f": {phrases.count(found.size, 'record')}"
            telling = list(found.usual)[:3]
            lines += [f"{phrases.text(field)} {self.usual(found, field)}" for field in telling]
        elif (heir := self.heir(cluster)) != cluster:
            lines[0] += f", now part of {self.title(heir)}"
        return "\n".join(lines)

    def story(self, change: Change) -> str:
        verb = {"birth": "was born", "merge": "merged", "retirement": "was retired"}[change.kind]
        link = "from" if change.kind == "birth" else "into"
        other = "" if change.other is None else f" {link} {self.title(change.other)}"
        return f"{self.title(change.cluster)} {verb}{other}"

    def anchor(self, cluster: int) -> str | None:
        return f"{self.name}-cluster-{cluster}" if cluster in self._by_id else None

    def _share_out_palette(self) -> dict[int, str]:
        """A colour goes by the id where it can, so that it stays when the page is reloaded."""
        # One that fills the stream for a while stands out, however small it is in all.
        peaks = Counter[int]()
        for part in self.view.slices:
            peaks |= Counter({id: 1000 * n // part.records for id, n in part.clusters.items()})
        total = max(self.seen.total(), 1)
        weights = {id: n / total + peaks[id] / 10_000 for id, n in self.seen.items() if id >= 0}
        weights = {id: weight / (1 if id in self._by_id else 3) for id, weight in weights.items()}
        for cluster in self.clusters:
            weights[cluster.id] = max(weights.get(cluster.id, 0), self.share(cluster))
            weights[cluster.id] += bool(cluster.name)
        chosen = sorted(weights, key=lambda id: -weights[id])[: len(PALETTE)]
        owners: dict[int, int] = {}
        for rank, id in enumerate(chosen):
            choices = _MOST_DISTINCT if rank < _MOST_DISTINCT else len(PALETTE)
            slots = ((id + step) % choices for step in range(choices))
            owners[next(slot for slot in slots if slot not in owners)] = id
        return {id: PALETTE[slot] for slot, id in owners.items()}
