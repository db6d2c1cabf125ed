"""Taking words back from the transcript and from what a learner sees. The log keeps them."""

from .chat import Chat
from .errors import Refused
from .messages import RETRACTION, marker


def retract_step(chat: Chat, turn_id: str | None) -> None:
    """The newest reply and its results."""
    chat.admit(turn_id)
    first = chat.reply.message_index
    if first is None or (chat.input_kind != "answer" and first < chat.input_index):
        raise Refused(f"chat {chat.id!r} has no reply since its newest input to take back")
    _retract(chat, first)


def retract_since_input(chat: Chat) -> None:
    if not chat.input_kind:
        raise Refused(f"chat {chat.id!r} has no input to answer again")
    if chat.input_index < chat.message_count - 1:
        _retract(chat, chat.input_index + 1)
    elif chat.input_kind == "answer":
        raise Refused("taking that back would cross an answer")


def retract_input(chat: Chat) -> None:
    if chat.input_kind != "text":
        newest = "an answer" if chat.input_kind == "answer" else "no text"
        raise Refused(f"only a text can be edited, and the newest input is {newest}")
    _retract(chat, chat.input_index)


def _retract(chat: Chat, first: int) -> None:
    if first <= chat.fixed_index:
        raise Refused(f"taking that back would cross {chat.fixed_by}")
    # A count, unlike a position, means the same after an export and an import.
    details = {"messages": chat.message_count - first}
    chat.add_message(marker(RETRACTION, "", details, display=False))
