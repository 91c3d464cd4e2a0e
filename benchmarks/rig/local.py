"""Ports, waiting, and what a process uses."""

import itertools
import os
import random
import socket
import time
from contextlib import suppress
from pathlib import Path


def _ports():
    """Each in turn, from below the range that outgoing connections use."""
    low, high = 20_000, 32_000
    if runner := os.environ.get("PYTEST_XDIST_WORKER"):
        low += 1000 * (int(runner.removeprefix("gw")) % 12)
        high = low + 990
    start = random.SystemRandom().randrange(low, high)
    return itertools.cycle([*range(start, high), *range(low, start)])


# A port is chosen some time before it is bound. So none is given out twice, and parallel test
# runs each keep to a range.
_PORTS = _ports()


def free_port(run=1):
    """The first of `run` free ports in a row."""
    while True:
        ports = list(itertools.islice(_PORTS, run))
        with suppress(OSError):
            for port in ports:
                socket.create_server(("127.0.0.1", port)).close()
            if ports[-1] - ports[0] == run - 1:
                return ports[0]


def wait_until(condition, what, timeout=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.05)
    return value


def cpu_seconds(process):
    """User and system time of all its threads. Linux only."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(process, measure="VmRSS"):
    """Resident memory, or with "VmHWM" its peak. Linux only."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition(f"{measure}:")[2].split()[0]) / 1024
