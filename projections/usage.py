"""A model's steps, and the tokens that they took."""

from msgspec import Struct

from ..domain.events import ChatChanged, CompactionMarked, Event, ModelReplied, ToolCalled
from ..domain.limits import MAX_NAME_LENGTH
from ..domain.slot import SETTLES
from ..domain.stopping import SPENT, STOPPED
from ..domain.values import as_object, as_text
from .model import ReadModel

# No request is so large, and four such counts add up within the databases' integers.
_MOST_TOKENS = 500_000_000
_COSTS_UNDER: dict[type[Event], str] = {CompactionMarked: "details", ChatChanged: SPENT}
TELLS_OF_STEPS = frozenset({ModelReplied, ToolCalled, *_COSTS_UNDER})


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
    """For each event that `TELLS_OF_STEPS`, in order. `now` is the log's newest time."""
    kind, data, position = type(event), event.data, event.originator_version
    if kind is ToolCalled:
        # A model can copy the id from its transcript, but it cannot answer without tokens.
        is_free = steps and not steps[-1].output_tokens and steps[-1].position == position - 1
        if is_free and as_text(data["call"].get("id")).startswith(SETTLES):
            steps.pop()
        return
    if kind is not ModelReplied:
        if "usage" not in (data := as_object(data.get(_COSTS_UNDER[kind]))):
            return
    # A stop leaves an empty reply that no model wrote.
    elif STOPPED in data and not (data.get("content") or "usage" in data):
        return
    provider, model = data.get("provider"), data.get("model")
    tokens = as_object(data.get("usage"))
    steps.append(
        StepRow(
            position,
            now,
            None if provider is None else as_text(provider)[:MAX_NAME_LENGTH] or None,
            None if model is None else as_text(model)[:MAX_NAME_LENGTH] or None,
            _count(tokens["input"]) if "input" in tokens else 0,
            _count(tokens["output"]) if "output" in tokens else 0,
            _count(tokens["cacheRead"]) if "cacheRead" in tokens else 0,
            _count(tokens["cacheWrite"]) if "cacheWrite" in tokens else 0,
        )
    )


def _count(given: object) -> int:
    if type(given) is int:
        return given if 0 < given <= _MOST_TOKENS else 0
    return int(given) if type(given) is float and 0 < given <= _MOST_TOKENS else 0
