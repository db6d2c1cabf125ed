"""Amazon Bedrock's Converse. The log holds bytes as base64, and a transcript as boto3 wants."""

import re
from base64 import b64decode, b64encode
from collections import defaultdict
from typing import Any

from ...domain import wording
from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, SYSTEM, TOOL, USER, Message
from ...domain.parts import (
    PDF,
    Media,
    Opaque,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    media,
    text,
    thinking,
    tool_call,
    tool_result,
)
from ...domain.values import JsonObject, as_list, as_object, as_text, spelled_out, without
from ...projections.pictures import MediaLimits
from ...projections.transcript.fold import opened
from ...projections.transcript.repair import as_arguments
from ...projections.transcript.words import as_words
from ...projections.transcript.writing import Writer
from .base import ErrorTest, Note, ProviderFormat, arguments_from, reply_of, role_of, usage_of
from .binary import standard_base64
from .finish_reasons import cut_by
from .turns import mended_turns

# pi's name for it, streamed or not.
API = "bedrock-converse-stream"

_WHOLE = ("end_turn", "tool_use", "stop_sequence")
_COUNTS = ("input", "output", "cacheReadInput", "cacheWriteInput")
# Where a block of Bedrock's own is kept, in a block of the log.
_BLOCK = "bedrockBlock"
_OFFICE = "application/vnd.openxmlformats-officedocument"
_DOCUMENT_TYPES = {
    "pdf": PDF,
    "csv": "text/csv",
    "html": "text/html",
    "txt": "text/plain",
    "md": "text/markdown",
    "doc": "application/msword",
    "xls": "application/vnd.ms-excel",
    "docx": f"{_OFFICE}.wordprocessingml.document",
    "xlsx": f"{_OFFICE}.spreadsheetml.sheet",
}
_DOCUMENT_FORMATS = {media_type: name for name, media_type in _DOCUMENT_TYPES.items()}
_FILES = ("image", "document", "video", "audio")
_IN_RESULTS = ("text", "json", "image", "document", "video", "searchResult")
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9()\[\]-]+")


class BedrockWriter(Writer):
    # 3.75 MB before base64.
    media = MediaLimits(8000, 5_000_000, 20, 17_000_000)

    # Counted, because no two in a request may have one name.
    _documents = 0

    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        for message in messages if written else opened(messages):
            role = ASSISTANT if message.role == ASSISTANT else USER
            if not written or written[-1]["role"] != role:
                written.append({"role": role, "content": []})
            blocks: list[JsonObject] = written[-1]["content"]
            known = len(blocks)
            if role == ASSISTANT:
                _add_reply(blocks, message)
            elif message.role == TOOL:
                attached: list[JsonObject] = []
                blocks += [
                    self._result(p, attached) for p in message.parts if type(p) is ToolResult
                ]
                blocks += attached
            else:
                said = [self._input(part) for part in message.parts]
                if any("document" in b for b in said) and not any("text" in b for b in said):
                    said.append({"text": wording.FILLER})
                blocks += said
            blocks[known:] = map(_with_bytes, blocks[known:])

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        prompt = {"system": [{"text": message.text} for message in system]} if system else {}
        return {**prompt, "messages": written}

    def _result(self, result: ToolResult, attached: list[JsonObject]) -> JsonObject:
        blocks = [
            {"json": part.block["json"]} if "json" in part.block else self._input(part)
            for part in result.parts
        ]
        # Claude takes only text in an errored result.
        allowed = ("text", "json") if result.is_error else _IN_RESULTS
        content = [block for block in blocks if next(iter(block)) in allowed]
        if len(content) < len(blocks):
            attached.append({"text": wording.attachments_of(result.call_id)})
            attached += [block for block in blocks if next(iter(block)) not in allowed]
            content = content or [{"text": wording.ATTACHED_BELOW}]
        # Not every model takes a status, so a clean result goes without.
        status = {"status": "error"} if result.is_error else {}
        return {"toolResult": {"toolUseId": result.call_id, "content": content, **status}}

    def _input(self, part: Part) -> JsonObject:
        if type(part) is Text:
            return {"text": part.text}
        block = as_object(part.block.get(_BLOCK))
        if type(part) is Media:
            block = _file(part, block)
        if "document" in block:
            self._documents += 1
            document = as_object(block["document"])
            name = _NOT_IN_NAMES.sub(" ", as_text(document.get("name"))[:100]).strip()
            return {"document": {**document, "name": f"{name or 'File'} ({self._documents})"}}
        return block or {"text": as_words(part)}


class Bedrock(ProviderFormat):
    name = "bedrock"
    api = API
    trusted_as = "bedrock"
    marks = frozenset(
        {"content.toolUse", "content.toolResult", "content.reasoningContent", "content.image"}
    )
    hints = frozenset(
        {"content.untyped", "content.cachePoint", "content.guardContent"}
        | {"content.citationsContent", "request.modelId", "request.toolConfig"}
    )
    joins_replies = True
    holds_bytes = True
    reply_keys = ("output", "content", "stream")
    blocks_key = "content"
    writer = BedrockWriter

    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        if role_of(item) == ASSISTANT:
            return [_read_assistant(item)]
        if (role := item["role"]) not in (USER, SYSTEM):
            raise InvalidInput(f"its `role`, {role[:40]!r}, is neither 'user' nor 'assistant'")
        parts = _read_content(item.get("content"))
        if ToolCall in map(type, parts):
            raise InvalidInput("it has a `toolUse`, but its role is not 'assistant'")
        return [Message(role, parts, without(item, "content"))]

    def read_system(self, system: Any) -> list[Part]:
        return _read_content(system)

    def read_reply(self, reply: JsonObject) -> Message:
        """What `converse` returns, its message alone, or `{"stream": events}`."""
        if "stream" in reply:
            reply = _gathered(as_list(reply["stream"]))
        elif "output" not in reply:
            return _read_assistant(reply)
        if "message" not in as_object(reply["output"]):
            raise InvalidInput("`output` has no `message`")
        message = _read_assistant(as_object(reply["output"]["message"]))
        if (reason := as_text(reply.get("stopReason"))) not in _WHOLE:
            message = message.with_own(stopReason=cut_by(reason))
        usage = as_object(reply.get("usage"))
        counts = [usage.get(f"{count}Tokens") for count in _COUNTS]
        return message.with_own(usage=usage_of(*counts)) if usage else message

    def text_block(self, words: str, keys: list[str]) -> Any:
        return {"text": words}

    def is_result(self, piece: JsonObject) -> bool:
        return piece.get("toolResult") is not None

    def fail(self, call: ToolCall, item: JsonObject, words: str) -> JsonObject:
        result = {"toolUseId": call.id, "content": [{"text": words}], "status": "error"}
        return {"toolResult": result}

    def mended(self, items: list[JsonObject], note: Note) -> list[JsonObject]:
        for item in items:
            for block in map(as_object, as_list(item.get("content"))):
                result, use = as_object(block.get("toolResult")), as_object(block.get("toolUse"))
                is_empty = all(map(_is_blank, as_list(result.get("content"))))
                if result.get("status") == "error" and is_empty:
                    result["content"] = [{"text": wording.FAILED_SILENTLY}]
                    note(item, "gave an empty errored result a text")
                if use and type(use.get("input")) is not dict:
                    use["input"] = as_arguments(use.get("input"))
                    note(item, "made a call's input an object")
        return mended_turns(self, items, note, _is_blank)

    def tools(self, described: list[tuple[str, str, JsonObject]]) -> list[JsonObject]:
        return [
            {"toolSpec": {"name": name, "description": purpose, "inputSchema": {"json": schema}}}
            for name, purpose, schema in described
        ]


def _is_blank(given: Any) -> bool:
    block = as_object(given)
    return block.keys() == {"text"} and not spelled_out(block["text"]).strip()


def _gathered(events: list[Any]) -> JsonObject:
    """The events of `converse_stream`, as the reply that `converse` would have given."""
    reply: JsonObject = {}
    pieces: defaultdict[str, list[JsonObject]] = defaultdict(list)
    has_failed = False
    for kind, body in ((k, as_object(v)) for event in events for k, v in as_object(event).items()):
        if piece := as_object(body.get("start") or body.get("delta")):
            pieces[as_text(body.get("contentBlockIndex"))].append(piece)
        elif kind in ("messageStop", "metadata"):
            reply |= body
        has_failed |= kind.endswith("Exception")
    message = {"role": ASSISTANT, "content": [_whole_block(each) for each in pieces.values()]}
    return {**reply, "output": {"message": message}, **({"stopReason": ""} if has_failed else {})}


def _whole_block(pieces: list[JsonObject]) -> JsonObject:
    kind = next(iter(pieces[0]))
    if kind in ("text", "citation"):
        return {"text": "".join([as_text(piece.get("text")) for piece in pieces])}
    bodies = [as_object(piece.get(kind)) for piece in pieces]

    def joined(key: str) -> str:
        return "".join([as_text(body.get(key)) for body in bodies])

    if kind == "toolUse":
        return {kind: {**bodies[0], "input": arguments_from(joined("input") or {})}}
    if kind == "toolResult":
        return {kind: {**bodies[0], "content": [b for p in pieces for b in as_list(p.get(kind))]}}
    if kind != "reasoningContent":
        raise InvalidInput(f"a streamed `{kind}` block cannot be recorded: use `converse`")
    if joined("redactedContent"):
        data = b"".join([_decoded(body.get("redactedContent")) for body in bodies])
        return {kind: {"redactedContent": b64encode(data).decode()}}
    return {kind: {"reasoningText": {"text": joined("text"), "signature": joined("signature")}}}


def _read_assistant(item: JsonObject) -> Message:
    return reply_of(API, _read_content(item.get("content")), without(item, "content"))


def _read_content(content: Any) -> list[Part]:
    parts: list[Part] = []
    # Of the tools that the provider ran itself, whose results are in the same message.
    served: set[str] = set()
    for given in as_list(content) if type(content) is list or content is None else [content]:
        block = as_object(given)
        if not block or type(block.get("text")) is str:
            parts.append(text(block["text"] if block else spelled_out(given)))
        elif (use := block.get("toolUse")) is not None:
            parts.append(_read_use(_object(use, "toolUse"), served))
        elif (result := block.get("toolResult")) is not None:
            parts.append(_read_result(_object(result, "toolResult"), served))
        # A cache mark is part of one request, not of the history.
        elif "cachePoint" not in block:
            parts.append(_read_block(block))
    return parts


def _object(value: Any, key: str) -> JsonObject:
    if not as_object(value):
        raise InvalidInput(f"a `{key}` is not an object")
    return value


def _read_use(use: JsonObject, served: set[str]) -> Part:
    use_id = as_text(use.get("toolUseId"))
    if use.get("type") != "server_tool_use":
        return tool_call(use_id, as_text(use.get("name")), use.get("input"))
    served.add(use_id)
    return _kept("toolUse", use)


def _read_result(result: JsonObject, served: set[str]) -> Part:
    use_id = as_text(result.get("toolUseId"))
    if use_id in served:
        return _kept("toolResult", result)
    is_error = as_text(result.get("status")).lower() == "error"
    return tool_result(use_id, "", _read_content(result.get("content")), is_error=is_error)


def _kept(kind: str, body: Any) -> Opaque:
    # The log's own `image` and `document` blocks have other shapes.
    label = f"bedrock_{kind}"
    return Opaque(label, {"type": label, _BLOCK: {kind: body}})


def _read_block(block: JsonObject) -> Part:
    kind = next((key for key, value in block.items() if value is not None), "text")
    body = as_object(block.get(kind))
    if kind == "json" and body:
        return text(spelled_out(body), json=body)
    if kind in ("json", "text"):
        return text(spelled_out(block.get(kind)))
    if kind == "reasoningContent":
        if "redactedContent" in body:
            return thinking("", standard_base64(body["redactedContent"]), redacted=True)
        thought = as_object(body.get("reasoningText"))
        return thinking(as_text(thought.get("text")), as_text(thought.get("signature")))
    if kind == "guardContent" and "text" in body:
        return text(as_text(as_object(body["text"]).get("text")))
    if kind == "citationsContent":
        words = "".join([as_text(as_object(b).get("text")) for b in as_list(body.get("content"))])
        return text(words, citations=body.get("citations"))
    if kind in _FILES and (data := as_object(body.get("source")).get("bytes")):
        if type(data) is not str:
            raise InvalidInput(f"the `bytes` of its `{kind}` are neither bytes nor base64")
        form = as_text(body.get("format"))
        media_type = _DOCUMENT_TYPES.get(form, f"{kind}/{form}")
        own = None if kind == "image" else {_BLOCK: {kind: without(body, "source")}}
        return media(
            media_type, data=standard_base64(data), name=as_text(body.get("name")), own=own
        )
    if type(block[kind]) is str:
        raise InvalidInput(f"a block's `{kind[:40]}` holds text that would go unread")
    return _kept(kind, block[kind])


def _add_reply(blocks: list[JsonObject], message: Message) -> None:
    is_own = message.api == API
    for part in message.parts:
        if type(part) is ToolCall:
            use = {"toolUseId": part.id, "name": part.name, "input": part.arguments}
            blocks.append({"toolUse": use})
        elif type(part) is Thinking:
            # Models that do not sign their reasoning refuse to have it back.
            if is_own and part.signature:
                signed = {"reasoningText": {"text": part.text, "signature": part.signature}}
                redacted = {"redactedContent": part.signature}
                blocks.append({"reasoningContent": redacted if part.is_redacted else signed})
        elif is_own and type(part) is Opaque and _BLOCK in part.block:
            blocks.append(part.block[_BLOCK])
        else:
            blocks.append({"text": as_words(part)})
    # Claude refuses a final reply that ends in white space. Trimming each keeps the prefix stable.
    if "text" in blocks[-1]:
        blocks[-1] = {"text": blocks[-1]["text"].rstrip()}


def _file(part: Media, own: JsonObject) -> JsonObject:
    """Empty for one that Bedrock cannot take, such as a link."""
    if not _decoded(part.data):
        return {}
    source = {"source": {"bytes": part.data}}
    if own:
        return {kind: as_object(body) | source for kind, body in own.items()}
    if part.is_image:
        return {"image": {"format": part.media_type.removeprefix("image/"), **source}}
    if form := _DOCUMENT_FORMATS.get(part.media_type):
        return {"document": {"format": form, "name": part.name, **source}}
    return {}


def _with_bytes(block: JsonObject) -> JsonObject:
    """boto3 would encode base64 a second time."""
    return {kind: _body_with_bytes(kind, body) for kind, body in block.items()}


def _body_with_bytes(kind: str, body: Any) -> Any:
    if kind == "toolResult":
        return {**body, "content": list(map(_with_bytes, body["content"]))}
    if kind == "reasoningContent" and "redactedContent" in body:
        return {**body, "redactedContent": _decoded(body["redactedContent"])}
    if kind in _FILES and "bytes" in (source := as_object(as_object(body).get("source"))):
        return {**body, "source": {**source, "bytes": _decoded(source["bytes"])}}
    return body


def _decoded(data: Any) -> bytes:
    """Nothing, for what is not base64."""
    try:
        return b64decode(standard_base64(data))
    except ValueError:
        return b""
