"""The status page of a real worker."""

from urllib.request import urlopen

import pytest

from benchmarks.rig.local import wait_until
from benchmarks.rig.traffic import readings
from streamclust.observe.page import digest, printer
from streamclust.pipeline import SettingsError
from streamclust.service import status, worker
from streamclust.service.catalogue import Catalogue
from streamclust.service.link import open_link
from streamclust.service.settings import ServiceSettings
from tests.observe.page.pages import Document
from tests.retrain.streams import use_nearest_mean
from tests.service.test_serving import model_of


@pytest.fixture
def shown(monkeypatch):
    """Gives a worker's facts, once they meet a condition, without drawing them."""
    sources = []
    monkeypatch.setattr(status, "LOOK_INTERVAL", 0)
    monkeypatch.setattr(status, "_LOOKING_SHARE", 1)
    monkeypatch.setattr(worker, "Printer", lambda f: sources.append(f) or printer.Printer(f))

    def facts(condition):
        wait_until(lambda: sources and condition(sources[-1]()), "the page to catch up")
        return sources[-1]()

    return facts


def test_the_page_of_several_partitions_has_the_shared_ids_and_real_offsets(service, shown):
    service.create(partitions=2)
    records = readings(3000, patterns=3)
    for record in records[-80:]:
        record["x1"] = 4321.5
    keys = [b"pump-%d" % (n % 2) for n in range(3001)]
    service.send(records[:2000], keys[:2000])
    with service.start() as running:
        service.catch_up()
        service.send([*records[2000:], b"{"], keys[2000:])
        shown(lambda f: f.records == 3000 and f.skipped and len(f.incidents) == 2)
        facts = shown(lambda f: any(change.kind == "birth" for change in f.views[0].changes))
        largest = facts.views[0].clusters[0].id
        service.broker.send(
            f"{service.topic}.control", [{"name": "idling"}], [b"name/%d" % largest]
        )
        shown(lambda facts: any(cluster.name for cluster in facts.views[0].clusters))
        with urlopen(f"http://{running.http}/", timeout=60) as response:
            text = Document(response.read().decode()).text
    results = service.results()

    assert facts.worker.partitions == [0, 1]
    seen = [(id, n) for part in facts.slices for id, n in part.clusters.items()]
    assert sorted(id for id, n in seen for _ in range(n)) == sorted(r["cluster"] for r in results)
    novel = {f"partition {r['partition']}, offset {r['offset']}": r for r in results if r["novel"]}
    assert facts.novel == len(novel)
    for stranger in facts.strangers:
        assert novel[stranger.place]["novelty"] == stranger.novelty
    assert {incident.key for incident in facts.incidents} == {"pump-0", "pump-1"}
    [reject] = service.rejects()
    assert f"partition {reject['partition']}, offset {reject['offset']}" in text
    assert "2 incidents open" in text
    assert f"{largest} idling" in text


def test_a_model_for_each_key_and_a_classifier_are_shown(service, shown, monkeypatch):
    use_nearest_mean(monkeypatch)
    service.create()
    with open_link(service.settings()) as link:
        Catalogue(link).publish(model_of(), hold=True)
    service.send([{"x": n % 7} for n in range(300)], [b"k%d" % (n % 3) for n in range(300)])
    with service.start(model_per_key=True, window=4):
        facts = shown(lambda facts: facts.records == 300 and len(facts.views) == 3)

    assert (facts.n_keys, {view.key for view in facts.views}) == (3, {"k0", "k1", "k2"})
    assert facts.n_clusters == sum(len(view.clusters) for view in facts.views)
    assert facts.training.serving.version == 1
    assert "Model 1 is held" in facts.training.note


def test_a_fault_in_the_page_costs_no_record_its_result(service, monkeypatch, caplog):
    monkeypatch.setattr(digest.Digest, "add", lambda *_: 1 / 0)
    service.create()
    with service.start(page_token="a-token-for-this-test") as running:
        for _ in range(2):
            service.send(readings(10))
            service.catch_up()
        assert running.get("/")[0] == 401

    assert len(service.results()) == 20
    assert caplog.text.count("the status page will be incomplete") == 1


def test_the_page_can_be_turned_off(service):
    service.create()
    with service.start(page=False) as running:
        running.wait_for_partitions(1)
        assert running.get("/")[0] == 404


def test_a_weak_token_is_refused_without_being_repeated(monkeypatch):
    monkeypatch.setenv("STREAMCLUST_PAGE_TOKEN", "hunter2")
    with pytest.raises(SettingsError, match=r"^STREAMCLUST_PAGE_TOKEN: should be 16") as refusal:
        ServiceSettings.load(None, {"topic": "t"})
    assert "hunter2" not in str(refusal.value)

    monkeypatch.setenv("STREAMCLUST_PAGE_TOKEN", "0123456789abcdef\n")
    settings = ServiceSettings.load(None, {"topic": "t"})
    assert settings.page_token.get_secret_value() == "0123456789abcdef"
    assert "0123" not in repr(settings)
