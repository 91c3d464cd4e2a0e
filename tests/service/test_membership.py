from benchmarks.rig.local import wait_until
from streamclust_connectors.kafka.interface import open_client


def test_a_member_that_lost_its_place_is_joining_and_not_a_spare(service, relay):
    service.create()
    settings = service.settings(bootstrap_servers=relay.address, client="librdkafka")
    member = open_client(settings, service.group).member(service.topic, session_timeout=1)
    try:
        wait_until(lambda: member.poll() == {0}, "the partition")
        relay.stall()
        wait_until(lambda: member.poll() != {0}, "the session to time out")
        assert member.poll() is None
        relay.cut()
        wait_until(lambda: member.poll() == {0}, "the partition again")
    finally:
        member.close()
