"""Compaction before a model's window fills, for the built-in tutor and every framework."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from ...domain.messages import Message
from ...projections.hidden_text import filtered
from ...projections.transcript.plan import Limits
from ...projections.transcript.remedies import DueCompaction, compaction_of, due_compaction
from ...projections.transcript.view import TranscriptView
from ..telemetry import logger
from .async_log import AsyncTurn, AsyncTutorLog
from .log import TutorLog
from .turn import Turn

# Asks the model one question, with no tools.
Summarise = Callable[[str], Awaitable[Message | None]]

_SECONDS_TO_SUMMARISE = 60
_RECENT_EVENTS = 400
_RECENT_ATTEMPTS = 15


async def make_room(
    log: AsyncTutorLog, turn: AsyncTurn, limits: Limits, summarise: Summarise
) -> None:
    if due := await asyncio.to_thread(compaction_due, log.sync, turn.chat, limits):
        reply = await summary_of(turn.chat, due, summarise)
        await log.writes.run(turn.chat, partial(compact, turn.sync, due, reply))


def compaction_due(log: TutorLog, chat: str, limits: Limits) -> DueCompaction | None:
    def due(view: TranscriptView) -> DueCompaction | None:
        found, version = due_compaction(view, limits), view.fold.chat.version
        if found is None:
            return None
        attempts = log.reads.attempts_around(chat, max(version - _RECENT_EVENTS, 1), version)
        attempts.sort(key=lambda attempt: attempt.position)
        return compaction_of(view, *found, attempts[-_RECENT_ATTEMPTS:])

    return log.transcripts.read(chat, limits, due)


async def summary_of(chat: str, due: DueCompaction, summarise: Summarise) -> Message | None:
    try:
        async with asyncio.timeout(_SECONDS_TO_SUMMARISE):
            return await summarise(due.request)
    except Exception as error:
        return note_failed_summary(chat, error)


def note_failed_summary(chat: str, error: Exception) -> None:
    logger().warning("summary_failed", chat_id=chat, cause=type(error).__name__)


def compact(turn: Turn, due: DueCompaction, reply: Message | None) -> None:
    """Without a reply to use, the cut is plain."""
    is_usable = reply and reply.stop_reason in ("stop", "length")
    summary = due.summary(filtered(reply.text).shown if reply and is_usable else None)
    turn.compact(summary, due.first_kept_message_id, spent=reply.own if reply else None)
