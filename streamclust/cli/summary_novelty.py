"""The part of a replay's summary that tells of its incidents and its strangest records."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from streamclust.cli.tables import aligned
from streamclust.observe import phrases
from streamclust.observe.page.facts import Incident, Stranger
from streamclust.observe.page.glance import reasons
from streamclust.observe.page.incidents import ENDINGS
from streamclust.pipeline.events import Event
from streamclust.replay.highlights import Highlights

_REASONS = 2
_KEY_CHARS = 48  # room for an IPv6 address


def sections(
    highlights: Highlights, still_open: Iterable[Event], wrapped: Callable[[str, str], list[str]]
) -> list[Iterator[str]]:
    """`wrapped` gives the lines of a text that follows a start."""
    incidents, total = highlights.incidents(still_open)
    title = f"The largest {len(incidents)} of {total:,} incidents"
    extents = [f"{i.novel:,} novel, {ENDINGS[i.ending]}" for i in incidents]
    scores = [f"novelty {phrases.number(s.novelty, digits=3)}" for s in highlights.strangest]
    return [
        _listing(title if total > len(incidents) else "Incidents", incidents, extents, wrapped),
        _listing("The strangest records", highlights.strangest, scores, wrapped),
    ]


def _listing(
    title: str,
    found: Sequence[Incident | Stranger],
    measures: list[str],
    wrapped: Callable[[str, str], list[str]],
) -> Iterator[str]:
    if not found:
        return
    yield title
    rows = [
        [
            each.place,
            phrases.text(each.time or ""),
            phrases.text(each.key or "", _KEY_CHARS),
            measure,
        ]
        for each, measure in zip(found, measures, strict=True)
    ]
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    lines = aligned([list(row) for row in zip(*columns, strict=True)], "<" * len(columns))
    for line, each in zip(lines, found, strict=True):
        yield line
        for reason in reasons(each.why)[:_REASONS]:
            yield from wrapped(" " * 6, reason)
