import json

import numpy as np

from streamclust.pipeline import Results
from streamclust.service.answers import json_arrays, reject_messages, result_messages
from streamclust_connectors.batch import Reject, RejectReason
from streamclust_connectors.kafka.interface import Messages
from streamclust_connectors.messages import MessageDecoder

ROOM = 15_000


def test_arrays_are_as_few_as_fit():
    objects = [b'{"a":1}'] * 5
    assert list(json_arrays(objects, 41)) == [b"[%s]" % b",".join(objects)]
    assert [len(json.loads(array)) for array in json_arrays(objects, 40)] == [4, 1]
    assert [len(json.loads(array)) for array in json_arrays(objects, 17)] == [2, 2, 1]


def test_an_explanation_too_large_to_send_is_left_out():
    messages = Messages([5, 6], [None, None], [b'{"a": 1}'] * 2)
    why = {
        row: [{"field": "a", "value": "x" * size, "usual": []}]
        for row, size in enumerate((9, ROOM))
    }
    batch = MessageDecoder().decode(messages.values)
    results = Results(batch, np.zeros(2, np.int64), np.ones(2), np.ones(2, bool), why, [])

    small, large = map(json.loads, result_messages(results, messages, 0, ROOM).values)
    assert small["why"] == why[0]
    assert large == {"partition": 0, "offset": 6, "cluster": 0, "novelty": 1.0, "novel": True}


def test_rejects_fit_and_do_not_each_repeat_their_message():
    messages = Messages([9], [b"k" * 4096], [b"m" * 50_000])
    rejects = [Reject(0, part, RejectReason.NO_FEATURES, "\0" * 9000) for part in range(3)]

    keys, values = reject_messages(rejects, messages, 0, ROOM)
    assert all(len(key) + len(value) <= ROOM for key, value in zip(keys, values, strict=True))
    sent = [json.loads(value) for value in values]
    assert [bool(reject["original"]) for reject in sent] == [True, False, False]
    assert {(reject["length"], reject["sha256"]) for reject in sent} == {
        (50_000, sent[0]["sha256"])
    }
