import json
import logging
import subprocess
import sys

from streamclust.observe.logs import REPEAT_INTERVAL, Repeats

PROGRAM = """
import logging, multiprocessing, sys, threading, warnings
from kafka.errors import KafkaConnectionError
from streamclust.observe import logs

def fit():
    warnings.warn("did not converge")
    raise MemoryError("no room")

if __name__ == "__main__":
    logs.start(logs.Style(sys.argv[1], sys.argv[2]))
    logs.log.info("key %s", "a\\n2031-01-01 ERROR forged\\x1b[2J")
    client = logging.getLogger("kafka.net")
    client.debug("the password")
    client.info("connecting")
    logging.getLogger("kafka.net.selector").warning("a task was slow")
    logging.getLogger("librdkafka").warning("%s [%s] %s", "GETPID", "producer-1", "retrying")
    client.error("closed: %s", KafkaConnectionError())
    for port in range(50):
        client.error(f"port {port} is closed")
    child = multiprocessing.get_context("spawn").Process(target=logs.carried_into("fit", fit))
    thread = threading.Thread(target=lambda: 1 / 0)
    for each in child, thread:
        each.start()
        each.join()
    raise ValueError("last\\n2031-01-01 ERROR forged")
"""


def logged(folder, format, level):
    (program := folder / "program.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, program, format, level], capture_output=True, text=True)
    assert done.returncode == 1
    return done.stderr.splitlines()


def test_every_line_is_json_even_from_clients_children_and_crashes(tmp_path):
    entries = [json.loads(line) for line in logged(tmp_path, "json", "info")]

    assert [(entry["process"], entry["logger"], entry["level"]) for entry in entries] == [
        ("worker", "streamclust", "info"),
        ("worker", "kafka.net", "warning"),
        ("fit", "py.warnings", "warning"),
        ("fit", "streamclust", "critical"),
        ("worker", "streamclust", "critical"),
        ("worker", "streamclust", "critical"),
    ]
    assert entries[0]["message"] == "key a\n2031-01-01 ERROR forged\x1b[2J"
    assert entries[0]["time"].endswith("Z")
    assert "in fit" in entries[3]["traceback"]
    assert "ZeroDivisionError" in entries[4]["message"]


def test_a_users_text_cannot_pass_for_a_line_nor_a_client_show_its_requests(tmp_path):
    lines = logged(tmp_path, "text", "debug")

    messages = [line.partition(" ")[2] for line in lines if not line.startswith("    ")]
    assert messages[:3] == [
        r"INFO key a\n2031-01-01 ERROR forged\x1b[2J",
        "INFO kafka: connecting",
        "WARNING kafka: port 0 is closed",
    ]
    assert messages[4:] == [
        "CRITICAL fit: crashed: MemoryError: no room",
        "CRITICAL crashed: ZeroDivisionError: division by zero",
        r"CRITICAL crashed: ValueError: last\n2031-01-01 ERROR forged",
    ]


def test_at_the_level_error_only_what_ends_a_run_is_left(tmp_path):
    assert {json.loads(line)["level"] for line in logged(tmp_path, "json", "error")} == {"critical"}


def test_a_repeated_warning_comes_once_a_minute_with_its_count():
    now = 0.0
    repeats = Repeats(lambda: now)

    def shown(message, level=logging.WARNING):
        record = logging.LogRecord("streamclust.x", level, "", 1, message, (), None)
        return getattr(record, "repeats", 0) if repeats.filter(record) else None

    assert [shown("partition 0 lost 5") for _ in range(4)] == [0, None, None, None]
    assert shown("partition 1 lost 5") == 0
    assert [shown("took partition 0", logging.INFO) for _ in range(2)] == [0, 0]
    now += REPEAT_INTERVAL
    assert [shown("partition 0 lost 5") for _ in range(2)] == [3, None]
