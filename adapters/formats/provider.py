"""What the readers of providers' messages share."""

from typing import Any

from pydantic_core import to_json

from ...domain.arguments import unwrapped
from ...domain.errors import InvalidInput
from ...domain.messages import is_call
from ...domain.values import JsonObject, as_list, as_object, as_text, text_of
from ...projections.hidden_text import CLOSES_THINKING, filtered, may_think_first
from ...projections.transcript.thinking import REASONING_FIELDS, THINKING_TYPES
from ..plain_json import plain


def without(source: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in source.items() if key not in keys}


def listed(value: Any) -> list[Any]:
    """PowerShell and XML converters write a list of one block or call as the item alone."""
    return [value] if "type" in as_object(value) else as_list(value)


def spelled_out(content: Any) -> str:
    """Text as it is. Logs also hold bare JSON where a provider takes only text."""
    if content is None:
        return ""
    return content if isinstance(content, str) else to_json(content).decode()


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


def name_results(messages: list[JsonObject]) -> list[JsonObject]:
    """Providers leave a result's tool name out: take it from the next call with that id."""
    names: dict[str, list[str]] = {}
    for message in messages:
        if message["role"] == "assistant":
            names = {}
            for call in filter(is_call, message["content"]):
                names.setdefault(call.get("id"), []).append(call.get("name"))
        elif message["role"] == "toolResult" and (waiting := names.get(message["toolCallId"])):
            name = waiting.pop(0)
            message["toolName"] = message["toolName"] or name
    return messages


def failed_if_unusable(reply: JsonObject) -> JsonObject:
    """A reply that ran out before its first word, or wrote its call as text, is still owed."""
    if reply["stopReason"] in ("length", "error", "aborted") and _broke_off_thinking(reply):
        reply = {**reply, "content": [_as_thinking(block) for block in reply["content"]]}
    if reply["stopReason"] in ("stop", "length") and not any(map(is_call, reply["content"])):
        text = filtered(text_of(reply["content"]))
        if text.has_call or (reply["stopReason"] == "length" and not text.shown.strip()):
            return {**reply, "stopReason": "error"}
    return reply


def _broke_off_thinking(reply: JsonObject) -> bool:
    """Its model may start in thinking, and nothing shows that the thinking ended."""
    return may_think_first(as_text(reply.get("model"))) and not (
        any(map(reply.get, REASONING_FIELDS))
        or any(as_object(block).get("type") in THINKING_TYPES for block in reply["content"])
        or CLOSES_THINKING.search(text_of(reply["content"]))
    )


def _as_thinking(block: Any) -> Any:
    is_text = as_object(block).get("type") == "text"
    return {"type": "thinking", "thinking": block.get("text")} if is_text else block


def usage_of(fresh: Any, output: Any, cache_read: Any, cache_write: Any) -> dict[str, int]:
    given = {"input": fresh, "output": output, "cacheRead": cache_read, "cacheWrite": cache_write}
    counts = {name: count if isinstance(count, int) else 0 for name, count in given.items()}
    return {**counts, "totalTokens": sum(counts.values())}
