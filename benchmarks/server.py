"""The server that `tutorlog serve` runs, in a process of its own, with one empty route added."""

import multiprocessing
import os
import secrets
import sys
from contextlib import contextmanager

from tutorlog import TutorLog

EMPTY_ROUTE = "/empty"


@contextmanager
def serving(db):
    """Yields the loopback port and the service token."""
    context, token = multiprocessing.get_context("spawn"), secrets.token_urlsafe()
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(db, token, sender))
    process.start()
    # Now a server that dies closes the pipe.
    sender.close()
    try:
        yield receiver.recv(), token
    finally:
        process.terminate()
        process.join()


def _serve(db, token, sender):
    from fastapi import Response

    from tutorlog.adapters.http.app import create_app
    from tutorlog.adapters.http.server import listen, run
    from tutorlog.adapters.telemetry import configure_logs

    configure_logs(verbose=False)
    # One learner takes every turn. The limit is still counted, so its cost shows.
    os.environ["TUTORLOG_RATE_LIMIT"] = "1000000/minute"
    with listen("127.0.0.1", 0) as listener, TutorLog(db) as log:
        app = create_app(log, token)

        @app.get(EMPTY_ROUTE)
        async def empty():
            return Response()

        # Routes are tried in order, and last in line it would be slower than it need be.
        app.router.routes.insert(0, app.router.routes.pop())

        def ready():
            # Its logs are still written, but not over the results.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
            sender.send(listener.getsockname()[1])

        run(app, listener, ready)
