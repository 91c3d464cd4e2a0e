"""Export, import and reset."""

import pytest

from benchmarks.rig.traffic import readings
from streamclust.pipeline import SettingsError
from streamclust.service.errors import StateError
from streamclust.service.replacing import replace_state
from streamclust.service.store import open_store
from streamclust.storage import StorageError, pack, unpack
from tests.service.harness import uninterrupted, verdicts
from tests.service.test_key_models import keyed


def replace(service, saved, start):
    service.broker.settle()
    with open_store(service.settings()) as store:
        return replace_state(store, saved and unpack(pack(saved)), start)


def test_a_backup_carries_on_exactly_after_a_reset(each_service):
    service, records = each_service, readings(2000)
    service.create()
    service.process(records[:1000], max_clusters=8)
    backup = service.state()
    assert replace(service, None, "earliest") == {0: 0}
    assert replace(service, backup, "saved") == {0: 1000}
    service.process(records[1000:], max_clusters=8)

    assert verdicts(service.results()) == uninterrupted(records, max_clusters=8)


def test_an_old_backup_repeats_no_result_unless_asked_to(service):
    service.create()
    service.process(readings(100))
    backup = service.state()
    service.process(readings(100))

    assert replace(service, backup, "current") == {0: 200}


def test_a_commit_that_lands_just_before_the_fence_is_not_answered_again(service, monkeypatch):
    service.create()
    service.process(readings(100))
    with open_store(service.settings()) as store:
        fence = store.fence

        def fence_late(number):
            service.process(readings(100))
            return fence(number)

        monkeypatch.setattr(store, "fence", fence_late)
        assert replace_state(store, None, "current") == {0: 200}


def test_a_backup_of_several_partitions_goes_back_as_it_was(service):
    service.create(3)
    service.process(readings(3000))
    backup = service.state()
    replace(service, None, "latest")
    with pytest.raises(StateError, match="holds no model"):
        service.state()
    replace(service, backup, "saved")

    assert pack(service.state()) == pack(backup)


def test_a_backup_takes_the_models_of_keys_to_new_partitions(service):
    records, keys, homes = keyed(1200, 6)
    service.create(2)
    service.process(records[:600], keys[:600], homes[:600], model_per_key=True)
    backup = service.state()
    service.broker.grow(service.topic, 3)
    replace(service, backup, "current")
    service.process(records[600:], keys[600:], [2] * 600, model_per_key=True)

    moved = [r for r in service.results() if (r["key"], r["partition"]) == ("device1", 2)]
    assert verdicts(moved) == uninterrupted(records[1::6])[100:]


def test_a_reset_forgets_the_models_of_keys(service):
    records, keys, _ = keyed(400, 2)
    service.create()
    service.process(records[:200], keys[:200], model_per_key=True)
    replace(service, None, "current")
    service.process(records[200:], keys[200:], model_per_key=True)

    assert verdicts(service.results()[200::2]) == uninterrupted(records[200::2])


def test_an_open_incident_is_closed_by_a_reset_but_not_by_a_backup_that_has_it(service):
    service.create()
    service.process([readings(3000), [{**record, "x0": 600} for record in readings(100)]])

    def incidents():
        return [(e["kind"], e["incident"], e.get("reason")) for e in service.events() if "why" in e]

    replace(service, service.state(), "current")
    assert incidents() == [("incident_opened", "0:1:0", None)]
    replace(service, None, "current")
    assert incidents()[1:] == [("incident_closed", "0:1:0", "reset")]


def test_a_refused_replacement_changes_nothing(service):
    service.create()
    service.send(readings(100))
    with service.start():
        service.catch_up()
        before = service.state()
        with pytest.raises(StateError, match="stop them first"):
            replace(service, None, "earliest")
    with pytest.raises(SettingsError, match="past the end"):
        replace(service, None, 101)
    with pytest.raises(SettingsError, match="needs a backup"):
        replace(service, None, "saved")
    with pytest.raises(StorageError):
        replace(service, {"kind": "something else"}, "current")

    assert pack(service.state()) == pack(before)
