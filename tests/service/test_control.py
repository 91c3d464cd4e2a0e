import pytest

from benchmarks.rig.traffic import POISON
from streamclust.pipeline.controls import Controls, Order
from streamclust.service.control import take_orders
from streamclust_connectors.kafka.interface import UNREADABLE, Messages


@pytest.mark.parametrize("kind", sorted(POISON.keys() - {"null"}))
@pytest.mark.parametrize("key", [b"name/1", b"pin/1", b"freeze"])
def test_poison_is_passed_over_and_the_next_order_is_obeyed(key, kind):
    controls, faults = Controls(), []
    messages = Messages([7, 8], [key, b"name/2"], [POISON[kind], b'{"name": "idle"}'])
    take_orders(messages, controls, faults.append)
    assert [fault.split(":")[0] for fault in faults] == ["offset 7"]
    assert list(controls.orders()) == [Order("name", None, 2, "idle")]


def test_an_order_that_the_client_cannot_read_is_not_passed_over_in_silence():
    faults = []
    take_orders(Messages([7], [None], [UNREADABLE]), Controls(), faults.append)
    assert [fault.split(":")[0] for fault in faults] == ["offset 7"]
