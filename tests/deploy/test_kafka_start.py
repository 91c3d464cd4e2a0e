import os
import socket
import subprocess

from benchmarks.rig.broker import START
from benchmarks.rig.local import free_port, wait_until
from tests.kafka_fixtures import require


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_it_runs_in_the_foreground_and_leaves_nothing_behind(tmp_path):
    require("java", "mvn")
    port = free_port(2)
    broker = subprocess.Popen([START, str(port)], env=os.environ | {"TMPDIR": str(tmp_path)})
    try:
        wait_until(lambda: is_listening(port) or broker.poll() is not None, "the broker", 300)
        assert broker.poll() is None
        assert list(tmp_path.glob("*/data/meta.properties"))
    finally:
        broker.terminate()

    assert broker.wait(30) == 0
    assert not is_listening(port)
    assert not list(tmp_path.iterdir())


def test_a_bad_port_is_refused():
    done = subprocess.run([START, "nine"], capture_output=True, text=True)

    assert done.returncode == 2
    assert "PORT is from 1 to 65534" in done.stderr
