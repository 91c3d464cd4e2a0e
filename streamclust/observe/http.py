"""Serves /metrics, /healthz and /readyz from a background thread."""

import errno
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from streamclust.observe.health import Health
from streamclust.pipeline import SettingsError

_LOOPBACK = "127.0.0.1"

log = logging.getLogger(__name__)


class StatusServer(ThreadingHTTPServer):
    """Listens once made. Raises OSError if the address cannot be had."""

    def __init__(self, host: str, port: int, registry: CollectorRegistry, health: Health) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.registry = registry
        self.health = health
        threading.Thread(target=self.serve_forever, name="http", daemon=True).start()

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def serving_status(
    address: str | None, default_port: int, registry: CollectorRegistry, health: Health
) -> Iterator[None]:
    """With no address: on loopback, at `default_port` or else any. Raises SettingsError."""
    if address:
        host, _, port = address.rpartition(":")
        try:
            server = StatusServer(host.strip("[]"), int(port), registry, health)
        except OSError as error:
            raise SettingsError(f"--http {address}: {error.strerror}") from None
    else:
        try:
            server = StatusServer(_LOOPBACK, default_port, registry, health)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            # Starting a second worker on one machine should need no other flag.
            server = StatusServer(_LOOPBACK, 0, registry, health)
    log.info("metrics at %s/metrics", server.url)
    with server:
        try:
            yield
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: StatusServer
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/metrics":
                encode, content_type = choose_encoder(self.headers.get("Accept", ""))
                self._reply(HTTPStatus.OK, encode(self.server.registry), content_type)
            case "/healthz":
                self._give_verdict(self.server.health.why_not_alive())
            case "/readyz":
                self._give_verdict(self.server.health.why_not_ready())
            case _:
                self._reply(HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n")

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes and probes would drown the log."""

    def _give_verdict(self, fault: str | None) -> None:
        status = HTTPStatus.SERVICE_UNAVAILABLE if fault else HTTPStatus.OK
        self._reply(status, f"{fault or 'ok'}\n".encode())

    def _reply(
        self, status: HTTPStatus, body: bytes, content_type: str = "text/plain; charset=utf-8"
    ) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)
