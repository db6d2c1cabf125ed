"""LangChain's messages, as `messages_to_dict`, `dumpd` or `model_dump` spell them.

A reply keeps under `langchain`, on itself and on its blocks, whatever else LangChain had there.
Its integrations look for signatures and item ids in those places, so it all goes back as it came.
"""

from collections import defaultdict, deque
from typing import Any

from ...domain import wording
from ...domain.arguments import unwrapped
from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, SYSTEM, TOOL, USER, Message
from ...domain.parts import (
    AWAITS_APPROVAL,
    PDF,
    Media,
    Opaque,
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
from ...domain.values import JsonObject, as_list, as_object, as_text, spelled_out, without
from ...projections.transcript.fold import opened
from ...projections.transcript.words import as_words
from ...projections.transcript.writing import Writer
from . import anthropic, openai
from .base import ErrorTest, Note, WrittenFormat, arguments_from, listed, usage_of
from .finish_reasons import stop_reason_for

_OWN = "langchain"
_CLASSES = {
    "Human": USER,
    "AI": ASSISTANT,
    "System": SYSTEM,
    "Tool": TOOL,
    "Function": TOOL,
    "Chat": "chat",
    "Remove": "remove",
}
_ROLES = {"user": USER, "assistant": ASSISTANT, "developer": SYSTEM, "generic": "chat"} | {
    spelling: role
    for name, role in _CLASSES.items()
    for spelling in (name.lower(), f"{name}Message", f"{name}MessageChunk")
}
_CALL_LISTS = ("tool_calls", "invalid_tool_calls")
_READ_KEYS = frozenset({"type", "role", "content", "tool_call_chunks", "timestamp", *_CALL_LISTS})
_SENT_BACK = ("id", "name", "additional_kwargs", "response_metadata")
# The blocks that repeat a call inside `content`, with the keys of their id and their arguments.
_CALL_BLOCKS = {
    "tool_call": ("id", "args"),
    "tool_call_chunk": ("id", "args"),
    "invalid_tool_call": ("id", "args"),
    "tool_use": ("id", "input"),
    "function_call": ("call_id", "arguments"),
    "custom_tool_call": ("call_id", "input"),
}
_RESULT_BLOCKS = ("tool_result", "function_call_output")
_APIS = {"anthropic": anthropic.API, "openai": openai.API, "deepseek": openai.API}
# Each integration passes on its provider's own word, under one of these keys.
_REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")


class LangChainWriter(Writer):
    """For any of LangChain's chat models, so it keeps to what the strictest of them takes."""

    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        for message in messages if written else opened(messages):
            if message.role == ASSISTANT:
                written.append(_dumped("ai", _reply(message)))
                continue
            said = message.parts
            if message.role == TOOL:
                said = list[Part]()
                written += [_result(p, said) for p in message.parts if type(p) is ToolResult]
            if said:
                written.append(_dumped("human", {"content": _content(list(map(_block, said)))}))

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        prompts = [_dumped("system", {"content": message.text}) for message in system]
        return {"messages": prompts + written}


class LangChain(WrittenFormat):
    name = "langchain"
    marks = frozenset(
        {f"type={spelling}" for spelling in _ROLES if spelling not in (USER, ASSISTANT)}
        | {"lc", "role=ai", *_CALL_LISTS}
    )
    # Providers' own blocks stand in its `content` too.
    hints = frozenset(f"content.type={kind}" for kind in ("reasoning", *_CALL_BLOCKS))
    reply_keys = ("content", "data", "kwargs", "tool_calls")
    writer = LangChainWriter

    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        role, fields = _opened(item)
        own: JsonObject = {"timestamp": fields.get("timestamp")}
        if role == ASSISTANT:
            return [_read_reply(fields, own, is_new=False)]
        if fields.get("tool_calls"):
            raise InvalidInput("tool_calls: only the model's message can make calls")
        parts, rest = [_read_block(block) for block in _blocks_in(fields)], _unread(fields)
        if role != TOOL:
            return [Message(role, parts, own | {_OWN: rest} if rest else own)]
        status, call_id = rest.pop("status", None), as_text(rest.pop("tool_call_id", ""))
        is_error = status != "success" if status else reads_as_error(words_in(parts))
        name = as_text(rest.pop("name", ""))
        if "artifact" in rest:
            own["details"] = rest.pop("artifact")
        own |= {_OWN: rest} if rest else {}
        return [Message(TOOL, [tool_result(call_id, name, parts, is_error=is_error, own=own)])]

    def read_reply(self, reply: JsonObject) -> Message:
        role, fields = _opened(reply if reply.keys() & {"type", "role"} else reply | {"type": "ai"})
        if role != ASSISTANT:
            raise InvalidInput("type: must be 'ai'")
        return _read_reply(fields, {}, is_new=True)

    def is_result(self, piece: JsonObject) -> bool:
        return _opened(piece)[0] == TOOL

    def fail(self, call: ToolCall, item: JsonObject, words: str) -> JsonObject:
        fields = {"content": words, "tool_call_id": call.id, "name": call.name, "status": "error"}
        if "function_call" in as_object(_opened(item)[1].get("additional_kwargs")) and not call.id:
            return _spelled_like(item, "Function", {"content": words, "name": call.name})
        return _spelled_like(item, "Tool", fields)

    def mended(self, items: list[JsonObject], note: Note) -> list[JsonObject]:
        """A call that could not be parsed may lack an id or a name, which providers demand."""
        unnamed: deque[str] = deque()
        for index, item in enumerate(items):
            role, fields = _opened(item)
            if role == TOOL and unnamed and not fields.get("tool_call_id"):
                fields["tool_call_id"] = unnamed.popleft()
            calls = (as_object(call) for key in _CALL_LISTS for call in as_list(fields.get(key)))
            for number, call in enumerate(calls):
                if not call.get("id"):
                    call["id"] = f"call_{index}_{number}"
                    unnamed.append(call["id"])
                    note(item, f"gave a call the id {call['id']!r}")
                if not (call.get("name") or "function" in call):
                    call["name"] = wording.UNNAMED_TOOL
                    note(item, f"gave the call {call['id']!r} a name")
        return items


def _opened(item: JsonObject) -> tuple[str, JsonObject]:
    """Its role and its fields, in whichever spelling."""
    kind, fields = item.get("type") or item.get("role"), item
    if kind == "constructor":
        kind, fields = (as_list(item.get("id")) or [""])[-1], as_object(item.get("kwargs"))
    elif "data" in item and "content" not in item:
        fields = as_object(unwrapped(item["data"]))
        if not fields:
            raise InvalidInput("data: must be an object")
    role = _ROLES.get(as_text(kind)) or _ROLES.get(as_text(kind).strip().lower())
    if role is None:
        raise InvalidInput(f"type: {as_text(kind)[:40]!r} is no type of LangChain message")
    if role == "chat":
        named = as_text(fields.get("role"))
        return _ROLES.get(named, named or USER), fields
    return role, fields


def _spelled_like(item: JsonObject, name: str, fields: JsonObject) -> JsonObject:
    if item.get("type") == "constructor":
        path = [*item["id"][:-1], f"{name}Message"]
        return {"lc": 1, "type": "constructor", "id": path, "kwargs": fields}
    if "data" in item and "content" not in item:
        return _dumped(name.lower(), fields)
    return {"type" if "type" in item else "role": name.lower(), **fields}


def _dumped(kind: str, fields: JsonObject) -> JsonObject:
    return {"type": kind, "data": {"type": kind, **fields}}


def _blocks_in(fields: JsonObject) -> list[Any]:
    content = fields.get("content")
    if type(content) is str:
        return [content] if content else []
    return listed(content) or ([spelled_out(content)] if content not in (None, []) else [])


def _read_block(given: Any) -> Part:
    """One of LangChain's standard blocks, or a provider's own."""
    if type(given) is str:
        return text(given)
    block = as_object(given)
    kind = as_text(block.get("type"))
    if kind in _RESULT_BLOCKS or kind in _CALL_BLOCKS:
        raise InvalidInput(f"content: a `{kind}` block cannot be read in this type of message")
    if kind in ("input_text", "output_text"):
        return part_of({**block, "type": "text"})
    if kind == "image_url" and type(block.get(kind)) is str:
        return media("image/*", url=block[kind])
    data = as_text(block.get("base64") or block.get("data"))
    url, file_id = as_text(block.get("url")), block.get("file_id")
    if kind in ("image", "file", "audio", "video", "media") and (data or url or file_id):
        name = as_text(block.get("filename") or as_object(block.get("extras")).get("filename"))
        media_type = as_text(block.get("mime_type") or block.get("mimeType")) or f"{kind}/*"
        own = {_OWN: without(block, "base64", "data"), **({"fileId": file_id} if file_id else {})}
        return media(media_type, data=data, url=url, name=name, own=own)
    return part_of(given)


def _unread(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if value and key not in _READ_KEYS}


def _read_reply(fields: JsonObject, own: JsonObject, *, is_new: bool) -> Message:
    rest = _unread(fields)
    extra, about = (as_object(rest.get(key)) for key in ("additional_kwargs", "response_metadata"))
    calls = _read_calls(fields, extra)
    # The reader of LangGraph's database says so of the reply that an interrupt holds up.
    for call in calls if rest.pop(AWAITS_APPROVAL, False) else ():
        call.block[AWAITS_APPROVAL] = True
    if extra:
        # LangChain would fall back on these when a transcript leaves a call out.
        rest["additional_kwargs"] = without(extra, "tool_calls", "function_call")
    parts = _read_reply_content(_blocks_in(fields), calls)
    if refusal := as_text(extra.get("refusal")):
        parts.append(text(refusal))
        del rest["additional_kwargs"]["refusal"]
    provider, has_calls = as_text(about.get("model_provider")), ToolCall in map(type, parts)
    own["stopReason"] = stop_reason_for(_reason_in(about), has_calls=has_calls, is_doubted=is_new)
    if as_text(about.get("id")).startswith("resp_"):
        provider += "-responses"
    # A provider's own format would send back, as its own, a block in LangChain's spelling.
    is_native = provider in _APIS and Opaque not in map(type, parts)
    own["api"] = _APIS[provider] if is_native else f"{_OWN}:{provider}"
    if model := about.get("model_name") or about.get("model"):
        own["model"] = model
    if usage := as_object(rest.pop("usage_metadata", None)):
        cached = as_object(usage.get("input_token_details"))
        counts = usage.get("input_tokens"), usage.get("output_tokens")
        cache = cached.get("cache_read"), cached.get("cache_creation")
        own["usage"] = usage_of(*counts, *cache, has_cached=True)
    for key in ("reasoning_content", "reasoning_details"):
        if extra.get(key):
            own[key] = extra[key]
    own[_OWN] = rest
    return Message(ASSISTANT, parts, own)


def _reason_in(about: JsonObject) -> str:
    if not about:
        return ""
    given = as_object(about.get("incomplete_details")).get("reason")
    reason = as_text(given or next(filter(None, map(about.get, _REASON_KEYS)), "")).lower()
    # Adding up a stream's chunks joins the reasons of two of them.
    half = reason[: len(reason) // 2]
    return half if half * 2 == reason else reason


def _read_calls(fields: JsonObject, extra: JsonObject) -> list[ToolCall]:
    given: list[Any] = []
    for key in _CALL_LISTS:
        if written := unwrapped(fields.get(key) or None):
            if not (some := listed(written)):
                raise InvalidInput(f"{key}: must be a list of calls")
            given += some
    given = given or as_list(fields.get("tool_call_chunks")) or as_list(extra.get("tool_calls"))
    if not given and extra.get("function_call"):
        given = [extra["function_call"]]
    return [_read_call(as_object(call), "id", "args") for call in given]


def _read_call(call: JsonObject, id_key: str, arguments_key: str) -> ToolCall:
    tool = as_object(call.get("function")) or call
    arguments = arguments_from(tool.get(arguments_key, tool.get("arguments")))
    return tool_call(as_text(call.get(id_key)), as_text(tool.get("name")), arguments)


def _read_reply_content(blocks: list[Any], calls: list[ToolCall]) -> list[Part]:
    """A call that `content` repeats takes its place there, since signed thinking depends on it."""
    if all(type(block) is str for block in blocks):
        return [*map(text, blocks), *calls]
    listed_as: defaultdict[str, deque[ToolCall]] = defaultdict(deque)
    for call in calls:
        listed_as[call.id].append(call)
    parts: list[Part] = []
    listed_calls, placed = set(map(id, calls)), set[int]()
    for given in blocks:
        block = as_object(given)
        if keys := _CALL_BLOCKS.get(as_text(block.get("type"))):
            same = listed_as[as_text(block.get(keys[0]))]
            call = same.popleft() if same else _read_call(block, *keys)
            if not (call.id or call.name) and id(call) not in listed_calls:
                raise InvalidInput(f"content: its `{block['type']}` block has no id and no name")
            call.block[_OWN] = without(block, "name", "partial_json", "error", *keys)
            placed.add(id(call))
            parts.append(call)
        else:
            parts.append(_read_reply_block(given))
    return parts + [call for call in calls if id(call) not in placed]


def _read_reply_block(given: Any) -> Part:
    block = as_object(given)
    kind = block.get("type")
    inner = as_object(block.get("value")) if kind == "non_standard" else block
    if inner.get("type") == "redacted_thinking":
        return thinking("", as_text(inner.get("data")), redacted=True, langchain=block)
    if kind in ("thinking", "reasoning", "reasoning_content"):
        # Bedrock's has an object under its type, and OpenAI's has summaries.
        held = as_object(block.get(kind))
        summaries = (as_text(as_object(each).get("text")) for each in as_list(block.get("summary")))
        words = as_text(held.get("text") or block.get(kind)) or "\n".join(summaries)
        seals = (
            holder.get(key)
            for key in ("signature", "encrypted_content")
            for holder in (block, held, as_object(block.get("extras")))
        )
        return thinking(words, as_text(next(filter(None, seals), "")), langchain=block)
    part = _read_block(given)
    if type(part) is Text:
        rest = without(block, "text") if kind == "text" and len(block) > 2 else None
        return text(part.text, langchain=rest) if rest else text(part.text)
    return Opaque(part.type, {**block, _OWN: {}}) if type(part) is Opaque else part


def _content(blocks: list[JsonObject]) -> Any:
    is_plain = len(blocks) == 1 and blocks[0].keys() == {"type", "text"}
    return blocks[0]["text"] if is_plain else blocks or ""


def _block(part: Part) -> JsonObject:
    if type(part) is Media:
        if own := as_object(part.block.get(_OWN)):
            key = "data" if "source_type" in own or own.get("type") == "media" else "base64"
            return own | {key: part.data} if part.data and "url" not in own else own
        inline = {"base64": part.data, "mime_type": part.media_type}
        if part.is_image and part.link:
            return {"type": "image", **(inline if part.data else {"url": part.url})}
        if part.data and part.media_type == PDF:
            return {"type": "file", **inline, "extras": {"filename": part.name or "document.pdf"}}
        if part.data and part.media_type.startswith("audio/"):
            return {"type": "audio", **inline}
    return {"type": "text", "text": as_words(part)}


def _result(result: ToolResult, attached: list[Part]) -> JsonObject:
    """Chat Completions takes neither a file nor a flag in a result, so text must tell of both."""
    words = "\n".join([as_words(part) for part in result.parts if type(part) is not Media])
    if files := [part for part in result.parts if type(part) is Media]:
        attached += [text(wording.attachments_of(result.call_id)), *files]
        words = words or wording.ATTACHED_BELOW
    fields = {
        "content": wording.as_error(words) if result.is_error else words,
        "tool_call_id": result.call_id,
        "name": result.name,
        "status": "error" if result.is_error else "success",
    }
    return _dumped("tool", fields)


def _reply(message: Message) -> JsonObject:
    kept = as_object(message.own.get(_OWN))
    fields = {key: kept[key] for key in _SENT_BACK if key in kept}
    is_signed = any(type(part) is Thinking and part.signature for part in message.parts)
    if _OWN in message.own:
        blocks = [_own_block(part) for part in message.parts]
        if message.after_cut:
            # OpenAI refuses an item's id without the reasoning item that led to it.
            blocks = [_without_item_id(block) for block in blocks if block]
    elif is_signed and message.api == anthropic.API:
        # In standard blocks, which LangChain hands on only to the provider that is named here.
        blocks = [_standard_block(part) for part in message.parts]
        fields["response_metadata"] = {"model_provider": "anthropic", "output_version": "v1"}
    else:
        said = [as_words(p) for p in message.parts if type(p) not in (Thinking, ToolCall)]
        blocks = [text("\n\n".join(said)).block] if said else []
    content = _content([block for block in blocks if block])
    return {"content": content, **fields, "tool_calls": list(map(_call, message.calls))}


def _call(call: ToolCall) -> JsonObject:
    return {"type": "tool_call", "id": call.id, "name": call.name, "args": call.arguments}


def _own_block(part: Part) -> JsonObject:
    """As LangChain had it. Empty for what it did not have in `content`."""
    own = as_object(part.block.get(_OWN))
    if type(part) is ToolCall:
        kind = as_text(own.get("type"))
        if kind not in _CALL_BLOCKS:
            return {}
        id_key, arguments_key = _CALL_BLOCKS[kind]
        if arguments_key == "args":
            return own | _call(part)
        arguments: Any = spelled_out(part.arguments) if kind == "function_call" else part.arguments
        if kind == "custom_tool_call":
            arguments = spelled_out(next(iter(part.arguments.values()), ""))
        return {**own, id_key: part.id, "name": part.name, arguments_key: arguments}
    if type(part) is Thinking:
        return own
    if type(part) is Opaque:
        return without(part.block, _OWN)
    return own | _block(part) if type(part) is Text else _block(part)


def _without_item_id(block: JsonObject) -> JsonObject:
    if block.get("type") == "reasoning":
        return {}
    if "item_id" in as_object(block.get("extras")):
        block = {**block, "extras": without(block["extras"], "item_id")}
    return without(block, "id") if block.get("type") in ("text", "function_call") else block


def _standard_block(part: Part) -> JsonObject:
    if type(part) is ToolCall:
        return _call(part)
    if type(part) is not Thinking:
        return {"type": "text", "text": as_words(part)}
    if part.is_redacted:
        redacted = {"type": "redacted_thinking", "data": part.signature}
        return {"type": "non_standard", "value": redacted}
    signed = {"type": "reasoning", "reasoning": part.text, "extras": {"signature": part.signature}}
    return signed if part.signature else {}
