"""The network between a browser and a server, which a test can cut or stall."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class Relay(socketserver.ThreadingTCPServer):
    """A fault begins with the first request whose line holds the given words, until `mend`."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), self._handle)
        self._target = urlsplit(server.url)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._held = []
        self.mend()

    def mend(self):
        self._fault, self._words, self._is_down = None, None, False

    def cut_before(self, words):
        """The server never gets the request, and the network stays down."""
        self._begin("before", words)

    def cut_after(self, words):
        """The server answers, the browser never hears it, and the network stays down."""
        self._begin("after", words)

    def stall(self, words):
        """Such requests hang on their way, and others pass."""
        self._begin("stall", words)

    def wait(self):
        assert self._struck.wait(20), "no request met the fault"

    def deliver_stalled(self):
        """Long after the browser gave up."""
        with self._connect() as server:
            server.sendall(self._held.pop())
            assert server.recv(12) == b"HTTP/1.1 200"

    def _begin(self, fault, words):
        self._struck = threading.Event()
        self._fault, self._words = fault, words.encode()

    def _connect(self):
        return socket.create_connection((self._target.hostname, self._target.port))

    def _handle(self, client, *_):
        with suppress(ConnectionError), self._connect() as server:
            fault = None
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 16)) or self._is_down:
                    return None
                words = self._words
                if source is client and words and words in data.partition(b"\r\n")[0]:
                    fault = self._fault
                if fault == "stall":
                    return self._hold(client, data)
                if fault == ("before" if source is client else "after"):
                    self._is_down = True
                    return self._struck.set()
                (server if source is client else client).sendall(data)

    def _hold(self, client, request):
        while not request.endswith(b"}") and request.startswith(b"POST"):
            request += client.recv(1 << 16)
        self._held.append(request)
        self._struck.set()
        client.recv(1)


@contextmanager
def relay_to(server):
    with Relay(server) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
