"""`list`, `show`, `export`, `transcript` and `erase`: the commands on stored chats."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import typer

from ...domain.errors import InvalidInput
from ...domain.limits import MAX_PAGE_SIZE
from ...projections.findings import FindingKind
from ...projections.summary import ChatState
from ..api.log import TutorLog
from ..formats.registry import FormatName
from ..json_output import json_pieces
from .options import DB, ChatId, Database, Json, Learner, LearnersTenant, Tenant
from .report import chat_lines, situation
from .terminal import brief, counted, safe, say, say_json, say_json_pieces

_WIDEST_ID_COLUMN = 40


def list_(
    db: Database = DB,
    json: Json = False,
    learner: Learner = None,
    tenant: Tenant = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Part of a title, id, learner or source.")
    ] = None,
    attention: Annotated[
        bool, typer.Option("--attention", help="Only those that need attention.")
    ] = False,
    finding: Annotated[FindingKind | None, typer.Option(help="Only those with this one.")] = None,
    kind: Annotated[str | None, typer.Option(help="Only this kind.")] = None,
    findings: Annotated[bool, typer.Option("--findings", help="Only those with findings.")] = False,
    limit: Annotated[int | None, typer.Option(ge=1, help="At most so many.")] = None,
) -> None:
    """List the stored chats, newest activity first."""
    with TutorLog(db, create=False) as log:
        filters = {
            "learner": learner,
            "tenant": tenant,
            "kind": kind,
            "q": search,
            "finding": finding,
            "has_findings": findings or None,
            "needs_attention": attention or None,
        }
        states = islice(
            _all_states(log, min(limit or MAX_PAGE_SIZE, MAX_PAGE_SIZE), filters), limit
        )
        if json:
            for state in states:
                say_json(state.model_dump_json())
        else:
            _print_table(states)


def _all_states(log: TutorLog, page_size: int, filters: dict[str, Any]) -> Iterator[ChatState]:
    page = log.summaries(limit=page_size, **filters)
    yield from page.items
    while page.next_cursor:
        page = log.summaries(limit=page_size, cursor=page.next_cursor, **filters)
        yield from page.items


def _print_table(states: Iterator[ChatState]) -> None:
    batch = list(islice(states, MAX_PAGE_SIZE))
    if not batch:
        say("No chats.")
        return
    width = min(max(4, *(len(state.id) for state in batch)), _WIDEST_ID_COLUMN)

    def line(*cells: object) -> str:
        return "{:{width}}  {:16}  {:8}  {:>8}  {:30}  {}".format(*cells, width=width)

    say(typer.style(line("CHAT", "UPDATED (UTC)", "KIND", "MESSAGES", "NOW", "TITLE"), bold=True))
    while batch:
        rows = (
            (safe(s.id), f"{s.updated_at:%Y-%m-%d %H:%M}", brief(s.kind, 8), s.message_count)
            for s in batch
        )
        say(*(line(*r, situation(s), brief(s.title, 50)) for r, s in zip(rows, batch, strict=True)))
        batch = list(islice(states, MAX_PAGE_SIZE))


def show(
    chat: ChatId,
    db: Database = DB,
    json: Json = False,
    at: Annotated[
        int | None, typer.Option(metavar="VERSION", help="Replay only up to this event.")
    ] = None,
) -> None:
    """Show a chat's state and findings."""
    with TutorLog(db, create=False) as log:
        report = log.report(chat, at=at)
    if json:
        say_json(report.model_dump_json())
    else:
        say(*chat_lines(report, f"version {report.version}"))


def export(chat: ChatId, db: Database = DB) -> None:
    """Print a chat as a chat record."""
    with TutorLog(db, create=False) as log:
        say_json_pieces(json_pieces(log.export(chat)))


def erase(
    chat: Annotated[str | None, typer.Argument(metavar="[CHAT]", help="The chat's id.")] = None,
    db: Database = DB,
    learner: Annotated[
        str | None, typer.Option(metavar="ID", help="Erase all of this learner's chats.")
    ] = None,
    tenant: LearnersTenant = None,
) -> None:
    """Remove a chat, or all of a learner's, for good."""
    with TutorLog(db, create=False) as log:
        erased = log.erase(chat, learner=learner, tenant=tenant)
        log.maintain()
    if not erased:
        where = "outside a tenant" if tenant is None else f"in tenant {tenant!r}"
        raise InvalidInput(f"learner {learner!r} has no chats {where}")
    say(*map(safe, erased), f"Erased {counted(len(erased), 'chat')}.")


def transcript(
    chat: ChatId,
    format_: Annotated[FormatName, typer.Option("--format", help="The provider's format.")],
    db: Database = DB,
    max_messages: Annotated[
        int | None, typer.Option(ge=1, help="Only the newest so many, and the active problem.")
    ] = None,
    max_tokens: Annotated[int | None, typer.Option(ge=1, help="Fit this budget.")] = None,
) -> None:
    """Print the messages to send to a model, repaired so that its provider accepts them."""
    with TutorLog(db, create=False) as log:
        request = log.transcript(chat, format_, max_messages=max_messages, max_tokens=max_tokens)
    say_json_pieces(json_pieces(request))
