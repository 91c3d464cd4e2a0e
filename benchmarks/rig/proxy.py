"""A TCP relay on loopback whose connections can be cut or stalled."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, port, target_port):
        self.address = f"127.0.0.1:{port}"
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", port))
        self._sockets = set()
        self._flowing = threading.Event()
        self._flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _end(self._listener)
        self.cut()

    def stall(self):
        """Hold back all traffic, as a broker that is very slow would."""
        self._flowing.clear()

    def resume(self):
        self._flowing.set()

    def cut(self):
        """Drop every connection with whatever is in flight, and let new ones through."""
        for connection in list(self._sockets):
            _end(connection)
        self.resume()

    def _accept(self):
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            try:
                server = socket.create_connection(self._target)
            except OSError:
                client.close()
                continue
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets.update((client, server))
            for pair in ((client, server), (server, client)):
                threading.Thread(target=self._relay, args=pair, daemon=True).start()

    def _relay(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 18):
                self._flowing.wait()
                sink.sendall(data)
        self._sockets.discard(source)
        _end(source)
        _end(sink)


def _end(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()


def relayed_listener(broker_port, relay_port):
    """Broker settings for a second listener, on `broker_port + 2`, that clients reach by relay."""
    plain, controller, relayed = (f"127.0.0.1:{broker_port + step}" for step in range(3))
    return (
        f"listeners=PLAINTEXT://{plain},CONTROLLER://{controller},RELAYED://{relayed}\n"
        f"advertised.listeners=PLAINTEXT://{plain},RELAYED://127.0.0.1:{relay_port}\n"
        "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,RELAYED:PLAINTEXT\n"
    )
