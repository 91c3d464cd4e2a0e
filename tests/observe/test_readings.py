import json

import pytest

from streamclust.observe.metrics import Metrics
from streamclust.observe.registry import MAX_LABELS
from streamclust.pipeline import Pipeline, StreamSettings
from streamclust_connectors.messages import MessageDecoder


@pytest.fixture
def missing():
    """Sends batches of records, and gives the count for each field that has any."""
    metrics, pipeline = Metrics(), Pipeline(StreamSettings())

    def send(*batches):
        for records in batches:
            results = pipeline.process(
                MessageDecoder().decode([json.dumps(r).encode() for r in records])
            )
            metrics.missing.count(pipeline.roles.learnt(), results.features)
        samples = [sample for family in metrics.registry.collect() for sample in family.samples]
        return {s.labels["field"]: s.value for s in samples if "field" in s.labels and s.value}

    return send


SOUND = {"bar": 6.5, "rpm": 900.5, "mode": "idle", "open": True, "src_port": 80}


@pytest.mark.parametrize("blank", [None, float("nan"), float("inf"), "", "ERR"])
@pytest.mark.parametrize("sound", [0, 5])
def test_each_kind_of_blank_counts_alone_or_among_readings(missing, blank, sound):
    second = [SOUND | {"bar": blank, "open": blank}] * 3 + [SOUND] * sound
    assert missing([SOUND] * 4, second) == {"bar": 3, "open": 3}


def test_a_field_that_is_left_out_counts_and_other_text_does_not(missing):
    assert missing([SOUND], [{"rpm": 1.5, "mode": "ERR", "open": False}] * 2) == {
        "bar": 2,
        "src_port": 2,
    }


def test_a_field_found_to_be_a_counter_is_not_missing(missing):
    batches = ([SOUND | {"tick": 50 * b + n} for n in range(50)] for b in range(5))
    assert missing(*batches) == {}


def test_many_fields_make_few_series(missing):
    wide = {f"f{n:03}": n + 0.5 for n in range(MAX_LABELS + 7)}
    counts = missing([wide], [{"f000": 0.5}])
    assert (len(counts), counts[""]) == (MAX_LABELS, 7)
