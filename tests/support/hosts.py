"""A host's own app, on a free loopback port in this process."""

import socket
import threading
import time
from contextlib import contextmanager

import uvicorn

from .server import Served


@contextmanager
def hosting(app, path="", **options):
    """Gives a client for the tutorlog that is mounted under `path`."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, **options))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            while not server.started:
                assert thread.is_alive()
                time.sleep(0.01)
            with Served(url, None, None) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
