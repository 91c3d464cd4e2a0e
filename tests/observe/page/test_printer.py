import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import pytest

from streamclust.observe.page.printer import FRESH_SECONDS, MAX_WAITING, Printer, Unavailable


class Press:
    """Draws in no time, but moves its clock on as if it had taken `seconds`."""

    def __init__(self, seconds=0.0):
        self.now, self.seconds, self.drawn = 0.0, seconds, 0
        self.fault = None
        self.may_draw = threading.Event()
        self.may_draw.set()
        self.page = Printer(lambda: None, self._draw, lambda: self.now)

    def _draw(self, _):
        assert self.may_draw.wait(10)
        self.now += self.seconds
        self.drawn += 1
        if self.fault:
            raise self.fault
        return b"page %d" % self.drawn


def test_a_page_is_drawn_only_when_asked_for_and_then_kept_a_while():
    press = Press()
    assert press.drawn == 0
    assert {press.page() for _ in range(100)} == {b"page 1"}
    press.now += FRESH_SECONDS
    assert press.page() == b"page 2"


@pytest.mark.parametrize(("seconds", "pages"), [(4, 50), (30, 20)])
def test_drawing_rests_for_four_times_as_long_but_at_most_20_seconds(seconds, pages):
    press = Press(seconds)
    while press.now < 1000:
        press.page()
        press.now += 0.5
    assert press.drawn == pages


def test_a_crowd_shares_one_drawing_and_the_rest_are_turned_away():
    press = Press()
    press.may_draw.clear()
    with ThreadPoolExecutor(MAX_WAITING + 3) as threads:
        requests = [threads.submit(press.page) for _ in range(MAX_WAITING + 3)]
        refused = list(islice(as_completed(requests, timeout=10), 3))
        press.may_draw.set()
    assert all(isinstance(request.exception(), Unavailable) for request in refused)
    assert [r.result() for r in requests if r not in refused] == [b"page 1"] * MAX_WAITING


def test_a_failure_is_logged_once_and_not_retried_at_once(caplog):
    press = Press()
    press.fault = RuntimeError("out of ink")
    for _ in range(3):
        with pytest.raises(Unavailable, match="log says why"):
            press.page()
    assert (press.drawn, len(caplog.records)) == (1, 1)
    press.fault, press.now = None, FRESH_SECONDS
    assert press.page() == b"page 2"
