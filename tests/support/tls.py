"""A proxy on loopback that ends TLS in front of a server, as a deployment's does."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


@contextmanager
def behind_tls(server, folder):
    """Gives the proxy's URL. Its certificate is self-signed."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=proxy"
    subprocess.run(
        [*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    target = urlsplit(server.url)

    def handle(plain, *_):
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            suppress(OSError),
            tls.wrap_socket(plain, server_side=True) as client,
            socket.create_connection((target.hostname, target.port)) as upstream,
        ):
            _forward(client, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as proxy:
        proxy.daemon_threads = True
        proxy.socket.listen(64)
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"https://127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()


def _forward(client, upstream):
    is_new_request = True
    while True:
        source = select.select([client, upstream], [], [])[0][0]
        if not (data := source.recv(1 << 16)):
            return
        if source is client and is_new_request:
            data = data.replace(b"\r\n", b"\r\nX-Forwarded-Proto: https\r\n", 1)
        # A browser begins a request only once the one before has its answer.
        is_new_request = source is upstream
        (upstream if source is client else client).sendall(data)
