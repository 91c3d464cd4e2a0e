"""A replay's strangest records and its incidents, picked and worded as the page's are."""

from collections.abc import Iterable

import numpy as np

from streamclust.observe.page import strangers
from streamclust.observe.page.facts import Incident, Stranger
from streamclust.observe.page.incidents import KINDS, IncidentLog
from streamclust.observe.page.places import FileNames
from streamclust.pipeline import Results
from streamclust.pipeline.events import Event

LISTED = 5


class Highlights:
    def __init__(self, file_names: FileNames) -> None:
        self.strangest: list[Stranger] = []
        self._file_names = file_names
        self._incidents = IncidentLog(file_names)
        self._records = 0

    def add(self, results: Results) -> None:
        rows = strangers.challengers(results, np.flatnonzero(results.novel), self.strangest, LISTED)
        found = [strangers.describe(results, r, self._records + r, self._file_names) for r in rows]
        self.strangest = strangers.strangest(self.strangest + found, LISTED)
        for row, event in results.events:
            if event["kind"] in KINDS:
                self._incidents.note(event, self._records + row)
        self._records += len(results)

    def incidents(self, still_open: Iterable[Event]) -> tuple[list[Incident], int]:
        """The largest, in the order in which they began, and how many there were in all."""
        still_open = list(still_open)
        largest = sorted(self._incidents.listed(still_open, since=0), key=lambda i: -i.novel)
        in_order = sorted(largest[:LISTED], key=lambda incident: incident.start or 0)
        return in_order, self._incidents.n_closed + len(still_open)
