"""`replay --report`: gathers the page as the replay runs, and writes it at the end."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from streamclust.observe import phrases
from streamclust.observe.page.digest import Digest, line_of
from streamclust.observe.page.facts import Classifier, Facts, Training, View
from streamclust.pipeline import Pipeline, Results
from streamclust.replay.tally import Tally
from streamclust.storage import write_atomically

if TYPE_CHECKING:
    from streamclust.replay.retraining import Retraining


class Report:
    def __init__(
        self, path: Path, pipeline: Pipeline, tally: Tally, retraining: "Retraining | None"
    ) -> None:
        self._path = path
        self._pipeline = pipeline
        self._tally = tally
        self._retraining = retraining
        self._digest = Digest(pipeline.settings)

    def add(self, results: Results, file: str) -> None:
        at = np.arange(len(results), dtype=float) + self._digest.records
        self._digest.add(results, at, self._pipeline.roles, partial(line_of, file))

    def facts(self) -> Facts:
        pipeline, tally, keyed = self._pipeline, self._tally, self._pipeline.keyed
        first, *others = tally.sources
        more = f" and {phrases.count(len(others), 'more file')}" if others else ""
        facts = self._digest.facts(
            Path(first).name + more,
            {k: keyed.read(k) if keyed and k else pipeline.model for k in self._digest.shown_keys},
            {name: str(role) for name, role in pipeline.roles.known.items()},
            pipeline.n_clusters,
            keyed.n_keys if keyed else None,
        )
        facts.sources = [(Path(s.name).name, s.description) for s in tally.sources.values()]
        facts.training = self._retraining and _training(self._retraining)
        if tally.agreement:
            facts.scores = tally.agreement.scores()
            self._add_labels(facts.views)
        return facts

    def write(self) -> None:
        from streamclust.observe.page.render import render  # matplotlib takes a while to import

        write_atomically(self._path, render(self.facts()).encode())

    def _add_labels(self, views: list[View]) -> None:
        """A share is of all the cluster's records, since perhaps only the faults have a label."""
        labels, field = self._tally.agreement.commonest_labels(), self._pipeline.roles.label()
        for view in views:
            for cluster in view.clusters:
                group = cluster.id if view.key is None else f"{cluster.id} {view.key}"
                label, count, labelled = labels.get(group, ("", 0, 0))
                records = sum(part.clusters.get(cluster.id, 0) for part in view.slices)
                if labelled > records / 2:
                    # A bare number would pass for another id.
                    text = label if any(map(str.isalpha, label)) else f"{field} {label}"
                    cluster.label = text, count / max(records, labelled)


def _training(retraining: "Retraining") -> Training:
    history = []
    for records, _, card in retraining.promotions:
        history.append(msgspec.structs.replace(Classifier.of(card), records=records))
    last = retraining.last_round
    return Training(
        serving=Classifier.of(retraining.model.card) if retraining.model else None,
        history=history,
        note=f"The last round: {last}." if last else "There were too few windows for a round.",
        confusion=retraining.confusion,
    )
