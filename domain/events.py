"""The facts on the log. Each says what happened, never what follows from it.

An event's class name is its stored topic and its `type` in the feed, so names never change.
"""

from msgspec import Struct

from .values import JsonObject


class Event(Struct, frozen=True, gc=False):
    """A fact about the chat `originator_id`, at the position `originator_version` (from 1)."""

    originator_id: str
    originator_version: int
    data: JsonObject


class ChatStarted(Event, frozen=True):
    """`data`: its settings and `timestamp`; `source`, `tenant` and `metadata` if it has them."""


class ChatChanged(Event, frozen=True):
    """`data`: `timestamp`, and the settings that changed."""


class RecordImported(Event, frozen=True):
    """Closes an import. `data`: `record`, which is all but its messages, `digest`, `timestamp`."""


class ChatErased(Event, frozen=True):
    """All that is left of an erased chat. `data`: `timestamp`, and `tenant` if it had one."""


class ToolCalled(Event, frozen=True):
    """`data`: `call`, a `toolCall` block of the reply before it, and its `index` there."""


class MessageEvent(Event, frozen=True):
    """`data` is a message in the chat record format, with every key that it came with."""


class LearnerInput(MessageEvent, frozen=True):
    """The learner spoke, so the model owes a reply."""


class LearnerWrote(LearnerInput, frozen=True):
    """A `user` message."""


class ThinkingMarked(LearnerInput, frozen=True):
    """The learner's work on a problem."""


class NextMarked(LearnerInput, frozen=True):
    """The learner's go-ahead for another problem."""


class ModelReplied(MessageEvent, frozen=True):
    """An `assistant` message. Its calls are taken out and follow as `ToolCalled` events."""


class ToolAnswered(MessageEvent, frozen=True):
    """A `toolResult` message. Which call it answers, if any, is for replay to say."""


class ToolAcked(ToolAnswered, frozen=True):
    """A result without the error flag."""


class ToolErrored(ToolAnswered, frozen=True):
    """A result with the error flag."""


class DismissalMarked(MessageEvent, frozen=True):
    """The learner set a problem aside."""


class PicksMarked(MessageEvent, frozen=True):
    """The material to practise."""


class CompactionMarked(MessageEvent, frozen=True):
    """A summary that stands, for the model, in place of earlier messages."""


class ApprovalMarked(MessageEvent, frozen=True):
    """A call of the newest reply waits for a person."""


class RetractionMarked(MessageEvent, frozen=True):
    """The messages just before it are taken back."""


class RecoveryMarked(MessageEvent, frozen=True):
    """A provider refused the transcript, so later ones do without the cause."""


class MessageNoted(MessageEvent, frozen=True):
    """Any other message: a system prompt, another marker, an unknown role."""


EVENT_TYPES: dict[str, type[Event]] = {
    event_type.__name__: event_type
    for event_type in (
        ChatStarted,
        ChatChanged,
        RecordImported,
        ChatErased,
        LearnerWrote,
        ThinkingMarked,
        NextMarked,
        ModelReplied,
        ToolCalled,
        ToolAcked,
        ToolErrored,
        DismissalMarked,
        PicksMarked,
        CompactionMarked,
        ApprovalMarked,
        RetractionMarked,
        RecoveryMarked,
        MessageNoted,
    )
}

# For loops over whole logs: `isinstance` is slow on classes with a metaclass.
MESSAGE_TYPES = frozenset(t for t in EVENT_TYPES.values() if issubclass(t, MessageEvent))
INPUT_TYPES = frozenset(t for t in MESSAGE_TYPES if issubclass(t, LearnerInput))
