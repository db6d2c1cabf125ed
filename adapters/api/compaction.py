"""Compaction before a model's window fills, for the built-in tutor and every framework."""

import asyncio
from collections.abc import Awaitable, Callable

from ...projections.transcript.plan import Limits
from ...projections.transcript.remedies import DueCompaction, compaction_of, due_compaction
from ...projections.transcript.view import TranscriptView
from ..telemetry import logger
from .async_log import AsyncTurn, AsyncTutorLog

_SECONDS_TO_SUMMARISE = 60
_RECENT_EVENTS = 400
_RECENT_ATTEMPTS = 15


async def make_room(
    log: AsyncTutorLog, turn: AsyncTurn, limits: Limits, summarise: Callable[[str], Awaitable[str]]
) -> None:
    """`summarise` asks the model one question, with no tools. If it fails, the cut is plain."""

    def due(view: TranscriptView) -> DueCompaction | None:
        found, version = due_compaction(view, limits), view.fold.chat.version
        if found is None:
            return None
        attempts = log.sync.reads.attempts_around(
            turn.chat, max(version - _RECENT_EVENTS, 1), version
        )
        attempts.sort(key=lambda attempt: attempt.position)
        return compaction_of(view, *found, attempts[-_RECENT_ATTEMPTS:])

    compaction = await asyncio.to_thread(log.sync.transcripts.read, turn.chat, limits, due)
    if compaction is None:
        return
    try:
        async with asyncio.timeout(_SECONDS_TO_SUMMARISE):
            written = await summarise(compaction.request)
    except Exception as error:
        logger().warning("summary_failed", chat_id=turn.chat, cause=type(error).__name__)
        written = None
    await turn.compact(compaction.summary(written), compaction.first_kept_message_id)
