"""Runs the app until a signal, then lets what is under way finish."""

import asyncio
import gc
import os
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from fastapi import FastAPI

from ...domain.errors import InvalidInput
from . import context

_WORKER_THREADS = 32
_SECONDS_FOR_LAST_REQUESTS = 5
_SECONDS_TO_EXIT = 15


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(f"cannot listen on {host} port {port}: {cause}") from None
    # Accepted connections inherit this. Without it, small answers wait for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: FastAPI, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    services: context.Server = app.state.server

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            # asyncio's own pool is sized for the cores, and these threads mostly wait.
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_WORKER_THREADS))
            await super().startup(sockets)
            # Full collections would otherwise walk every loaded library, in mid-request.
            gc.freeze()
            on_ready()

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            # Python would wait for ever for a thread that is stuck on a hung database.
            last_resort = threading.Timer(_SECONDS_TO_EXIT, os._exit, [1])
            last_resort.daemon = True
            last_resort.start()
            # uvicorn waits for open responses, so end the streams first.
            for server in self.servers:
                server.close()
            services.stopping.set()
            await services.hub.close()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_FOR_LAST_REQUESTS,
    )
    Server(config).run([listener])
