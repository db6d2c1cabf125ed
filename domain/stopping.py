"""A learner's stop: the chat is free at once, and no reply is owed."""

from . import wording
from .chat import Chat
from .lease import FREE
from .parts import text
from .values import JsonObject

# Set on the reply that a stop leaves.
STOPPED = "stoppedByLearner"


def stopped_reply(said: str = "") -> JsonObject:
    content = [text(said).block] if said.strip() else []
    return {"role": "assistant", "content": content, "stopReason": "aborted", STOPPED: True}


def stop(chat: Chat) -> None:
    """Needs no lease, and takes it away, so that whatever the turn still writes is refused."""
    if not chat.lease.is_held(chat.now):
        return
    chat.lease = FREE
    for call in [call for call in chat.reply.open_calls if not call.awaiting]:
        result = chat.reply.result_for(call, [text(wording.INTERRUPTED)], is_error=True)
        chat.add_message(result.block)
    if chat.needs_continuation:
        chat.add_message(stopped_reply())
