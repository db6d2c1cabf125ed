"""Models often have nothing to add to a verdict, in that turn or after a failure."""

from ...domain.messages import Message
from ..api.log import TutorLog

_RECENT = 20


def is_silent(reply: Message) -> bool:
    return not (reply.text.strip() or reply.calls)


def follows_a_verdict(log: TutorLog, chat: str) -> bool:
    recent = log.messages(chat, limit=_RECENT, newest_first=True)
    return next((m.kind for m in recent if m.kind != "failure"), None) == "conclusion"
