"""Setting a problem aside, and the pair of messages that later tells the model."""

from . import gate
from .chat import Chat
from .errors import Refused
from .messages import ASSISTANT, DISMISSAL, Message, marker
from .parts import tool_call
from .slot import SETTLES


def require_active(chat: Chat, call_id: str, position: int | None) -> None:
    active = chat.slot.active
    if active is None:
        raise Refused(f"no problem is active in chat {chat.id!r}")
    if active.call_id != call_id:
        raise Refused(f"{call_id!r} is not the active problem; {active.call_id!r} is")
    if position not in (None, active.position):
        raise Refused(f"position {position} is stale: the active problem is at {active.position}")


def dismiss(chat: Chat, call_id: str, position: int | None) -> None:
    """Needs no lease: the learner can walk away while the model is still talking."""
    require_active(chat, call_id, position)
    chat.add_message(marker(DISMISSAL, "", {"problemCallId": call_id}, display=False))


def settle_dismissal(chat: Chat) -> None:
    """Conclude a dismissed problem in the model's name. The ack clears it, so this happens once."""
    dismissed = chat.slot.pending_dismissal
    if dismissed is None:
        return
    kind = chat.roles.kind(chat.slot.kind)
    call = tool_call(f"{SETTLES}{dismissed}", kind.closes, kind.dismissal)
    own = {"stopReason": "toolUse", "provider": "tutorlog"}
    chat.add_message(Message(ASSISTANT, [call], own).as_json())
    chat.add_message(gate.ack(call.id, call.name, opens=False).block)
