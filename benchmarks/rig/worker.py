"""`streamclust run` or `retrain` as a process, seen as an operator sees it."""

import multiprocessing
import os
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.rig import faulty
from benchmarks.rig.local import free_port, wait_until

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Endpoint:
    """A worker's HTTP address."""

    def __init__(self):
        self.http = f"127.0.0.1:{free_port()}"

    def get(self, path):
        """The status and text, or (0, "") if nothing answers."""
        try:
            with _DIRECT.open(f"http://{self.http}{path}", timeout=20) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def samples(self, name):
        """The samples of one metric, by the values of their labels, with spaces between."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return {
            " ".join(sample.labels.values()) or None: sample.value
            for family in families
            for sample in family.samples
            if sample.name == name
        }

    def metric(self, name):
        return sum(self.samples(name).values())

    def is_ready(self):
        return self.get("/readyz")[0] == 200


class WorkerProcess(Endpoint):
    command = "run"

    def __init__(self, address, topic, log, *flags, environment=None):
        super().__init__()
        self._log = Path(log)
        self._log.touch()
        where = ["--topic", topic, "--http", self.http, "--bootstrap-servers", address]
        self.process = self._launch([self.command, *where, *flags], environment or {})

    def _launch(self, arguments, environment):
        with self._log.open("a") as file:
            command = [sys.executable, "-m", "streamclust", *arguments]
            return subprocess.Popen(command, env=os.environ | environment, stderr=file)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        return self._log.read_text()

    def wait_until_ready(self):
        def is_ready():
            if self.process.poll() is not None:
                raise RuntimeError(f"the worker ended:\n{self.log}")
            return self.is_ready()

        wait_until(is_ready, "the worker to be ready", timeout=180)
        return self

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        return self.process.wait(timeout=60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class TrainerProcess(WorkerProcess):
    command = "retrain"


class ForkedWorker(WorkerProcess):
    """Starts at once, with its libraries already loaded. `fault` is as in `faulty`."""

    def __init__(self, *arguments, fault=None, **keywords):
        self._fault = fault
        super().__init__(*arguments, **keywords)

    def _launch(self, arguments, environment):
        multiprocessing.set_forkserver_preload([faulty.__name__])
        process = _Fork(target=faulty.run, args=(arguments, environment, self._log, self._fault))
        process.start()
        return process


class _Fork(multiprocessing.get_context("forkserver").Process):
    """With the methods of Popen that we use."""

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        return self.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)
