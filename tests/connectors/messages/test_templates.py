"""The scanner against each format's own decoder, which is the obvious version."""

import json
import random
import struct
import sys

import pytest

from benchmarks.fuzz import damaged_bytes
from streamclust_connectors.messages import MessageDecoder, decoder, forms, templates

SAMPLES = {
    "flat": '{"key":N,"x":N,"kind":S,"up":B,"":N}',
    "spaced": '{"key": S, "x": N, "y": null}',
    "nested": '{"flow":{"n":N,"ports":[N,N],"none":{}},"a.b":S,"x":N,"x":N}',
    "indented": '{\n "t": N,\n "n": S,\n "v": N\n}',
    "timed": '1900000000000,{"x":N}',
    "pack": '[{"bn":S,"bt":T,"n":"x","u":"Cel","v":N},{"n":"s","vs":S},{"n":"b","vb":B,"s":N}]',
    "timed readings": '[{"n":"x","t":T,"v":N},{"n":"y","t":T,"v":N,"bv":0}]',
    "nameless": '[{"bn":S,"vs":S}]',
    "draft": '1900000000000,{"e":[{"n":"key","sv":S},{"v":"N","n":"x"}],"bt":T}',
    "line": "W,key=W,a\\ b=W x=N,n=Ii,u=Iu,on=B,say=S T",
    "short line": "W x=N",
}
TOKENS = {
    "N": "0 -0 -0.0 7 -12 1.5 1e3 2.5E-7 0.1234567890123456789 9007199254740993 1e999 null NaN",
    "I": "0 7 12 -3 1.5 9007199254740993 18446744073709551615",
    "T": "1900000000 1900000000 1900000000 1900000000.25 0 -5 -6795364578871345152",
    "S": r'"a" "b" "" "é" "a\"b\\" "\n" "\u00e9" "\ud83d\ude00" "\ud800" "5" 5 null',
    "B": "true false true false t F True FALSE null",
    "W": r"cpu mem é a\,b a\=b a\\b a=b #a",
}


def message(form, chance=None):
    choose = chance.choice if chance else lambda tokens: tokens[0]
    return "".join(choose(TOKENS[c].split()) if c in TOKENS else c for c in form).encode()


@pytest.fixture
def taught(monkeypatch):
    """Makes a decoder that has learnt from these messages."""

    def taught(*examples):
        monkeypatch.setattr(decoder, "RECORDS_BEFORE_LEARNING", 0)
        monkeypatch.setattr(decoder, "LEARNING_INTERVAL", 1)
        monkeypatch.setattr(decoder, "_FEWEST_SCANNED_PARTS", 2)
        (quick := MessageDecoder(["key"])).decode(examples)
        return quick

    return taught


def obvious():
    slow = MessageDecoder(["key"])
    slow._until_learning = sys.maxsize
    return slow


def contents(batch):
    def plain(name, value):
        """The pipeline reads a number from text, so a column's type does not matter."""
        try:
            return value if name == "key" else float(value).hex()
        except (ValueError, OverflowError):
            return value

    rows = (row for frame in batch.frames for row in frame.to_dicts())
    records = [{n: plain(n, v) for n, v in row.items() if v is not None} for row in rows]
    records = [{n: v for n, v in r.items() if v not in ("nan", "inf", "-inf")} for r in records]
    return records, batch.position.tolist(), batch.part.tolist(), batch.rejects


@pytest.mark.parametrize("form", SAMPLES)
def test_a_known_form_needs_no_decoder_and_gives_the_same_table(taught, monkeypatch, form):
    messages = [message(SAMPLES[form])] * 2
    messages.append(messages[0].replace(b":0", b":25").replace(b"=0", b"=25") + b"\r\n")
    messages[-1] = messages[-1].replace(b'"bv":25', b'"bv":0')
    quick, [expected] = taught(messages[0]), obvious().decode(messages).frames
    monkeypatch.setattr(MessageDecoder, "_decode_message", None)
    [table] = quick.decode(messages).frames
    assert (dict(table.schema), table.to_dicts()) == (dict(expected.schema), expected.to_dicts())


@pytest.mark.parametrize("seed", range(4))
def test_templates_never_change_a_record_a_place_or_a_reject(taught, seed):
    chance, quick = random.Random(seed), taught(*map(message, SAMPLES.values()))

    def some(form):
        sound = message(form, chance.choice([chance, chance, None]))
        return damaged_bytes(sound, chance) if chance.random() < 0.1 else sound

    for form in list(SAMPLES.values()) * 3:
        messages = [some(form) for _ in range(40)] + [None]
        messages += [b"[%s]" % b", ".join(some(form) for _ in range(3)) for _ in range(10)]
        messages += [b"\n".join(some(form) for _ in range(3)) for _ in range(10)]
        messages += [some(chance.choice(list(SAMPLES.values()))) for _ in range(10)]
        chance.shuffle(messages)
        most = chance.choice([25, sys.maxsize])
        assert contents(quick.decode(messages, most)) == contents(obvious().decode(messages, most))


def test_numbers_are_rounded_as_python_rounds_them(taught):
    chance = random.Random(0)
    floats = [struct.unpack("d", chance.randbytes(8))[0] for _ in range(5_000)]
    floats += [chance.random() * 10 ** chance.randrange(-9, 9) for _ in range(5_000)]
    spelt = [form % x for x in floats if abs(x) < 1e300 for form in ("%r", "%.18e", "%.3f")]
    spelt += [f"{2**53 + odd}{end}" for odd in range(1, 99, 2) for end in ("", ".0", ".01", "e0")]
    batch = taught(b'{"x":1}').decode([b'{"x":%s}' % number.encode() for number in spelt])
    assert [x.hex() for x in batch.frames[0]["x"]] == [float(number).hex() for number in spelt]


def test_a_message_of_too_many_known_records_is_still_refused(taught):
    batch = taught(b'{"x":1}').decode([b'{"x":1}\n' * 100_001, b'{"x":2}'])
    assert (batch.position.tolist(), batch.rejects[0].reason) == ([1], "too_large")


def test_known_records_with_nothing_in_common_take_room_in_proportion(taught):
    messages = [b'{"field%d":1}' % n for n in range(300)]
    batch = taught(*messages).decode(messages)
    assert len(batch) == 300
    assert sum(frame.height * frame.width for frame in batch.frames) < 40 * 300


def test_a_stream_of_endless_forms_keeps_a_bounded_tree(taught, monkeypatch):
    monkeypatch.setattr(templates, "_MAX_EDGES", 10)
    quick = taught()
    for n in range(30):
        for _ in range(2):
            assert quick.decode([b'{"f%d":%d}' % (n, n)]).frames[0].to_dicts() == [{f"f{n}": n}]
    assert len(quick._templates._edges) <= 12


def test_json_after_a_time_is_not_taken_for_line_protocol():
    record = {"note": "a=b c=1"}
    assert forms.decode_text(b"1900000000," + json.dumps(record, separators=",:").encode()) == [
        {"time": 1900000000, **record}
    ]
