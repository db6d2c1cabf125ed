"""What a document in no format that is read seems to be."""

from collections.abc import Iterable
from itertools import islice

from ...domain.values import JsonObject

# Keys that one of its objects has.
_KINDS = {
    ("mapping", "current_node"): "a ChatGPT export",
    ("mapping", "title"): "a ChatGPT export",
    ("author", "recipient"): "a ChatGPT export",
    ("chat_messages",): "a Claude export",
    ("sender", "uuid"): "a Claude export",
    ("conversations",): "a ShareGPT data set",
    ("from", "value"): "a ShareGPT data set",
    ("parentUuid",): "a Claude Code log",
    ("leafUuid",): "a Claude Code log",
    ("sessionId", "type"): "a Claude Code log",
    ("payload", "type", "timestamp"): "a Codex log",
    ("instruction", "output"): "an Alpaca data set",
    ("chunkedPrompt",): "a Google AI Studio prompt",
    ("custom_id",): "a line of a provider's batch",
    ("resourceSpans",): "an OpenTelemetry trace",
    ("choices",): "one reply of a model's",
    ("candidates",): "one reply of a model's",
    ("parentId", "type"): "a pi entry, but the first line is no session header",
}


def some_of(names: Iterable[object]) -> str:
    """Enough of a stranger's keys or tables to know it by."""
    return ", ".join(repr(str(name)[:40]) for name in islice(names, 6))


def seeming(source: JsonObject) -> str | None:
    found = (kind for keys, kind in _KINDS.items() if source.keys() >= set(keys))
    return next((f"it looks like {kind}" for kind in found), None)
