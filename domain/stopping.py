"""A learner's stop: the chat is free at once, and no reply is owed."""

from . import wording
from .chat import Chat
from .events import ChatChanged
from .lease import FREE, Lease
from .parts import text
from .values import JsonObject

# Set on the reply that a stop leaves.
STOPPED = "stoppedByLearner"
# The key of a `ChatChanged` that holds the cost of a reply which is not on the log.
SPENT = "spent"


def stopped_reply(said: str = "") -> JsonObject:
    content = [text(said).block] if said.strip() else []
    return {"role": "assistant", "content": content, "stopReason": "aborted", STOPPED: True}


def stop(chat: Chat) -> None:
    """Needs no lease, and takes it away, so that the turn's steps and results are refused."""
    if not chat.lease.is_held(chat.now):
        return
    # Its id stays until another writes, so that the turn can tell that it still has the last word.
    chat.lease = Lease(chat.lease.turn_id)
    for call in [call for call in chat.reply.open_calls if not call.awaiting]:
        result = chat.reply.result_for(call, [text(wording.INTERRUPTED)], is_error=True)
        chat.add_message(result.block)
    if chat.needs_continuation:
        chat.add_message(stopped_reply())


def salvage(chat: Chat, turn_id: str, said: str, cost: JsonObject) -> None:
    """Keep the cost of a step that was not recorded and, straight after a stop, its words."""
    if said.strip() and chat.lease == Lease(turn_id):
        chat.lease = FREE
        chat.add_message(cost | stopped_reply(said))
    elif cost.get("usage"):
        spent = {key: cost[key] for key in ("provider", "model", "usage") if key in cost}
        chat.add_fact(ChatChanged, {SPENT: spent})
