import tomllib


def test_inspect_samples_every_partition_and_writes_nothing(each_service):
    service = each_service
    assert "there is no topic" in service.command("inspect").stderr
    service.create(partitions=2)
    service.send([b"oops", *(b"arm,site=a x=%d.5" % (row % 7) for row in range(999))])
    printed = service.command("inspect", "--records", 100).stdout
    assert "partition 1" in printed
    assert "99 records looked at" in printed
    assert "partition 0, offset 0: " in printed
    assert tomllib.loads(printed)["topic"] == service.topic
    topics = service.broker.admin.list_topics()
    assert [name for name in topics if name.startswith(service.topic)] == [service.topic]
