"""A state kept under a key lists only its first open calls; the log has the rest.

Kept whole, the answers to a reply's results would grow with the square of its calls.
"""

from typing import TypeVar

from ...projections.summary import ChatState, state_of
from .repository import ChatRepository, require_present

T = TypeVar("T")

_CALLS_KEPT = 10


def abridged(answer: T) -> T:
    if isinstance(answer, ChatState) and len(answer.open_calls) > _CALLS_KEPT:
        return answer.model_copy(update={"open_calls": answer.open_calls[:_CALLS_KEPT]})
    return answer


def restored(answer: T, chats: ChatRepository) -> T:
    if isinstance(answer, ChatState) and len(answer.open_calls) == _CALLS_KEPT:
        chat = require_present(chats.replay(answer.id, up_to=answer.version).chat)
        return answer.model_copy(update={"open_calls": state_of(chat).open_calls})
    return answer
