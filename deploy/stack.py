"""Runs a broker, the simulated plant, a worker, the trainer and Prometheus, on loopback only.

Ctrl-C stops them all, and removes their data. This is `make stack`.
"""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

DEPLOY = Path(__file__).resolve().parent
HOST = "127.0.0.1"
NEEDS = {"java": "Java 17 or newer", "mvn": "Maven", "prometheus": "Prometheus"}
STOP_PATIENCE = 30.0  # seconds


class Ports(NamedTuple):
    kafka: int = 9092
    controller: int = 9093  # always the one after Kafka's
    worker: int = 9464
    trainer: int = 9465
    prometheus: int = 9467  # 9090 is taken by the one that Debian's package starts


class Failure(Exception):
    pass


class Interrupted(Exception):
    pass


class Stack:
    """Stops its processes in the reverse of their order, so that the broker outlasts its users."""

    def __init__(self, resources: ExitStack, environment: dict[str, str]) -> None:
        self._resources = resources
        self._environment = environment
        self._lasting: dict[str, subprocess.Popen[str]] = {}
        self._stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: self._stop.set())

    def start(self, name: str, *command: str | Path) -> None:
        self._lasting[name] = self._launch(name, command)

    def finish(self, name: str, *command: str | Path) -> None:
        process = self._launch(name, command)
        self.wait_until(lambda: process.poll() is not None)
        if process.returncode:
            raise Failure(f"{name} ended with code {process.returncode}")

    def wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self._stop.wait(0.2):
                raise Interrupted
            for name, process in self._lasting.items():
                if process.poll() is not None:
                    raise Failure(f"{name} ended with code {process.returncode}")

    def _launch(self, name: str, command: tuple[str | Path, ...]) -> subprocess.Popen[str]:
        # In a session of its own, so that the terminal's Ctrl-C does not reach all at once.
        process = subprocess.Popen(
            command,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="backslashreplace",
            start_new_session=True,
        )
        relay = threading.Thread(target=relay_lines, args=[name, process], daemon=True)
        relay.start()
        self._resources.callback(relay.join, 1)
        self._resources.callback(stop, process)
        return process


def relay_lines(name: str, process: subprocess.Popen[str]) -> None:
    for line in process.stdout or ():
        say(f"{name:<10} | {line.rstrip()}")


def say(text: str) -> None:
    with suppress(OSError):  # a terminal that has closed must not cut the clean-up short
        os.write(sys.stdout.fileno(), f"{text}\n".encode())


def stop(process: subprocess.Popen[str]) -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(STOP_PATIENCE)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def is_ready(port: int, path: str = "/readyz") -> bool:
    connection = HTTPConnection(HOST, port, timeout=2)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def check_machine(ports: Ports) -> None:
    if missing := [what for program, what in NEEDS.items() if not shutil.which(program)]:
        raise Failure(
            f"this needs {' and '.join(missing)} on the PATH. "
            "On Debian: apt-get install default-jre-headless maven prometheus"
        )
    for name, port in ports._asdict().items():
        try:
            socket.create_server((HOST, port)).close()
        except OSError as error:
            raise Failure(
                f"port {port}, for {name}: {os.strerror(error.errno or 0)}. "
                "Choose five others, as in `make stack PORTS=19090`"
            ) from None


def configure_prometheus(folder: Path, ports: Ports) -> Path:
    settings = (DEPLOY / "prometheus" / "prometheus.yml").read_text()
    settings = settings.replace("worker:9464", f"{HOST}:{ports.worker}")
    settings = settings.replace("trainer:9465", f"{HOST}:{ports.trainer}")
    shutil.copy(DEPLOY / "prometheus" / "alerts.yml", folder)
    (file := folder / "prometheus.yml").write_text(settings)
    return file


def run(resources: ExitStack, ports: Ports, config: Path) -> None:
    folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="streamclust-")))
    # The user's own settings may name a real cluster, or a broker's data that they mean to keep.
    theirs = ("STREAMCLUST_", "KAFKA_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    environment["STREAMCLUST_BOOTSTRAP_SERVERS"] = kafka = f"{HOST}:{ports.kafka}"
    environment["TMPDIR"] = str(folder)
    stack = Stack(resources, environment)
    resources.callback(say, "Stopped.")
    feeder = sys.executable, DEPLOY / "plant" / "feeder.py", config
    streamclust = sys.executable, "-m", "streamclust"

    stack.start("kafka", DEPLOY / "kafka" / "start", str(ports.kafka))
    stack.wait_until(lambda: is_listening(ports.kafka))
    stack.finish("feeder", *feeder, "--create-only")
    stack.start(
        "prometheus",
        "prometheus",
        f"--config.file={configure_prometheus(folder, ports)}",
        f"--storage.tsdb.path={folder / 'series'}",
        f"--web.listen-address={HOST}:{ports.prometheus}",
        "--log.level=warn",
    )
    for name, command, port in (
        ("worker", "run", ports.worker),
        ("trainer", "retrain", ports.trainer),
    ):
        stack.start(name, *streamclust, command, "--config", config, "--http", f"{HOST}:{port}")
    stack.start("feeder", *feeder)
    stack.wait_until(lambda: is_ready(ports.worker) and is_ready(ports.trainer))
    stack.wait_until(lambda: is_ready(ports.prometheus, "/-/ready"))

    command = os.path.relpath(Path(sys.executable).with_name("streamclust"))
    flags = f"--config {os.path.relpath(config)} --bootstrap-servers {kafka}"
    say(f"""
All is running. Three pumps have a fault each minute, which the trainer learns to name.

  The status page  http://{HOST}:{ports.worker}/
  Prometheus       http://{HOST}:{ports.prometheus}/
  The models       {command} models list {flags}

Ctrl-C stops it all, and removes its data.
""")
    stack.wait_until(lambda: False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ports", type=int, metavar="FIRST", help="use five in a row, from this")
    parser.add_argument("--config", type=Path, default=DEPLOY / "plant" / "streamclust.toml")
    arguments = parser.parse_args()
    first = arguments.ports
    if first is not None and not 1 <= first <= 65531:
        parser.error("--ports is from 1 to 65531")
    ports = Ports(*range(first, first + 5)) if first else Ports()
    try:
        check_machine(ports)
        with suppress(Interrupted), ExitStack() as resources:
            run(resources, ports, arguments.config)
    except Failure as failure:
        sys.exit(f"stack: {failure}")


if __name__ == "__main__":
    main()
