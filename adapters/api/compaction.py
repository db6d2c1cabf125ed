"""Compaction before a model's window fills, for the built-in tutor and every framework."""

import asyncio
from collections.abc import Awaitable, Callable

from ...projections.transcript.plan import Limits
from ...projections.transcript.remedies import DueCompaction, compaction_of, due_compaction
from ...projections.transcript.view import TranscriptView
from ..telemetry import logger
from .async_log import AsyncTurn, AsyncTutorLog
from .log import TutorLog

_SECONDS_TO_SUMMARISE = 60
_RECENT_EVENTS = 400
_RECENT_ATTEMPTS = 15


async def make_room(
    log: AsyncTutorLog, turn: AsyncTurn, limits: Limits, summarise: Callable[[str], Awaitable[str]]
) -> None:
    if due := await asyncio.to_thread(compaction_due, log.sync, turn.chat, limits):
        await turn.compact(await summary_of(turn.chat, due, summarise), due.first_kept_message_id)


def compaction_due(log: TutorLog, chat: str, limits: Limits) -> DueCompaction | None:
    def due(view: TranscriptView) -> DueCompaction | None:
        found, version = due_compaction(view, limits), view.fold.chat.version
        if found is None:
            return None
        attempts = log.reads.attempts_around(chat, max(version - _RECENT_EVENTS, 1), version)
        attempts.sort(key=lambda attempt: attempt.position)
        return compaction_of(view, *found, attempts[-_RECENT_ATTEMPTS:])

    return log.transcripts.read(chat, limits, due)


async def summary_of(
    chat: str, due: DueCompaction, summarise: Callable[[str], Awaitable[str]]
) -> str:
    """`summarise` asks the model one question, with no tools. If it fails, the cut is plain."""
    try:
        async with asyncio.timeout(_SECONDS_TO_SUMMARISE):
            return due.summary(await summarise(due.request))
    except Exception as error:
        return summary_without(chat, due, error)


def summary_without(chat: str, due: DueCompaction, error: Exception) -> str:
    logger().warning("summary_failed", chat_id=chat, cause=type(error).__name__)
    return due.summary(None)
