"""`datasets fetch`, against a server of the test's own."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from streamclust_connectors import datasets

CONTENT = b"x,y\n1,2\n3,4\n"


class Publisher(BaseHTTPRequestHandler):
    """The first part of a path says how to answer."""

    def do_GET(self):
        manner = self.path.split("/")[1]
        self.server.requests.append(manner)
        if manner == "gone":
            self.send_error(404)
            return
        body = b"<html>\n<p>Log in</p>" if manner == "other" else CONTENT
        self.send_response(302 if manner == "moved" else 200)
        self.send_header("Location", "/good/file")
        self.send_header("Content-Length", {"short": 99, "huge": 1 << 40}.get(manner, len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def publisher(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        urls = (f"{server.url}/gone/file", f"{server.url}/moved/file")
        for name, dataset in datasets.DATASETS.items():
            checksum = dataset.sha256 and hashlib.sha256(CONTENT).hexdigest()
            local = dataset._replace(urls=urls, sha256=checksum, records=2)
            monkeypatch.setitem(datasets.DATASETS, name, local)
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", ["powersupply", "KDDCup99", "covertype"])
def test_it_tries_each_address_and_fetches_only_once(command, publisher, name):
    for _ in range(2):
        outcome = command(f"datasets fetch {name} --to data")
        assert Path(outcome.out.strip()).read_bytes() == CONTENT
        assert "Credit: " in outcome.err
    assert publisher.requests == ["gone", "moved", "good"]
    assert len(list(Path("data").iterdir())) == 1


@pytest.mark.parametrize(
    ("name", "manner", "cause"),
    [
        ("kddcup99", "other", "its SHA-256 is"),
        ("powersupply", "other", "it holds 0 records, not 2"),
        ("powersupply", "short", "cut short"),
        ("kddcup99", "huge", "over 64 MiB"),
        ("kddcup99", "gone", "Not Found"),
    ],
)
def test_a_bad_download_leaves_nothing(command, publisher, name, manner, cause):
    outcome = command(f"datasets fetch {name} --to data --mirror {publisher.url}/{manner}")
    assert (outcome.code, outcome.out, list(Path("data").iterdir())) == (3, "", [])
    assert cause in outcome.err


def test_another_file_of_that_name_is_left_alone(command, publisher):
    Path("covtype.data.gz").write_text("mine")
    outcome = command("datasets fetch covertype")
    assert (outcome.code, Path("covtype.data.gz").read_text(), publisher.requests) == (
        1,
        "mine",
        [],
    )


@pytest.mark.parametrize("name", ["powersupply", "kddcup99"])
def test_the_published_files_pass_their_checks(command, streams, name):
    file = datasets.DATASETS[name].file
    Path(file).symlink_to(streams / name / file)
    assert not datasets.fetch(datasets.DATASETS[name], Path())
