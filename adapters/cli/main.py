"""The commands, and the one place where a refusal becomes a line and an exit status."""

import errno
import io
import os
import sys
from typing import Annotated, cast

import typer

from ...domain.errors import TutorLogError
from . import chats, databases, files, heal, practice, repair, serve, totals
from .terminal import complain, drop_output, say

_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks print local variables, which hold learners' text.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"tutorlog {version('tutorlog')}")
        raise typer.Exit


@app.callback()
def tutorlog(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
    db: Annotated[str | None, typer.Option("--db", hidden=True)] = None,
) -> None:
    """Tutoring chats on an append-only log. A call counts only through its clean ack."""
    # `--db` also works before the command.
    if db is not None:
        os.environ["TUTORLOG_DB"] = db


app.command("inspect")(files.inspect)
app.command("repair")(repair.repair)
app.command("import")(files.import_)
app.command("list")(chats.list_)
app.command("show")(chats.show)
app.command("export")(chats.export)
app.command("transcript")(chats.transcript)
app.command("progress")(totals.progress)
app.command("skills")(totals.skills)
app.command("usage")(totals.usage)
app.command("heal")(heal.heal)
app.command("erase")(chats.erase)
app.command("serve")(serve.serve)
app.command("practice")(practice.practice)
app.command("copy")(databases.copy)
app.command("distribute")(databases.distribute)


def main() -> None:
    # A title must not crash a report on a terminal that lacks its characters.
    cast("io.TextIOWrapper", sys.stdout).reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name="tutorlog")
        finally:
            # At exit, a failure to write would be told as a traceback.
            sys.stdout.flush()
    except TutorLogError as error:
        cause = str(error)
    except MemoryError:
        cause = "out of memory"
    except BrokenPipeError:
        drop_output()
        sys.exit(1)
    except OSError as error:
        if error.errno not in _DISK_IS_FULL:
            raise
        drop_output()
        cause = f"cannot write {error.filename or 'the output'}: {error.strerror}"
    else:
        return
    # Out here, the traceback and all the memory that it held have been let go.
    complain(cause)
    sys.exit(1)
