import base64
import http.client
import logging
import socket
from contextlib import ExitStack, closing
from email.message import Message

import pytest
from prometheus_client import CollectorRegistry

from benchmarks.rig.local import free_port
from streamclust.observe import http as served
from streamclust.observe.health import Health
from streamclust.observe.page.access import is_loopback, why_not_local
from streamclust.observe.page.printer import Unavailable
from streamclust.pipeline import SettingsError

TOKEN = "a-token-for-these-tests"
RECORDS = b"<p>the user's records"


@pytest.fixture
def serve(monkeypatch):
    """Always on loopback. With `public`, the server takes its main port for a public one."""
    with ExitStack() as servers:

        def start(html=lambda: RECORDS, public=False, **page):
            port, verdicts = free_port(), iter([not public, True])
            monkeypatch.setattr(served, "is_loopback", lambda host: next(verdicts))
            monkeypatch.setattr(served, "PAGE_PORT", 0)
            parts = CollectorRegistry(), Health(), served.Page(html, **page)
            servers.enter_context(served.serving_status(f"127.0.0.1:{port}", 0, *parts))
            return port

        yield start


def get(port, path="/", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request(
            "GET", path, headers={k.replace("_", "-"): v for k, v in headers.items()}
        )
        response = connection.getresponse()
        return response.status, response.read(), response.headers


def basic(credentials):
    return f"Basic {base64.b64encode(credentials.encode()).decode()}"


def test_on_loopback_the_page_goes_to_local_requests_only(serve):
    port = serve()
    # A forwarded port need not have the worker's number.
    for host in (f"127.0.0.1:{port}", "localhost:8000", "LOCALHOST", "[::1]:1"):
        assert get(port, Host=host)[:2] == (200, RECORDS)
    for host in ("site.test", "localhost.site.test", "127.0.0.1.site.test", "a@localhost", ""):
        assert get(port, Host=host)[0] == 403
    for header in ("X_Forwarded_For", "Forwarded", "Via", "X_Real_IP", "x_envoy_internal"):
        status, body, _ = get(port, **{header: "127.0.0.1"})
        assert (status, b"proxy" in body, RECORDS in body) == (403, True, False)
    with socket.create_connection(("127.0.0.1", port)) as relay:
        relay.sendall(b"GET / HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert b" 403 " in relay.recv(20)
    assert get(port, "/metrics", Host="site.test", X_Forwarded_For="127.0.0.2")[0] == 200


def test_a_peer_elsewhere_or_a_second_host_is_not_local():
    headers = Message()
    headers["Host"] = "localhost"
    assert why_not_local("::1", "HTTP/1.1", headers) is None
    assert "another machine" in why_not_local("192.0.2.1", "HTTP/1.1", headers)
    headers["Host"] = "site.test"
    assert why_not_local("::1", "HTTP/1.1", headers)


def test_an_address_that_listens_everywhere_is_public():
    addresses = "127.0.0.1", "::1", "0.0.0.0", "::", "192.0.2.1"
    assert [is_loopback(address) for address in addresses] == [True, True, False, False, False]


def test_a_public_port_never_gives_the_page_without_a_token(serve):
    port = serve(public=True)

    status, body, headers = get(port)  # a sidecar's request looks just like this
    assert (status, RECORDS in body) == (302, False)
    host, own_port = headers["Location"].removeprefix("http://").strip("/").split(":")
    assert host == "127.0.0.1"
    assert get(int(own_port))[:2] == (200, RECORDS)
    assert get(int(own_port), Host="site.test")[0] == 403
    assert get(port, Host="worker.test")[0] == 403
    assert get(port, "/metrics", Host="worker.test")[0] == 200


def test_a_port_of_its_own_takes_the_page_off_the_main_one(serve):
    own_port = free_port()
    port = serve(port=own_port)

    assert get(port)[0] == 302
    assert get(own_port)[:2] == (200, RECORDS)
    with pytest.raises(SettingsError, match=f"--page-port 127.0.0.1:{own_port}: "):
        serve(port=own_port)


@pytest.mark.parametrize("public", [False, True])
def test_with_a_token_every_request_for_the_page_needs_it(serve, caplog, public):
    caplog.set_level(logging.DEBUG)
    port = serve(public=public, token=TOKEN)

    for given in (f"Bearer {TOKEN}", f"bearer {TOKEN}", basic(f"anyone:{TOKEN}")):
        assert get(port, Authorization=given, Host="worker.test", Via="a")[:2] == (200, RECORDS)
    wrong = ["", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", "Bearer é", TOKEN]
    for given in [*wrong, "Basic é", "Basic a", basic(f"{TOKEN}:"), basic(TOKEN)]:
        status, _, headers = get(port, Authorization=given)
        assert (status, headers["WWW-Authenticate"][:5]) == (401, "Basic")
    assert get(port, f"/?token={TOKEN}")[0] == 401
    assert get(port, "/healthz")[0] == 200
    assert "status page at" in caplog.text
    assert TOKEN not in caplog.text + repr(served.Page(bytes, TOKEN))


def test_the_page_is_not_stored_or_framed_and_may_reload_itself(serve):
    port = serve()

    headers = get(port)[2]
    assert headers["Cache-Control"] == "no-store"
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= {
        *headers["Content-Security-Policy"].split("; ")
    }
    assert "Refresh" not in headers
    assert get(port, "/?refresh")[2]["Refresh"] == "30"


def test_a_page_that_cannot_be_had_is_a_503(serve):
    def busy():
        raise Unavailable("not now")

    assert get(serve(busy))[:2] == (503, b"not now\n")
