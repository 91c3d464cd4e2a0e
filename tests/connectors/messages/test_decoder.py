import json
import random

import polars as pl
import pytest

from streamclust_connectors.batch import ALONE, MAX_MESSAGE_BYTES
from streamclust_connectors.messages import MessageDecoder, encode_records

GOOD = b'{"x": 1, "kind": "a"}'


def values(batch):
    """Each record's values as the clusterer takes them, whatever the type of their column."""

    def plain(value):
        try:
            return float(value)
        except ValueError:
            return value

    return [
        {name: plain(value) for name, value in row.items() if value is not None and value == value}
        for frame in batch.frames
        for row in frame.to_dicts()
    ]


def places(batch):
    return list(zip(batch.position.tolist(), batch.part.tolist(), strict=True))


@pytest.fixture(params=["fresh", "knows the shape"])
def decoder(request):
    decoder = MessageDecoder()
    if request.param != "fresh":
        decoder.decode([GOOD])
    return decoder


POISON = {
    "tombstone": (None, "null"),
    "null": (b"null", "null"),
    "no bytes": (b"", "empty"),
    "blank": (b" \n", "empty"),
    "empty array": (b"[]", "empty"),
    "prose": (b"hello", "not_json"),
    "cut short": (b'{"x": 1', "not_json"),
    "array cut short": (b'[{"x": 1},\n{"x": 1}\n', "not_json"),
    "indented and cut short": (b'{\n  "a":\n  {"x": 1}\n', "not_json"),
    "two on a line": (GOOD + GOOD, "not_json"),
    "beyond a float": (b'{"x": 1e999}', "not_json"),
    "long integer": (b'{"x": ' + b"9" * 5000 + b"}", "not_json"),
    "lone surrogate": (b'{"kind": "\\ud800"}', "not_json"),
    "binary": (b"\x00\x01\xfe", "not_utf8"),
    "latin-1 value": (b'{"kind": "caf\xe9"}', "not_utf8"),
    "latin-1 name": (b'{"caf\xe9": 1}', "not_utf8"),
    "number": (b"7", "not_an_object"),
    "numbers": (b"[1, 2]", "not_an_object"),
    "nested": (b'{"a":' * 17 + b"1" + b"}" * 17, "too_deep"),
    "endless objects": (b'{"a":' * 100_000, "too_deep"),
    "endless arrays": (b"[" * 100_000, "too_deep"),
    "long message": (GOOD + b" " * MAX_MESSAGE_BYTES, "too_large"),
    "long text": (b'{"kind": "' + b"a" * 70_000 + b'"}', "too_large"),
    "long name": (b'{"' + b"a" * 300 + b'": 1}', "too_large"),
    "long array": (b"[" + b"{}," * 100_000 + b"{}]", "too_large"),
    "many lines": (b"{}\n" * 100_001, "too_large"),
    "many fields": (json.dumps({"x": [0] * 1025}).encode(), "too_many_fields"),
}


@pytest.mark.parametrize("poison", POISON)
def test_poison_is_rejected_alone_with_its_reason(decoder, poison):
    message, reason = POISON[poison]
    batch = decoder.decode([GOOD, message, GOOD])
    assert values(batch) == [{"x": 1, "kind": "a"}] * 2
    assert places(batch) == [(0, ALONE), (2, ALONE)]
    assert [reject[:3] for reject in batch.rejects] == [(1, ALONE, reason)]


@pytest.mark.parametrize("form", [b"[%s, %s, %s]", b"%s\n%s\r\n\n%s\n"], ids=["array", "lines"])
def test_a_message_may_hold_many_records(decoder, form):
    batch = decoder.decode([form % (GOOD, GOOD, GOOD), GOOD + b"\n", form % (b"7", GOOD, GOOD)])
    assert values(batch) == [{"x": 1, "kind": "a"}] * 6
    assert places(batch) == [(0, 0), (0, 1), (0, 2), (1, ALONE), (2, 1), (2, 2)]
    [reject] = batch.rejects
    assert (*reject[:3], reject.content) == (2, 0, "not_an_object", b"7")


def test_decoding_stops_after_the_message_that_fills_the_batch(decoder):
    batch = decoder.decode([b"[%s, 7]" % GOOD] * 5, max_records=3)
    assert (batch.position.tolist(), len(batch.rejects)) == ([0, 1], 2)


def test_nested_values_get_dotted_names(decoder):
    batch = decoder.decode([b'{"flow": {"bytes": 3, "ports": [80, 443]}, "up": true}'])
    assert values(batch) == [
        {"flow.bytes": 3, "flow.ports.0": 80, "flow.ports.1": 443, "up": "true"}
    ]


def test_pythons_words_for_numbers_that_are_not_finite_are_missing_values(decoder):
    record = json.dumps({"x": float("nan"), "y": float("-inf"), "kind": 'a "NaN'}).encode()
    batch = decoder.decode([record, b"[%s]" % record, b"%s\n%s" % (record, record)])
    assert values(batch) == [{"kind": 'a "NaN'}] * 4


def test_a_key_keeps_all_its_digits():
    decoder = MessageDecoder(["device"])
    for _ in range(2):
        batch = decoder.decode([b'{"Device": 9007199254740993}', b'{"Device": 7}'])
        assert batch.frames[0]["Device"].to_list() == ["9007199254740993", "7"]


def test_records_with_nothing_in_common_take_room_in_proportion():
    batch = MessageDecoder().decode([b'{"field%d": 1}' % n for n in range(2_000)])
    assert values(batch) == [{f"field{n}": 1} for n in range(2_000)]
    assert sum(frame.height * frame.width for frame in batch.frames) < 40 * 2_000


@pytest.mark.parametrize("seed", range(5))
def test_what_came_before_never_changes_a_record(seed):
    chance = random.Random(seed)
    odd = [None, True, "text", "0.5", 2**70, 10**400, -0.1, [1], {"a": 1}]

    def record():
        names = [name for name in ("a", "b", "c", "d", 'e"') if chance.random() < 0.9]
        return {n: chance.choice(odd) if chance.random() < 0.03 else chance.random() for n in names}

    messages = [
        json.dumps(record()).replace('e\\"', 'e\\"' if seed else "e").encode() for _ in range(200)
    ]
    decoder = MessageDecoder()
    together = [v for n in range(0, 200, 4) for v in values(decoder.decode(messages[n : n + 4]))]
    assert together == [values(MessageDecoder().decode([message]))[0] for message in messages]


def test_encoded_records_decode_to_the_same_values():
    frame = pl.DataFrame({"n": [1.0, None], "x": [0.1 + 0.2, 1e300], "text": ["a\r\nb", "\u2028"]})
    messages = encode_records(frame)
    assert messages[0].startswith(b'{"n":1,')
    assert MessageDecoder().decode(messages).frames[0].equals(frame)


@pytest.mark.parametrize("per_message", [1, 700])
def test_a_long_batch_keeps_its_order_round_odd_records_and_poison(decoder, per_message):
    records = [{"x": n} | ({"extra": n} if n in (900, 4_000) else {}) for n in range(7_000)]
    lines = [b"7" if n == 3_333 else json.dumps(r).encode() for n, r in enumerate(records)]
    batch = decoder.decode(
        [b"\n".join(lines[n : n + per_message]) for n in range(0, 7_000, per_message)]
    )
    del records[3_333]
    assert values(batch) == records
    assert [per_message * position + max(part, 0) for position, part in places(batch)] == [
        record["x"] for record in records
    ]


@pytest.mark.parametrize("record", [{}, {"kind": "a"}, {"kind": "a", "x": 1, "note": "b", "y": 2}])
def test_a_known_shape_may_have_any_mix_of_numbers_and_text(record):
    decoder = MessageDecoder()
    for _ in range(2):
        assert values(decoder.decode([json.dumps(record).encode()] * 2)) == [record] * 2


def test_nested_records_of_a_known_shape_decode_as_strangers_do():
    chance = random.Random(0)

    def value(depth):
        if depth < 3 and chance.random() < 0.5:
            return {key: value(depth + 1) for key in chance.sample(["a", "b", "a.b"], 2)}
        return chance.choice([1.5, 2.5, "x", None, [3.5]])

    def rows(decoder, messages):
        frames = decoder.decode(messages).frames
        records = (record for frame in frames for record in frame.to_dicts())
        return [{k: str(v) for k, v in r.items() if v is not None and v == v} for r in records]

    usual = b'{"t":"x","flow":{"up":{"n":1.5},"s":"a"},"id.h":2.5}'
    for _ in range(150):
        odd = json.dumps({"t": "x", chance.choice(["flow", "a"]): value(0)}).encode()
        messages, decoder = [usual, odd, b'{"flow":{"s":"b"}}', odd], MessageDecoder()
        decoder.decode(chance.choice([[usual], [usual, odd], [odd]]))
        assert rows(decoder, messages) == rows(MessageDecoder(), messages)
