"""Whether a model's text may begin as thinking, with no mark to say so.

Some chat templates end the prompt in `<think>`. A name is no evidence of that, so a model's text
is doubted until one of its whole replies has shown where its thinking ends, or that it has none.
"""

from collections.abc import Callable, Iterable

from ...domain.messages import Message
from ...domain.parts import REASONING_FIELDS, Text, Thinking, text, thinking
from ...projections.hidden_text import WITHHELD, TextFilter, filtered
from .registry import needs_filter

# Set on a stored reply whose text began as thinking, once that has been taken out of it.
_THOUGHT_FIRST = "thoughtFirst"
# Some models think for some replies only, so trust comes back slowly.
_JUST_THOUGHT_FIRST = 20
_UNKNOWN = 1
_MOST_MODELS = 1000


class Habits:
    """A host's `thinks_first` overrules the evidence."""

    def __init__(self, recent_replies: Callable[[str], Iterable[Message]]) -> None:
        # A chat's, oldest first. They are read only for a model that is new to this process.
        self._recent_replies = recent_replies
        # By model: how many more whole replies must open with no thinking.
        self._doubts: dict[str, int] = {}

    def doubt(self, chat_id: str, model: str, *, thinks_first: bool | None = None) -> int:
        if thinks_first is not None:
            return _JUST_THOUGHT_FIRST * thinks_first
        if model not in self._doubts:
            for reply in self._recent_replies(chat_id):
                if reply.model == model and needs_filter(reply.api):
                    self._learn(reply, filtered(reply.text))
        return self._doubts.get(model, _UNKNOWN)

    def judged(self, chat_id: str, reply: Message, *, thinks_first: bool | None = None) -> Message:
        """Text that may be thinking is withheld. A reply with nothing to use is still owed."""
        words, has_calls = reply.text, bool(reply.calls)
        has_call_in_text = False
        if needs_filter(reply.api):
            seen = filtered(words)
            if seen.shown.strip() and not seen.ended_thinking and not _thinks_apart(reply):
                # Some models go from thinking to a call without closing it.
                enough = _UNKNOWN if not _is_whole(reply) else _JUST_THOUGHT_FIRST * has_calls
                if enough and self.doubt(chat_id, reply.model, thinks_first=thinks_first) >= enough:
                    reply = reply.with_own(**{WITHHELD: True})
            self._learn(reply, seen)
            words, has_call_in_text = "" if WITHHELD in reply.own else seen.shown, seen.has_call
        ran_out = reply.stop_reason == "length" and not words.strip()
        if not has_calls and reply.stop_reason != "aborted" and (has_call_in_text or ran_out):
            return reply.with_own(stopReason="error")
        return reply

    def _learn(self, reply: Message, seen: TextFilter) -> None:
        if len(self._doubts) >= _MOST_MODELS:
            self._doubts = {}
        if seen.began_in_thinking or _THOUGHT_FIRST in reply.own:
            self._doubts[reply.model] = _JUST_THOUGHT_FIRST
        elif _is_whole(reply) and WITHHELD not in reply.own:
            self._doubts[reply.model] = max(self._doubts.get(reply.model, _UNKNOWN) - 1, 0)


def with_thinking_apart(reply: Message) -> Message:
    """With what marks set off in its text as a part of its own, which is not sent back."""
    seen = filtered(reply.text) if needs_filter(reply.api) else None
    if not (seen and (seen.hidden or seen.ended_thinking)):
        return reply
    thoughts = [part for part in reply.parts if type(part) is Thinking]
    rest = [part for part in reply.parts if type(part) not in (Thinking, Text)]
    own = reply.own | ({_THOUGHT_FIRST: True} if seen.began_in_thinking else {})
    return Message(reply.role, [*thoughts, thinking(seen.hidden), text(seen.shown), *rest], own)


def _is_whole(reply: Message) -> bool:
    return reply.stop_reason in ("stop", "toolUse")


def _thinks_apart(reply: Message) -> bool:
    return any(map(reply.own.get, REASONING_FIELDS)) or Thinking in map(type, reply.parts)
