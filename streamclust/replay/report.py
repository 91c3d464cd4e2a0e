"""`replay --report`: gathers the page as the replay runs, and writes it at the end."""

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from streamclust.observe import phrases
from streamclust.observe.page.digest import Digest, Standing
from streamclust.observe.page.facts import Classifier, Facts, Training, View
from streamclust.pipeline import Pipeline, Results
from streamclust.replay.tally import Tally
from streamclust.storage import write_atomically

if TYPE_CHECKING:
    from streamclust.replay.retraining import Retraining


class Report:
    def __init__(
        self,
        pipeline: Pipeline,
        tally: Tally,
        retraining: "Retraining | None",
    ) -> None:
        self._pipeline = pipeline
        self._tally = tally
        self._retraining = retraining
        self._digest = Digest(pipeline.settings, file_names=tally.file_names)

    def add(self, results: Results) -> None:
        self._digest.add(results, np.arange(len(results), dtype=float) + self._digest.records)

    def facts(self) -> Facts:
        pipeline, tally, keyed = self._pipeline, self._tally, self._pipeline.keyed
        first, *others = tally.sources
        more = f" and {phrases.count(len(others), 'more file')}" if others else ""
        keys = self._digest.shown_keys
        models = {key: keyed.read(key) if keyed and key else pipeline.model for key in keys}
        facts = self._digest.facts(
            self._tally.file_name(first) + more, Standing.of([pipeline]), models
        )
        facts.sources = [
            (self._tally.file_name(s.name), s.description) for s in tally.sources.values()
        ]
        facts.training = _training(self._retraining) if self._retraining else None
        if tally.agreement:
            facts.scores = tally.agreement.scores()
            self._add_labels(facts.views)
        return facts

    def write(self, path: Path) -> None:
        from streamclust.observe.page.render import render  # matplotlib takes a while to import

        write_atomically(path, render(self.facts()).encode())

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
