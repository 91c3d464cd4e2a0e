"""The steps are functions of the standard library, which a child can import at once."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from benchmarks.rig.local import wait_until
from streamclust.retrain.reports import StepFailed
from streamclust.retrain.steps import Child


def failure_of(child, step, *arguments):
    with pytest.raises(StepFailed) as raised:
        child(step, *arguments)
    return raised.value.outcome, str(raised.value)


def test_a_child_that_raises_dies_or_outgrows_its_cap_fails_that_step_alone():
    with closing(Child(60, 300, meanwhile=lambda: None)) as child:
        first = child(os.getpid)
        assert first != os.getpid()
        assert failure_of(child, int, "x")[1].startswith("ValueError: invalid literal")
        assert child(os.getpid) == first

        death = failure_of(child, signal.raise_signal, signal.SIGKILL)
        assert death == ("crashed", "its process ended with code -9")
        hoard = "import time; hoard = b'x' * 400_000_000; time.sleep(30)"
        assert failure_of(child, exec, hoard, {})[0] == "out_of_memory"
        last = child(os.getpid)
    assert not psutil.pid_exists(first)
    assert not psutil.pid_exists(last)


def test_a_child_draws_no_progress_bars_in_the_log():
    bar = "__import__('tqdm').tqdm([], 'Fitting', delay=9).disable"
    with closing(Child(60, 2000, meanwhile=lambda: None)) as child:
        assert child(eval, bar, {}) is True


def test_a_hung_child_is_killed_at_its_deadline_while_the_parent_works_on():
    turns = []
    with closing(Child(0.5, 2000, meanwhile=lambda: turns.append(1))) as child:
        assert failure_of(child, time.sleep, 600) == (
            "timed_out",
            "it took more than fit_seconds, 0.5",
        )
    assert turns


def test_a_child_does_not_outlive_a_parent_that_is_killed():
    script = (
        "import os, time; from streamclust.retrain.steps import Child\n"
        "child = Child(600, 2000, lambda: None)\n"
        "print(child(os.getpid), flush=True); child(time.sleep, 600)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()

    def has_ended():
        return not child.is_running() or child.status() == psutil.STATUS_ZOMBIE

    assert wait_until(has_ended, "the child to end", timeout=20)
