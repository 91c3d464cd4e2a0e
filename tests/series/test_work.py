import multiprocessing
import threading

import pytest

from streamclust.series.work import run_tasks


@pytest.mark.filterwarnings("error")
def test_threads_are_used_within_a_daemon_process_such_as_a_pools(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    both = threading.Barrier(2, timeout=60)
    assert set(run_tasks(lambda _: both.wait(), range(2), 2, "Waiting")) == {0, 1}
