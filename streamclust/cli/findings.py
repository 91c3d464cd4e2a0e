"""What `inspect` found, as a config file with the findings for comments."""

import shlex
import textwrap
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import tomli_w

from streamclust.cli.tables import aligned
from streamclust.observe import phrases
from streamclust.pipeline import Role, StreamSettings
from streamclust.pipeline.times import to_seconds
from streamclust.replay.survey import Column, Survey, advice

_WIDTH = 100
_LISTED_SOURCES = 5
_LISTED_VALUES = 3


def as_config(survey: Survey, place: str, flags: Sequence[str]) -> Iterator[str]:
    """`place` is what a record's position is called. `flags` are those that no config holds."""
    columns = survey.columns()
    for source in list(survey.sources.values())[:_LISTED_SOURCES]:
        yield from _comment(f"{source.name}: {source.description}")
    passed_over = f", after passing over {survey.passed_over:,}" if survey.passed_over else ""
    yield from _comment(f"{phrases.count(survey.records, 'record')} looked at{passed_over}")
    yield "#"
    rows = [["field", "role", "missing", "values"], *(_row(c, survey.records) for c in columns)]
    yield from (f"#{line}".rstrip() for line in aligned(rows, "<<><"))
    if survey.rejected:
        yield ""
        yield from _comment(f"{phrases.count(survey.rejected, 'record')} cannot be read:")
        for name, reject in survey.rejects:
            yield from _comment(f"  {name}, {place} {reject.position}: {reject.detail}")
    suggested: list[object] = []
    for note, setting in advice(survey, columns):
        yield ""
        yield from _comment(note)
        yield from (f"# {phrases.printable(line)}" for line in tomli_w.dumps(setting).splitlines())
        suggested += setting.values()
    yield ""
    passed = shlex.join(["--config", "streamclust.toml", *flags])
    yield from _comment(f"Save this as streamclust.toml, and pass {passed} to replay or run.")
    yield tomli_w.dumps(_settings(survey, suggested)).rstrip()


def _row(column: Column, records: int) -> list[str]:
    is_number = len(column.numbers) >= len(column.texts)
    role = ("number" if is_number else "category") if column.role == Role.FEATURE else column.role
    if column.role == Role.TIME:
        values = _span(column)
    elif is_number and column.role in (Role.FEATURE, Role.IGNORE):
        low, middle, high = (column.numbers.quantile(q, "lower") or 0.0 for q in (0, 0.5, 1))
        values = phrases.number(low)
        if low < high:
            values += f" to {phrases.number(high)}, median {phrases.number(middle)}"
    else:
        commonest_first = [phrases.text(value, 20) for value, _ in column.counts().most_common()]
        values = phrases.listed(commonest_first, _LISTED_VALUES)
    missing = 1 - len(column.rows) / records
    shown_missing = f"{min(max(missing, 0.01), 0.99):.0%}" if missing else ""
    return [phrases.text(column.name, 40), role, shown_missing, values]


def _span(times: Column) -> str:
    if len(times.texts):
        return f"{phrases.text(times.texts[0])} to {phrases.text(times.texts[-1])}"
    ends = times.numbers.sort()[[0, -1]]
    return " to ".join(map(phrases.moment, to_seconds(ends), ends))


def _settings(survey: Survey, suggested: Collection[object]) -> dict[str, Any]:
    """The roles that were found are spelt out, so that a topic has them from its first record."""
    roles, given = survey.roles, survey.settings
    wanted = {"topic", "bootstrap_servers", "client", *StreamSettings.model_fields}  # no secrets
    settings = given.model_dump(include=wanted, exclude_defaults=True) | {
        "label": roles.label(),
        "time": roles.time(),
        "ignore": [name for name in roles.having(Role.IGNORE) if name and name not in suggested],
        "max_clusters": given.max_clusters,
        "novel_rate": given.novel_rate,
    }
    return {name: value for name, value in settings.items() if value}


def _comment(text: str) -> list[str]:
    line = phrases.printable(text)
    return textwrap.wrap(line, _WIDTH, initial_indent="# ", subsequent_indent="# ")
