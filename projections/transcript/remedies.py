"""What to do about a transcript that was refused, or that will soon outgrow its budget."""

from msgspec import Struct, json

from ...domain import wording
from ...domain.messages import ASSISTANT, TOOL, USER, Message
from ...domain.parts import Part, Thinking, ToolCall, ToolResult
from ...domain.values import JsonObject, as_text
from ..attempts import Attempt
from .cuts import groups_from_the_end
from .plan import Limits, media_in
from .sizes import cut_in_the_middle, tokens_in
from .view import TranscriptView
from .words import as_words

NO_BUDGET: JsonObject = {"cause": "too_long"}
_SMALLEST_BUDGET = 300
# Shares of the budget: when to compact, how much to keep, and the least worth summarising.
_FULL, _KEPT, _WORTH_IT = 0.8, 0.25, 0.25
# Even behind a huge result, the model should read the words that it is answering.
_KEPT_FOR_AN_INPUT = 0.65


def remedy(
    view: TranscriptView, limits: Limits, cause: str, window: int | None
) -> JsonObject | None:
    """The fact that makes later transcripts do without the cause, if one is left to try.

    If the shortest history is too long, the prompt or the room for the reply is at fault. The fact
    is then `NO_BUDGET`, so that the chat is whole again once the host has mended that.
    """
    sent = view.shaped(limits)
    if cause == "signature":
        return {"cause": cause} if any(map(_has_signatures, sent)) else None
    if cause in ("media", "too_many_images"):
        answered_at = view.fold.chat.answered_at
        are_new = {m.position > answered_at for m in sent if any(media_in(m.parts))}
        if cause == "too_many_images" and False in are_new:
            return {"cause": "old_media"}
        return {"cause": "new_media" if True in are_new else "media"} if are_new else None
    tokens = sum([tokens_in(message.parts) for message in (*view.fold.system, *sent)])
    tokens = min(tokens, view.budget(limits) or tokens)
    # The window also holds the host's prompt, the tools and the reply.
    budget = min(budget_for(window), tokens * 3 // 4) if window else tokens * 3 // 5
    if budget >= _SMALLEST_BUDGET:
        return {"cause": cause, "maxTokens": budget}
    return NO_BUDGET if view.fold.chat.recovery.max_tokens else None


def budget_for(window: int) -> int:
    return window * 3 // 4


def _has_signatures(message: Message) -> bool:
    is_signed = any(type(part) is Thinking and part.signature for part in message.parts)
    return is_signed or ("reasoning_details" in message.own and not message.after_cut)


class DueCompaction(Struct, frozen=True):
    """Send `request` to a model as one message, and store the `summary` made of its answer."""

    request: str
    first_kept_message_id: str
    # The picks and the newest attempts, which no model is trusted to repeat.
    facts: str
    earlier_summary: str
    most_tokens: int

    def summary(self, written: str | None) -> str:
        """If the model failed, the earlier summary stands for what it would have written."""
        notes = cut_in_the_middle((written or "").strip() or self.earlier_summary, self.most_tokens)
        return f"{self.facts}{wording.SUMMARY_HEADING}{notes or wording.EARLIER_LEFT_OUT}"


def due_compaction(view: TranscriptView, limits: Limits) -> tuple[list[Message], str, int] | None:
    """Once the budget is nearly full: what to summarise, the first message to keep, the budget."""
    budget, chat = view.budget(limits), view.fold.chat
    # A compaction is for good, so one that no reply has followed is not made deeper.
    if chat.compacted_at > chat.answered_at:
        return None
    if not budget or limits.max_messages or not view.is_fuller_than(_FULL, limits):
        return None
    messages = view.shaped(limits)
    start, kept, first_kept = len(messages), 0, None
    has_input = False
    for group in groups_from_the_end(messages):
        start, kept = start - len(group), kept + sum([tokens_in(m.parts) for m in group])
        if first_kept and kept > budget * (_KEPT if has_input else _KEPT_FOR_AN_INPUT):
            break
        has_input |= group[0].role == USER
        if message_id := as_text(group[0].own.get("id")):
            first_kept = (start, message_id)
    older = messages[: first_kept[0]] if first_kept else []
    if first_kept and sum([tokens_in(message.parts) for message in older]) >= budget * _WORTH_IT:
        return older, first_kept[1], budget
    return None


def compaction_of(
    view: TranscriptView,
    older: list[Message],
    first_kept: str,
    budget: int,
    attempts: list[Attempt],
) -> DueCompaction:
    share, compaction = budget // 12, view.fold.compaction
    tried = wording.attempts((a.statement, a.outcome, a.verdict) for a in attempts)
    facts = [cut_in_the_middle(fact, share) for fact in (view.fold.picks, tried) if fact]
    earlier = compaction.summary.text.rpartition(wording.SUMMARY_HEADING)[2] if compaction else ""
    said = "\n\n".join([line for message in older for line in _lines(message)])
    request = wording.summary_request(cut_in_the_middle(said, budget * 3 // 5), words=share // 2)
    return DueCompaction(request, first_kept, "".join(f"{f}\n\n" for f in facts), earlier, share)


def _lines(message: Message) -> list[str]:
    speaker = {ASSISTANT: "Tutor", TOOL: "Tool"}.get(message.role, "Learner")
    return [f"{speaker}: {_spoken(part)}" for part in message.parts if type(part) is not Thinking]


def _spoken(part: Part) -> str:
    if type(part) is ToolCall:
        return f"{part.name}({json.encode(part.arguments).decode()})"
    if type(part) is ToolResult:
        words = " ".join(map(as_words, part.parts))
        return wording.as_error(words) if part.is_error else words
    return as_words(part)
