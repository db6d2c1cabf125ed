"""A model's steps, and the tokens that they took."""

from msgspec import Struct

from ..domain.events import ChatChanged, CompactionMarked, Event, ModelReplied, ToolCalled
from ..domain.limits import MAX_NAME_LENGTH
from ..domain.slot import SETTLES
from ..domain.stopping import SPENT, STOPPED
from ..domain.values import JsonObject, as_object, as_text
from .model import ReadModel

# No request is so large, and four such counts add up within the databases' integers.
_MOST_TOKENS = 500_000_000
_COSTS_UNDER: dict[type[Event], str] = {CompactionMarked: "details", ChatChanged: SPENT}
TELLS_OF_STEPS = frozenset({ModelReplied, ToolCalled, *_COSTS_UNDER})
_COLUMNS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cacheRead": "cache_read_tokens",
    "cacheWrite": "cache_write_tokens",
}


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
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


def note_step(steps: list[StepRow], event: Event, now: int) -> None:
    """Call it with each event in order. `now` is the newest time that the log has named."""
    if (data := _step_in(event)) is not None:
        provider, model = data.get("provider"), data.get("model")
        step = StepRow(
            event.originator_version,
            now,
            None if provider is None else _name(provider),
            None if model is None else _name(model),
        )
        for kind, count in as_object(data.get("usage")).items():
            is_count = (type(count) is int or type(count) is float) and 0 < count <= _MOST_TOKENS
            if is_count and kind in _COLUMNS:
                setattr(step, _COLUMNS[kind], int(count))
        steps.append(step)
    elif type(event) is ToolCalled and steps and steps[-1].position == event.originator_version - 1:
        # A model can copy the id from its transcript, but it cannot answer without tokens.
        is_free = not steps[-1].output_tokens
        if is_free and as_text(event.data["call"].get("id")).startswith(SETTLES):
            steps.pop()


def _step_in(event: Event) -> JsonObject | None:
    data = event.data
    if type(event) is ModelReplied:
        # A stop leaves an empty reply that no model wrote.
        return None if STOPPED in data and not (data.get("content") or "usage" in data) else data
    key = _COSTS_UNDER.get(type(event))
    return cost if key and "usage" in (cost := as_object(data.get(key))) else None


def _name(given: object) -> str | None:
    return as_text(given)[:MAX_NAME_LENGTH] or None
