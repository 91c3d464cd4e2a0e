"""Serves /metrics, /healthz, /readyz and the status page from background threads."""

import errno
import logging
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from streamclust.observe.health import Health
from streamclust.observe.page.access import has_token, is_loopback, why_not_local
from streamclust.observe.page.policy import response_headers
from streamclust.observe.page.printer import Unavailable
from streamclust.observe.registry import Instruments
from streamclust.pipeline import SettingsError

PAGE_PORT = 9466
_LOOPBACK = "127.0.0.1"
_REFRESH_SECONDS = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Page:
    """With a `port`, or a public address and no token, it is served apart, on loopback."""

    html: Callable[[], bytes]
    token: str | None = field(default=None, repr=False)
    port: int | None = None


class StatusServer(ThreadingTCPServer):
    """Listens once made. Raises OSError if the address cannot be had.

    It is no `HTTPServer`, which looks up its own name as it starts, and so waits on a slow DNS.
    """

    allow_reuse_address = True
    daemon_threads = True

    def __init__(
        self,
        host: str,
        port: int,
        registry: CollectorRegistry,
        health: Health,
        page: Page | None = None,
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.registry = registry
        self.health = health
        # On a public port even a peer on loopback proves nothing: a sidecar relays strangers so.
        host, port = self.socket.getsockname()[:2]
        is_guarded = page and (page.token or is_loopback(host))
        self.page = page if page and is_guarded and page.port in (None, port) else None
        self.page_elsewhere: str | None = None
        threading.Thread(target=self.serve_forever, args=[0.1], name="http", daemon=True).start()

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.exception("a request failed")


@contextmanager
def serving_status(
    address: str | None,
    default_port: int,
    registry: CollectorRegistry,
    health: Health,
    page: Page | None = None,
) -> Iterator[None]:
    """With no address: on loopback, at `default_port` or else any. Raises SettingsError."""
    Instruments(registry).show_readiness(health)
    with ExitStack() as servers:

        def listen(host: str, port: int) -> StatusServer:
            server = servers.enter_context(StatusServer(host, port, registry, health, page))
            servers.callback(server.shutdown)
            return server

        server = _listen(listen, address, default_port, "--http")
        log.info("metrics at %s/metrics", server.url)
        if page and not server.page:
            own_address = f"{_LOOPBACK}:{page.port}" if page.port else None
            server.page_elsewhere = _listen(listen, own_address, PAGE_PORT, "--page-port").url
        if page:
            guard = "to those with the token" if page.token else "to this machine only"
            log.info("status page at %s/, %s", server.page_elsewhere or server.url, guard)
        yield


def _listen(
    listen: Callable[[str, int], StatusServer], address: str | None, default_port: int, flag: str
) -> StatusServer:
    if address:
        host, _, port = address.rpartition(":")
        try:
            return listen(host.strip("[]"), int(port))
        except OSError as error:
            raise SettingsError(f"{flag} {address}: {error.strerror}") from None
    try:
        return listen(_LOOPBACK, default_port)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        # Starting a second worker on one machine should need no other flag.
        return listen(_LOOPBACK, 0)


class _Handler(BaseHTTPRequestHandler):
    server: StatusServer
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        match path:
            case "/metrics":
                encode, content_type = choose_encoder(self.headers.get("Accept", ""))
                body = encode(self.server.registry)
                self._reply(HTTPStatus.OK, body, {"Content-Type": content_type})
            case "/healthz":
                self._give_verdict(self.server.health.why_not_alive())
            case "/readyz":
                self._give_verdict(self.server.health.why_not_ready())
            case "/" if self.server.page:
                self._give_page(self.server.page, keep_fresh=query == "refresh")
            case "/" if self.server.page_elsewhere:
                self._point_to(self.server.page_elsewhere)
            case _:
                self._say(HTTPStatus.NOT_FOUND, "try /metrics, /healthz or /readyz")

    do_HEAD = do_GET  # as `curl -I`, `wget --spider` and some load balancers probe

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes and probes would drown the log."""

    def _give_verdict(self, fault: str | None) -> None:
        self._say(HTTPStatus.SERVICE_UNAVAILABLE if fault else HTTPStatus.OK, fault or "ok")

    def _give_page(self, page: Page, keep_fresh: bool) -> None:
        if page.token and not has_token(self.headers, page.token):
            challenge = {"WWW-Authenticate": 'Basic realm="streamclust"'}
            advice = "give the page's token as the password, with any user name"
            self._say(HTTPStatus.UNAUTHORIZED, advice, challenge)
            return
        if not page.token and (fault := self._why_not_local()):
            self._refuse(fault)
            return
        refresh = {"Refresh": str(_REFRESH_SECONDS)} if keep_fresh else {}
        try:
            html = page.html()
        except Unavailable as error:
            self._say(HTTPStatus.SERVICE_UNAVAILABLE, str(error), {"Retry-After": "5", **refresh})
            return
        kind = {"Content-Type": "text/html; charset=utf-8"}
        self._reply(HTTPStatus.OK, html, kind | response_headers() | refresh)

    def _point_to(self, url: str) -> None:
        if self._why_not_local():
            self._refuse(f"this port is public; on the worker's machine, open {url}/")
        else:
            self._say(HTTPStatus.FOUND, f"the page is at {url}/", {"Location": f"{url}/"})

    def _why_not_local(self) -> str | None:
        return why_not_local(self.client_address[0], self.request_version, self.headers)

    def _refuse(self, fault: str) -> None:
        self._say(
            HTTPStatus.FORBIDDEN,
            f"The page shows records, and {fault}\n"
            "To see it from elsewhere, start the worker with STREAMCLUST_PAGE_TOKEN set.",
        )

    def _say(self, status: HTTPStatus, text: str, headers: Mapping[str, str] | None = None) -> None:
        kind = {"Content-Type": "text/plain; charset=utf-8"}
        self._reply(status, f"{text}\n".encode(), {**kind, **(headers or {})})

    def _reply(self, status: HTTPStatus, body: bytes, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
