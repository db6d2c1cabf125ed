"""`heal`: replay the log and repair the read models."""

from typing import Annotated, Any

import typer
from pydantic_core import to_json

from ..api.log import TutorLog
from ..store.heal import HealReport
from .options import DB, Database, Json
from .terminal import brief, complain, counted, progress_bar, safe, say, say_json


def heal(
    chats: Annotated[
        list[str] | None, typer.Argument(metavar="[CHAT...]", help="By default, every chat.")
    ] = None,
    db: Database = DB,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Repair nothing, and exit 1 if anything differs.")
    ] = False,
    json: Json = False,
) -> None:
    """Replay the log, show where stored read models differ, and repair them."""
    with TutorLog(db, create=False) as log, progress_bar("Replaying") as advance:
        report = log.heal(chats or None, dry_run=dry_run, progress=advance)
    for chat in report.chats:
        if chat.error:
            complain(chat.error)
        if json:
            say_json(chat.model_dump_json())
        elif chat.differences:
            lines = (
                f"  {safe(d.where)}: stored {_shown(d.stored)}, replay gives {_shown(d.replayed)}"
                for d in chat.differences
            )
            say(typer.style(safe(chat.chat_id), bold=True), *lines)
    if not json:
        say(_verdict(report))
    if any(dry_run or chat.error for chat in report.chats):
        raise typer.Exit(1)


def _shown(value: Any) -> str:
    return brief(to_json(value).decode(), 60)


def _verdict(report: HealReport) -> str:
    failed = sum(chat.error is not None for chat in report.chats)
    differing = len(report.chats) - failed
    parts = [f"{differing:,} {'to repair' if report.dry_run else 'repaired'}"]
    if failed:
        parts.append(f"{failed:,} could not be replayed")
    outcome = ", ".join(parts) if report.chats else "the read models match the log"
    return f"Checked {counted(report.checked, 'chat')}: {outcome}."
