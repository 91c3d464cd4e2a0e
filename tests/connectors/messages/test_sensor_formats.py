"""SenML and InfluxDB's line protocol."""

import json
import random
import re

import polars as pl
import pytest

from streamclust_connectors.messages import MessageDecoder, encode_records


def decode(*messages):
    batch = MessageDecoder().decode([message.encode() for message in messages])
    rows = (row for frame in batch.frames for row in frame.to_dicts())
    records = [{name: value for name, value in row.items() if value is not None} for row in rows]
    return records, [(reject.position, reject.reason) for reject in batch.rejects]


def test_a_senml_pack_gives_a_record_for_each_device_and_time():
    pack = [
        {"bn": "pump/", "bt": 1.9e9, "bv": 100, "n": "bar", "v": 1.5},
        {"n": "mode", "vs": "idle"},
        {"n": "bar", "t": 5, "v": 2},
        {"bn": "fan/", "bv": 0, "u": "Cel", "v": 20},
    ]
    assert decode(json.dumps(pack)) == (
        [
            {"device": "pump/", "time": 1.9e9, "bar": 101.5, "mode": "idle"},
            {"device": "fan/", "time": 1.9e9, "Cel": 20},
            {"device": "pump/", "time": 1.9e9 + 5, "bar": 102},
        ],
        [],
    )


def test_the_older_senml_may_follow_a_time_and_quote_its_numbers():
    line = '1900000000000,{"e":[{"n":"source","sv":"a"},{"n":"dust","u":"x","v":"4.5"}]}'
    assert decode(line) == ([{"time": 1.9e12, "source": "a", "dust": 4.5}], [])


def test_plain_records_with_short_names_are_not_senml():
    assert decode('[{"n": 1, "v": 2}, {"n": 3, "v": 4}]')[0] == [{"n": 1, "v": 2}, {"n": 3, "v": 4}]


@pytest.mark.parametrize("names", [("n", "v", "t"), ("bn", "v", "other")])
def test_records_that_we_encode_are_never_taken_for_senml(names):
    records = [dict(zip(names, row, strict=True)) for row in [("a", 1.5, 7), ("b", 2.5, 7)]]
    array = b"[%b]" % b",".join(encode_records(pl.DataFrame(records)))
    assert json.loads(array) == records
    assert decode(array.decode()) == (records, [])


def test_a_senml_reading_may_be_called_time_or_device():
    pack = '[{"bn":"a","bt":1.9e9,"n":"time","v":1},{"n":"device","vs":"fan"}]'
    expected = {"device": "a", "time": 1.9e9, "time.1": 1, "device.1": "fan"}
    assert decode(pack) == ([expected], [])
    assert decode(pack[:-1] + ',{"n":"time","v":2}]') == ([], [(0, "bad_senml")])
    assert decode('[{"n":"time","v":1},{"n":"time","v":2}]') == ([], [(0, "bad_senml")])


def test_senml_readings_come_in_order_of_time_and_a_relative_time_is_not_a_date():
    pack = '[{"bn":"a","n":"x","v":3},{"n":"x","t":-2,"v":1},{"n":"x","t":-1,"v":2}]'
    assert decode(pack)[0] == [{"device": "a", "x": x} for x in (1, 2, 3)]


def test_a_senml_sum_is_kept_beside_its_value():
    pack = '[{"bs":10,"n":"power","v":2,"s":5},{"n":"gas","s":1}]'
    assert decode(pack)[0] == [{"power": 2, "power.sum": 15, "gas.sum": 11}]


def test_senml_ignores_a_field_that_it_does_not_know():
    assert decode('[{"bn":"a","n":"x","v":1,"made":"up"}]')[0] == [{"device": "a", "x": 1}]
    assert decode('[{"n":"a","v":1,"made":"up"}]')[0] == [{"n": "a", "v": 1, "made": "up"}]


def test_a_reading_that_is_not_finite_does_not_become_text():
    records, _ = decode('[{"n":"x","v":"1e999"}]', '[{"n":"x","vs":"off"}]')
    assert records == [{}, {"x": "off"}]


@pytest.mark.parametrize(
    "pack",
    [
        '[{"n":"a","v":1},{"n":"a","v":2}]',
        '[{"n":"a","v":1,"t":"x"}]',
        '[{"n":"a","v":[]}]',
        '[{"bn":"a","v":1,"scale_":10}]',
        '[{"bver":11,"n":"a","v":1}]',
    ],
)
def test_unsound_senml_is_rejected_alone(pack):
    assert decode(pack, '{"x": 1}') == ([{"x": 1}], [(0, "bad_senml")])


def test_line_protocol_keeps_its_escapes_and_types():
    line = r'my\ arm,id=ns\=2,site=a\,b n=3i,u=4u,e=-1.5e2,on=t,say="a \"b\", c=d" 1900000000000'
    expected = {"measurement": "my arm", "id": "ns=2", "site": "a,b", "n": 3, "u": 4, "e": -150}
    assert decode(line) == ([expected | {"on": 1, "say": 'a "b", c=d', "time": 1.9e12}], [])


def test_a_message_may_hold_many_lines_and_a_bad_one_is_rejected_alone():
    records, rejects = decode("# note\ncpu x=1\ncpu x=oops\ncpu x=2 -6795364578871345152\n")
    assert records == [{"measurement": "cpu", "x": 1}, {"measurement": "cpu", "x": 2}]
    assert rejects == [(0, "bad_line_protocol")]


@pytest.mark.parametrize("value", ["1.5i", "-1u", "1e3i", "'a'", "٣"])
def test_line_protocol_refuses_a_value_of_no_type(value):
    assert decode(f"cpu x={value}") == ([], [(0, "bad_line_protocol")])


def test_a_line_with_a_space_that_is_not_escaped_is_not_blamed_on_json():
    assert decode("cpu,site=New York x=1") == ([], [(0, "bad_line_protocol")])


def test_line_protocol_keeps_a_tag_and_a_field_of_one_name():
    expected = {"measurement": "cpu", "x": "a\\", "x.1": 1, "time": 5}
    assert decode("  cpu,x=a\\\\  x=1  5") == ([expected], [])


def test_a_key_in_line_protocol_or_senml_keeps_all_its_digits():
    messages = [b"cpu id=9007199254740993i", b'[{"n":"id","v":7}]']
    [frame] = MessageDecoder(["id"]).decode(messages).frames
    assert frame["id"].to_list() == ["9007199254740993", "7"]


def test_json_after_a_time_is_not_taken_for_line_protocol():
    assert decode('1900000000,{"note":"a=b c=1"}')[0] == [{"time": 1.9e9, "note": "a=b c=1"}]


def as_line(record, tags):
    def name(text):
        return re.sub(r"([,= \\])", r"\\\1", text)

    def value(each):
        if isinstance(each, str):
            return '"' + re.sub(r'(["\\])', r"\\\1", each) + '"'
        return f"{each}i" if type(each) is int else str(each)

    series = [name(record["measurement"]), *(f"{name(t)}={name(record[t])}" for t in tags)]
    others = record.keys() - {"measurement", "time", *tags}
    fields = ",".join(f"{name(field)}={value(record[field])}" for field in sorted(others))
    return f"{','.join(series)} {fields} {record.get('time', '')}"


@pytest.mark.parametrize("seed", range(4))
def test_a_block_of_lines_gives_back_the_records_that_were_written(seed):
    chance = random.Random(seed)

    def text():
        return "w" + "".join(chance.choices('iut,= "\\é', k=chance.randrange(4)))

    names, records, lines = list({text(): 0 for _ in range(4 ** (seed + 1) + 9)}), [], []
    for row in range(400):
        *tags, count, flag, note = chance.sample(names, chance.randrange(3, 6))
        record = {"measurement": text(), count: chance.choice([row, row / 7]), flag: row % 2 == 0}
        record |= {name: text() for name in (*tags, note)} | ({"time": row} if row % 3 else {})
        records.append(record)
        lines.append(as_line(record, tags))
    bad = {7: "cpu x=", 99: "cpu x=1 " + "9" * 20, 200: "cpu " + "x" * 300 + "=1"}
    for place, line in bad.items():
        lines.insert(place, line)
    decoded, rejects = decode(*lines)

    def plain(record):
        return {n: v if str(v).startswith("w") else float(v) for n, v in record.items()}

    assert list(map(plain, decoded)) == list(map(plain, records))
    assert rejects == [(7, "bad_line_protocol"), (99, "bad_line_protocol"), (200, "too_large")]


def test_lines_with_nothing_in_common_take_room_in_proportion():
    wide = "cpu " + ",".join(f"f{n}=1" for n in range(1_024))
    lines = [f"cpu field{n}=1".encode() for n in range(2_000)]
    batch = MessageDecoder().decode([wide.encode(), b"cpu x=\xff", *lines])
    assert [reject.reason for reject in batch.rejects] == ["too_many_fields", "not_utf8"]
    assert len(batch) == sum(frame.height for frame in batch.frames) == 2_000
    assert sum(frame.height * frame.width for frame in batch.frames) < 50 * 2_000


def test_formats_that_are_decoded_apart_keep_their_order():
    forms = ['{"x":%d}', "cpu x=%d", '[{"n":"x","v":%d}]', '{"x":"%d"}']
    decoder = MessageDecoder()
    for _ in range(2):
        batch = decoder.decode([(forms[n % 4] % n).encode() for n in range(40)])
        assert batch.frames[0]["x"].cast(float).to_list() == batch.position.tolist() == [*range(40)]
