"""The incidents that a page lists."""

import copy
from collections.abc import Iterable

from streamclust.observe.page.facts import Incident
from streamclust.observe.page.places import FileNames, kept_reasons, place_text, time_text
from streamclust.pipeline.events import Event

KINDS = "incident_opened", "incident_closed"
ENDINGS = {None: "open", "quiet": "passed", "learnt": "learnt as usual", "silent": "went silent"}
KEPT_CLOSED = 200
KEPT_STARTS = 4096  # one whose partition has moved to another worker never closes here


class IncidentLog:
    """Keeps the latest that have closed, and the largest of the earlier ones."""

    def __init__(self, file_names: FileNames) -> None:
        self._file_names = file_names
        self._starts: dict[str, float] = {}
        self._closed: list[Incident] = []
        self.n_closed = 0

    def note(self, event: Event, at: float) -> None:
        if event["kind"] == "incident_opened":
            self._starts[event["incident"]] = at
            if len(self._starts) > KEPT_STARTS:
                del self._starts[next(iter(self._starts))]
            return
        self.n_closed += 1
        self._closed.append(self._incident(event, at))
        self._starts.pop(event["incident"], None)
        if len(self._closed) > KEPT_CLOSED:
            del self._closed[min(range(KEPT_CLOSED // 2), key=lambda n: self._closed[n].novel)]

    def listed(self, still_open: Iterable[Event], since: float) -> list[Incident]:
        """Without those that closed before `since`."""
        closed = [each for each in self._closed if each.end is not None and each.end >= since]
        return closed + [self._incident(event, None) for event in still_open]

    def copy(self) -> "IncidentLog":
        made = copy.copy(self)
        made._starts, made._closed = self._starts.copy(), self._closed.copy()
        return made

    def _incident(self, event: Event, end: float | None) -> Incident:
        # Among many records, any field is now and then a little out of its range.
        why = [each for each in event["why"] if 4 * each["records"] >= event["why"][0]["records"]]
        return Incident(
            start=self._starts.get(event["incident"]),
            end=end,
            key="(many keys)" if event.get("many_keys") else event.get("key"),
            place=place_text(event["first"], self._file_names),
            time=time_text(event["first"]),
            novel=event["novel"],
            novelty=event["novelty"],
            cluster=event["cluster"],
            why=kept_reasons(why[:3]),
            ending=event.get("reason"),
        )
