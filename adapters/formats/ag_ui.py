"""The messages of the AG-UI protocol."""

from typing import Any

from ...domain.arguments import unwrapped
from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, TOOL, USER, Message
from ...domain.parts import (
    Media,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    media,
    part_of,
    text,
    thinking,
    tool_call,
    tool_result,
    words_in,
)
from ...domain.values import JsonObject, as_object, as_text, spelled_out, without
from ...projections.transcript.repair import as_arguments
from ...projections.transcript.words import as_words
from ...projections.transcript.writing import Writer
from .base import ErrorTest, Note, WrittenFormat, arguments_from, listed, reply_of, role_of
from .openai import function_call

# The agent behind the protocol, which alone can read its `encryptedValue`.
API = "ag-ui"

_SEALED = "encryptedValue"
_MEDIA_KINDS = ("image", "audio", "video")


class AgUiWriter(Writer):
    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        for message in messages:
            if message.role == ASSISTANT:
                items = _reply(message)
            elif message.role == TOOL:
                items = [_result(part) for part in message.parts if type(part) is ToolResult]
            else:
                items = [{"role": USER, "content": _content(message.parts)}]
            for item in items:
                written.append({"id": f"m{len(written)}", **item})

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        written[:0] = [
            {"id": f"s{index}", "role": message.role, "content": message.text}
            for index, message in enumerate(system)
        ]
        return {"messages": written}


class AgUi(WrittenFormat):
    name = "ag-ui"
    marks = frozenset(
        {"toolCalls", "role=reasoning", "role=activity"}
        | {"content.source.value", "content.type=binary"}
    )
    hints = frozenset({"toolCallId", "role=tool", _SEALED, "request.threadId", "request.runId"})
    # The client starts a message for each call that names no parent, and one for reasoning.
    joins_replies = True
    writer = AgUiWriter

    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        role, content = role_of(item), item.get("content")
        own = without(item, "content", "toolCalls", "toolCallId")
        if role == "activity":
            aside = {"customType": role, "details": content, "excludeFromContext": True}
            return [Message("custom", [], own | aside)]
        parts = _read_content(content)
        if role == "reasoning":
            thought = thinking(words_in(parts), as_text(own.pop(_SEALED, "")))
            return [reply_of(API, [thought], own)]
        if role == ASSISTANT:
            return [reply_of(API, [*parts, *_read_calls(item.get("toolCalls"))], own)]
        if item.get("toolCalls"):
            raise InvalidInput(f"`toolCalls` in a message of the role {role!r} would go unread")
        if role != "tool":
            return [Message(role, parts, own)]
        error = own.pop("error", None)
        if error and error is not True and spelled_out(error) not in words_in(parts):
            parts.append(text(spelled_out(error)))
        call_id = as_text(item.get("toolCallId"))
        return [Message(TOOL, [tool_result(call_id, "", parts, is_error=bool(error), own=own)])]

    def is_result(self, piece: JsonObject) -> bool:
        return piece.get("role") == "tool"

    def fail(self, call: ToolCall, item: JsonObject, words: str) -> JsonObject:
        # A stream that was cut leaves half of the arguments, and agents parse them.
        for given in listed(item["toolCalls"]) if type(call.arguments) is str else ():
            function = as_object(given.get("function"))
            if given.get("id") == call.id and function.get("arguments") == call.arguments:
                function["arguments"] = spelled_out(as_arguments(call.arguments))
        result = {"role": "tool", "toolCallId": call.id, "content": words, "error": words}
        return {"id": f"{as_text(item.get('id'))}-{call.id}", **result}

    def mended(self, items: list[JsonObject], note: Note) -> list[JsonObject]:
        """Text that follows a reply's calls goes behind their results, where the client puts it."""
        ordered: list[JsonObject] = []
        # The first message of text since the newest calls, and what has come after it.
        held: list[JsonObject] = []
        awaits_results = False
        for item in items:
            role, has_calls = item["role"], bool(item.get("toolCalls"))
            if role == "tool":
                awaits_results = False
                if held:
                    note(item, "moved a result up to its call")
            elif awaits_results and not has_calls and role != USER and (held or role == ASSISTANT):
                held.append(item)
                continue
            else:
                ordered += held
                held = []
                awaits_results = has_calls or (awaits_results and role != USER)
            ordered.append(item)
        return ordered + held


def _read_calls(given: Any) -> list[ToolCall]:
    found = listed(unwrapped(given))
    if given and not (found and all("function" in as_object(call) for call in found)):
        raise InvalidInput("its `toolCalls` is not a list of calls")
    calls: list[ToolCall] = []
    for call in found:
        function, own = as_object(call["function"]), without(call, "id", "type", "function")
        name, arguments = as_text(function.get("name")), arguments_from(function.get("arguments"))
        calls.append(tool_call(as_text(call.get("id")), name, arguments, own))
    return calls


def _read_content(content: Any) -> list[Part]:
    if type(content) is list or as_object(content).get("type") == "text":
        return [_read_part(block) for block in listed(content)]
    return [text(words)] if (words := spelled_out(content)) else []


def _read_part(given: Any) -> Part:
    block = as_object(given)
    kind, source = block.get("type"), as_object(block.get("source"))
    if kind == "binary":
        # Before version 1.
        data, url = as_text(block.get("data")), as_text(block.get("url"))
        if data or url:
            name = as_text(block.get("filename"))
            return media(as_text(block.get("mimeType")), data=data, url=url, name=name)
    if "value" not in source:
        return part_of(given)
    value = as_text(source["value"])
    media_type = as_text(source.get("mimeType")) or (f"{kind}/*" if kind in _MEDIA_KINDS else "")
    name, own = as_text(as_object(block.get("metadata")).get("filename")), without(block, "source")
    if source.get("type") == "file":
        return media(media_type, name=name, own=own | {"agUiSource": source})
    if source.get("type") == "data":
        return media(media_type, data=value, name=name, own=own)
    return media(media_type, url=value, name=name, own=own)


def _reply(message: Message) -> list[JsonObject]:
    is_own = message.api == API
    items: list[JsonObject] = []
    reply: JsonObject = {"role": ASSISTANT, **(_sealed(message.own) if is_own else {})}
    words: list[str] = []
    for part in message.parts:
        if type(part) is ToolCall:
            call = function_call(part)
            reply.setdefault("toolCalls", []).append(call | _sealed(part.block) if is_own else call)
        elif type(part) is not Thinking:
            words.append(as_words(part))
        elif is_own:
            sealed = {_SEALED: part.signature} if part.signature else {}
            items.append({"role": "reasoning", "content": part.text, **sealed})
    return [*items, reply | {"content": "\n\n".join(words)} if words else reply]


def _sealed(source: JsonObject) -> JsonObject:
    return {_SEALED: source[_SEALED]} if as_text(source.get(_SEALED)) else {}


def _result(result: ToolResult) -> JsonObject:
    item = {"role": "tool", "toolCallId": result.call_id, "content": _content(result.parts)}
    if result.is_error:
        # Many agents show the model only the content, so it is said in both.
        return item | {"error": words_in(result.parts) or as_words(result.parts[0])}
    return item


def _content(parts: list[Part]) -> str | list[JsonObject]:
    if len(parts) == 1 and type(parts[0]) is Text:
        return parts[0].text
    return [_block(part) for part in parts] or ""


def _block(part: Part) -> JsonObject:
    source = as_object(part.block.get("agUiSource"))
    if type(part) is not Media or not (part.link or source):
        return {"type": "text", "text": as_words(part)}
    if part.data:
        media_type = part.media_type or "application/octet-stream"
        source = {"type": "data", "value": part.data, "mimeType": media_type}
    elif part.url:
        is_known = part.media_type and not part.media_type.endswith("*")
        source = {"type": "url", "value": part.url}
        source |= {"mimeType": part.media_type} if is_known else {}
    kind = "image" if part.is_image else part.media_type.partition("/")[0]
    block = {"type": kind if kind in _MEDIA_KINDS else "document", "source": source}
    return block | {"metadata": {"filename": part.name}} if part.name else block
