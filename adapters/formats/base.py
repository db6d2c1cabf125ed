"""What a format provides, and what most of them need to provide it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

from ...domain.arguments import unwrapped
from ...domain.errors import InvalidInput
from ...domain.messages import Message
from ...domain.values import JsonObject, as_list, as_object
from ...projections.transcript.view import NewWriter
from ..plain_json import plain

# Whether a result that has no error flag is errored, by its text.
ErrorTest: TypeAlias = Callable[[str], bool]


class Format(ABC):
    """`marks` and `hints` are how it is recognised: see `recognition.marks_in`."""

    name: str
    # Where it keeps calls, results and text. A format that lacks one of these cannot read it.
    marks: frozenset[str]
    # What else tells it from other formats.
    hints: frozenset[str] = frozenset()
    # Adjacent messages of the model's are one reply.
    joins_replies: bool = False
    writer: NewWriter

    @abstractmethod
    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        """One item of a history. Results may stand among any message's parts."""

    def read_system(self, system: Any) -> list[Message]:
        """The system prompt beside a history, or nothing if the format has none there."""
        return []


class ProviderFormat(Format):
    """That of a model's API, which also gives replies and takes tools."""

    # Stored with each reply, so that its signatures and own blocks go back only there.
    api: str

    @abstractmethod
    def read_reply(self, reply: JsonObject) -> Message:
        """What the client hands over. Its `stopReason` is `error` unless the reply is whole."""

    @abstractmethod
    def tools(self, described: list[tuple[str, str, JsonObject]]) -> list[JsonObject]:
        """A request's `tools`, from each one's name, description and JSON Schema."""


def listed(value: Any) -> list[Any]:
    """PowerShell and XML converters write a list of one block or call as the item alone."""
    return [value] if "type" in as_object(value) else as_list(value)


def arguments_from(written: Any) -> Any:
    """The object that a JSON text holds; any other text stays as the model wrote it."""
    parsed = unwrapped(written)
    if parsed is written or not isinstance(parsed, dict):
        return written
    try:
        # Nested as in its message, where the limits apply.
        return plain([[[parsed]]], "arguments")[0][0][0]
    except InvalidInput:
        return written


def usage_of(
    given: Any, output: Any, cache_read: Any, cache_write: Any, *, has_cached: bool = False
) -> dict[str, int]:
    """A record counts cached tokens apart. `has_cached` says that the input `given` has them."""
    named = {"input": given, "output": output, "cacheRead": cache_read, "cacheWrite": cache_write}
    counts = {name: count if isinstance(count, int) else 0 for name, count in named.items()}
    if has_cached:
        counts["input"] -= counts["cacheRead"] + counts["cacheWrite"]
    return {**counts, "totalTokens": sum(counts.values())}
