"""What a format provides, and what most of them need to provide it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

from ...domain import wording
from ...domain.arguments import unwrapped
from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, USER, Message
from ...domain.parts import Part, Text, ToolCall, ToolResult, parts_of, text
from ...domain.values import JsonObject, as_list, as_object
from ...projections.pictures import MediaLimits
from ...projections.transcript.writing import NewWriter, copied
from ..plain_json import plain

# Whether a result that has no error flag is errored, by its text.
ErrorTest: TypeAlias = Callable[[str], bool]
# Tells the user of a change, made at an item of the history.
Note: TypeAlias = Callable[[JsonObject, str], None]

_YES = {"true": True, "1": True, "false": False, "0": False}
_NO = {word: not meaning for word, meaning in _YES.items()}
_FAILED = (
    *("error", "errored", "failed", "failure", "timeout", "timed_out"),
    *("cancelled", "canceled", "aborted", "rejected", "denied"),
)
_STATUS = dict.fromkeys(_FAILED, True) | {"success": False}
_FLAGS = {
    **dict.fromkeys(("is_error", "isError"), _YES),
    **dict.fromkeys(("success", "ok"), _NO),
    **dict.fromkeys(("status", "state"), _STATUS),
}
_FLAG_KEYS = frozenset({*_FLAGS, "error"})
_NO_ERROR: tuple[Any, ...] = (None, "", False, {}, [], "null", "false")


class Format(ABC):
    """A way to store a history: a list of items, perhaps inside a wrapper."""

    name: str
    # Where it keeps calls, results and text, as `recognition.marks_in` names such places. A
    # history that has another format's mark, and not this one's too, is refused.
    marks: frozenset[str]
    # What else tells it from other formats. `request.KEY` is a key of the wrapper.
    hints: frozenset[str] = frozenset()
    history_key = "messages"
    system_keys: tuple[str, ...] = ("system",)
    # A wrapper with one of these carries on from messages that the provider holds.
    continuing_keys: tuple[str, ...] = ()
    # Adjacent messages of the model's are one reply.
    joins_replies = False
    # A reply has one of these at least.
    reply_keys: tuple[str, ...] = ("role", "content")
    # The key under which an item may hold results as blocks.
    blocks_key = ""
    # The other keys of an item that is made to hold them.
    holder: JsonObject = {"role": USER}
    # Its client has bytes where JSON has base64.
    holds_bytes = False
    # No other block may come before them there.
    results_come_first = True

    @abstractmethod
    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        """Results may stand among any message's parts. Raises `InvalidInput`, naming the key."""

    def read_system(self, system: Any) -> list[Part]:
        return parts_of(system)

    def read_result(self, item: JsonObject) -> ToolResult:
        """Of an item that is one, whose text is no sign of an error. What follows it joins it."""
        read = self.read_message(item, lambda words: False)
        result, *beside = (part for message in read for part in message.parts)
        assert type(result) is ToolResult
        result.parts.extend(beside)
        return result

    def ends_at_a_pause(self, items: list[JsonObject]) -> bool:
        """Whether its framework has noted that the newest reply's open calls wait for a person."""
        return False

    def read_reply(self, reply: JsonObject) -> Message:
        """What a client hands over. Its `stopReason` is `error` unless the reply is whole."""
        raise InvalidInput(f"the {self.name!r} format has no replies")

    # The rest is for `repair`, which works on its own copy of the items.

    @abstractmethod
    def is_result(self, piece: JsonObject) -> bool:
        """Whether this item or block is what `read_message` makes one `ToolResult` of."""

    @abstractmethod
    def fail(self, call: ToolCall, item: JsonObject, words: str) -> JsonObject | None:
        """An errored result for a call of this item, or None after writing one into the item."""

    @property
    def media(self) -> MediaLimits:
        return MediaLimits()

    def text_block(self, words: str, keys: list[str]) -> Any:
        """For the list that these keys lead to from an item, or None if that takes no text."""
        return {"type": "text", "text": words}

    def is_sent(self, item: JsonObject) -> bool:
        """Whether its framework sends this reply to the model, so that its calls need results."""
        return True

    def holding(self, results: list[JsonObject]) -> list[JsonObject]:
        """The items that carry these results."""
        return [{**self.holder, self.blocks_key: results}] if self.blocks_key else results

    def mended(self, items: list[JsonObject], note: Note) -> list[JsonObject]:
        """With calls and results paired, whatever else the provider or framework would refuse."""
        return items


class WrittenFormat(Format):
    """One that transcripts are given in."""

    writer: NewWriter

    @property
    def media(self) -> MediaLimits:
        return self.writer(()).media


class ProviderFormat(WrittenFormat):
    """That of a model's API, which also gives replies and takes tools."""

    # Stored with each reply, so that its signatures and own blocks go back only there.
    api: str
    # If it keeps thinking and calls out of a reply's text: the word that every name for it has,
    # pi's and the frameworks' too. Any other API's text is filtered for them.
    trusted_as = ""

    @abstractmethod
    def tools(self, described: list[tuple[str, str, JsonObject]]) -> list[JsonObject]:
        """A request's `tools`, from each one's name, description and JSON Schema."""

    def for_client(self, transcript: JsonObject) -> JsonObject:
        """Keyword arguments with which the official client sends the transcript soonest."""
        # Callers mark these for prompt caching, and a copy is little beside the client's own walk.
        return copied(transcript)


def role_of(item: JsonObject) -> str:
    role = item.get("role")
    if type(role) is not str:
        raise InvalidInput("it has no role")
    return role


def reply_of(api: str, parts: list[Part], own: JsonObject) -> Message:
    """One that is whole, as far as is known."""
    stop_reason = "toolUse" if ToolCall in map(type, parts) else "stop"
    return Message(ASSISTANT, parts, {**own, "api": api, "stopReason": stop_reason})


def words_of_result(
    result: ToolResult, block_of: Callable[[Part], JsonObject], attached: list[JsonObject]
) -> str:
    """For a result that holds only text. Its other blocks go to `attached`, to follow it."""
    if len(result.parts) == 1 and type(result.parts[0]) is Text:
        return result.parts[0].text
    blocks = list(map(block_of, result.parts))
    words = "\n".join([block["text"] for block in blocks if "text" in block])
    if files := [block for block in blocks if "text" not in block]:
        attached += [block_of(text(wording.attachments_of(result.call_id))), *files]
        return words or wording.ATTACHED_BELOW
    return words


def error_flag(source: JsonObject) -> bool | None:
    """What a result says of itself, in any format's or app's words. None if it does not say."""
    if _FLAG_KEYS.isdisjoint(source):
        return None
    said = {_FLAGS[key].get(str(source[key]).lower()) for key in _FLAGS.keys() & source.keys()}
    if True in said or source.get("error") not in _NO_ERROR:
        return True
    return False if False in said else None


def is_failed_mcp_result(output: Any) -> bool:
    """MCP reports a failure inside the result, which some frameworks store whole as a success."""
    return as_object(output).get("isError") is True


def reports_failure(output: Any) -> bool:
    """For a format that has no flag but a tool's own `error`."""
    return bool(as_object(output).get("error")) or is_failed_mcp_result(output)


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
