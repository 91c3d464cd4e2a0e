import random

from streamclust.service.journal import Assembler, to_chunks
from streamclust.service.topics import Topic
from streamclust_connectors.kafka.interface import Messages

TOPIC = Topic("state", 1, 2048)


def chunks(name, size):
    content = random.Random(size).randbytes(size)
    return content, list(zip(*to_chunks(name, content, TOPIC), strict=True))


def assemble(log, at_a_time=1):
    assembler, entries = Assembler(), []
    messages = Messages(list(range(len(log))), *map(list, zip(*log, strict=True)))
    while messages.offsets:
        entries += assembler.add(messages.take(at_a_time))
    return [*entries, *assembler.finish()]


def test_entries_of_any_size_and_name_fit_and_come_back():
    for size in (0, 1, *range(980, 1020), 10_000):
        content, log = chunks("key/#1#é", size)

        assert all(len(key) + len(value) <= TOPIC.room for key, value in log)
        for at_a_time in (1, 3):
            (entry,) = assemble(log, at_a_time)
            assert (entry.name, entry.offsets, entry.open()) == ("key/#1#é", (0, len(log)), content)


def test_chunks_left_by_compaction_from_a_longer_version_are_passed_over():
    _, longer = chunks("model", 5000)
    content, shorter = chunks("model", 1500)

    assert [entry.open() for entry in assemble(longer[len(shorter) :] + shorter)] == [content]


def test_an_unfinished_entry_still_hides_the_one_before():
    (_, older), (content, newer) = chunks("model", 100), chunks("model", 5000)

    last = assemble(older + newer[:-1])[-1]
    assert last.offsets.start == 1
    assert last.open() != content
