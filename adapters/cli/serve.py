"""`serve`: the HTTP API and the page."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from ..api.log import TutorLog
from ..store.connect import is_postgres
from ..telemetry import configure_logs, logger
from ..tutor.settings import tutor_from_settings
from .files import report_on
from .options import DB, Agent, Database
from .terminal import safe, say
from .tool_roles import RolesFile, read_roles

_SHORTEST_SOUND_TOKEN = 16


def serve(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH...]", readable=False, help="Records to import first."),
    ] = None,
    db: Database = DB,
    host: Annotated[str, typer.Option(envvar="TUTORLOG_HOST")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="TUTORLOG_PORT", ge=0, le=65535, help="0 takes a free one.")
    ] = 8000,
    verbose: Annotated[bool, typer.Option("--verbose", help="Log every request.")] = False,
    roles_file: RolesFile = None,
    agent: Agent = None,
) -> None:
    """Serve the HTTP API and the page. The service token is TUTORLOG_TOKEN, or one made for you."""
    # Imported late, so that no other command waits for the web libraries.
    from ..http.app import create_app
    from ..http.server import listen, run
    from ..http.tokens import token_kept_in

    configure_logs(verbose=verbose)
    roles = read_roles(roles_file)
    with listen(host, port) as listener, TutorLog(db, tool_roles=roles) as log:
        given = os.environ.get("TUTORLOG_TOKEN", "").strip()
        token_file = Path("tutorlog.token" if is_postgres(db) else f"{db}.token").expanduser()
        token = given or token_kept_in(token_file)
        if len(token) < _SHORTEST_SOUND_TOKEN:
            logger().warning("service_token_is_short", advised_length=_SHORTEST_SOUND_TOKEN)
        app = create_app(log, token, tutor_from_settings(agent=agent))
        if paths:
            report_on(paths, log.import_record, skip=[roles_file])

        def announce() -> None:
            address = _address(host, listener.getsockname()[1])
            # A token from the environment is a deployment's secret, and output often gets logged.
            if given:
                say(f"Serving on {address}", "Sign in at /?token= followed by TUTORLOG_TOKEN.")
            else:
                say(f"Serving on {address}", f"Open {address}/?token={quote(token)}")
                say(f"The service token is in {safe(str(token_file))}.")

        # uvicorn raises the signal again once it has shut down; leave by closing the log.
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda number, frame: sys.exit(0))
        run(app, listener, announce)


def _address(host: str, port: int) -> str:
    shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"
