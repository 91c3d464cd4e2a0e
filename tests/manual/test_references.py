"""The pages that list all there is of something."""

import json
import re
import tomllib

import pytest

from streamclust.observe.health import Health
from streamclust.observe.metrics import Metrics
from streamclust.observe.training import TrainerMetrics
from streamclust.pipeline import Pipeline, StreamSettings
from streamclust.pipeline.results import Offsets, encode_results
from streamclust.retrain.reports import Outcome
from streamclust.service.settings import ServiceSettings
from streamclust_connectors.batch import RejectReason
from streamclust_connectors.messages import MessageDecoder
from tests.manual.inputs import readings
from tests.manual.manual import ROOT, commands, table_rows

DOCS = ROOT / "docs"
SETTINGS = [
    (name.strip("`"), *rest) for name, *rest in table_rows((DOCS / "settings.md").read_text())
]


def test_the_settings_page_lists_each_setting_once():
    assert sorted(row[0] for row in SETTINGS) == sorted(ServiceSettings.model_fields)


@pytest.mark.parametrize("row", SETTINGS, ids=lambda row: row[0])
def test_each_setting_has_its_true_default_and_flag(row):
    name, default, flag, *_ = row
    field = ServiceSettings.model_fields[name]
    if default == "required":
        assert field.is_required()
    elif default == "none":
        assert field.default in (None, ())
    else:
        value = tomllib.loads(f"value = {default.strip('`')}")["value"]
        assert field.default == (tuple(value) if isinstance(value, list) else value)
    options = [each for command in commands() for each in command.params if each.name == name]
    flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    assert flag.strip("`") in (flags or {""})


def served(metrics):
    """`name{labels}` and type, for each metric."""
    metrics.show_readiness(Health())
    found = set()
    for metric in metrics.registry._collector_to_names:  # a scrape omits labels not yet used
        for family in metric.collect():
            if family.name.startswith("streamclust_"):
                name = family.name.removeprefix("streamclust_") + "_total" * (
                    family.type == "counter"
                )
                labels = f"{{{','.join(metric._labelnames)}}}" if metric._labelnames else ""
                found.add((name + labels, family.type))
    return found


def listed(text):
    rows = [row for row in table_rows(text) if not row[0].startswith("`/")]
    return {(name, row[1]) for row in rows for name in re.findall(r"`(.+?)`", row[0])}


def test_the_metrics_page_lists_what_is_served():
    worker, trainer = (DOCS / "metrics.md").read_text().split("## The trainer")

    assert listed(worker) == served(Metrics(windows=True))
    assert listed(trainer) == served(TrainerMetrics(Outcome))
    names = {name.partition("{")[0] for name, _ in listed(worker + trainer)}
    assert set(re.findall(r"streamclust_(\w+)", trainer)) <= names  # in the queries


def test_each_reason_for_a_reject_is_explained():
    rows = table_rows((DOCS / "input.md").read_text())
    explained = {name for row in rows for name in re.findall(r"`(\w+)`", row[0])}
    assert set(RejectReason) - explained == set()


def names_in(value):
    if isinstance(value, dict):
        return {*value, *names_in(list(value.values()))}
    return set().union(*map(names_in, value)) if isinstance(value, list) else set()


def test_each_field_of_results_and_events_is_explained():
    records = readings()[:, :-1].to_dicts()
    fault = [record | {"flow": 900.5} for record in records[:40]]
    message = json.dumps([*records, *fault, *records]).encode()
    settings = StreamSettings(key="pump")
    batch = MessageDecoder().decode([message])
    results = (pipeline := Pipeline(settings)).judge(batch, offsets=Offsets(0, [0]))
    pipeline.conclude(results)
    events = [event for _, event in results.events]
    assert {event["kind"] for event in events} >= {"birth", "incident_opened", "incident_closed"}

    found = names_in([*events, *map(json.loads, encode_results(results, {"offset": 0}))])

    assert found - set(re.findall(r"`(\w+)`", (DOCS / "messages.md").read_text())) == set()
