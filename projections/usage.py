"""A model's steps, and the tokens that they took."""

from msgspec import Struct

from ..domain.events import CompactionMarked, Event, ModelReplied, ToolCalled
from ..domain.limits import MAX_NAME_LENGTH
from ..domain.slot import SETTLES
from ..domain.values import as_object, as_text
from .model import ReadModel

# No request is so large, and four such counts add up within the databases' integers.
_MOST_TOKENS = 500_000_000


class Usage(ReadModel):
    """`key` is the learner, chat, model or day. The four counts of tokens do not overlap."""

    key: str | None
    # Set where the key is a learner or a chat.
    tenant: str | None
    steps: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    # In US dollars, for the steps that have a price. Null if none has.
    cost: float | None
    unpriced_steps: int


class StepRow(Struct, gc=False):
    """A row of `tutorlog_steps`, but for its chat."""

    position: int
    made_at: int
    provider: str | None
    model: str | None
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int


def note_step(steps: list[StepRow], event: Event, now: int) -> None:
    """Call it with each event in order. `now` is the newest time that the log has named."""
    is_summary = type(event) is CompactionMarked
    data = as_object(event.data.get("details")) if is_summary else event.data
    if type(event) is ModelReplied or (is_summary and "usage" in data):
        usage = as_object(data.get("usage"))
        steps.append(
            StepRow(
                event.originator_version,
                now,
                as_text(data.get("provider"))[:MAX_NAME_LENGTH] or None,
                as_text(data.get("model"))[:MAX_NAME_LENGTH] or None,
                _tokens(usage.get("input")),
                _tokens(usage.get("output")),
                _tokens(usage.get("cacheRead")),
                _tokens(usage.get("cacheWrite")),
            )
        )
    elif type(event) is ToolCalled and steps and steps[-1].position == event.originator_version - 1:
        # A model can copy the id from its transcript, but it cannot answer without tokens.
        is_ours = as_text(data["call"].get("id")).startswith(SETTLES)
        if is_ours and not steps[-1].output_tokens:
            steps.pop()


def _tokens(count: object) -> int:
    if (type(count) is int or type(count) is float) and 0 < count <= _MOST_TOKENS:
        return int(count)
    return 0
