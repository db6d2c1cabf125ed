"""OpenAI Responses items, which the OpenAI Agents SDK also stores."""

from typing import Any

from msgspec import json

from ...domain import wording
from ...domain.arguments import unwrapped
from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, TOOL, USER, Message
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
from ...projections.transcript.words import as_words
from ...projections.transcript.writing import Writer
from .base import (
    ErrorTest,
    Note,
    ProviderFormat,
    arguments_from,
    error_flag,
    listed,
    reply_of,
    role_of,
    usage_of,
)
from .finish_reasons import cut_by
from .openai import OpenAIWriter

API = "openai-responses"

_FUNCTION, _CUSTOM, _APPROVAL = "function_call", "custom_tool_call", "mcp_approval_request"
# These are refused without their item's id.
_NEED_IDS = (
    _APPROVAL,
    "computer_call",
    "local_shell_call",
    "video_metadata_call",
    "video_read_call",
)
# Each item that the host must answer, unless its `execution` is `server`, and what answers it.
_ANSWERS = {
    **{
        k: f"{k}_output" for k in (_FUNCTION, _CUSTOM, "shell_call", "apply_patch_call", *_NEED_IDS)
    },
    "tool_search_call": "tool_search_output",
    _APPROVAL: "mcp_approval_response",
}
_RESULTS = frozenset(_ANSWERS.values())
# The provider's own, though they have a `call_id`.
_SERVED = ("program", "program_output", "clock_call", "clock_call_output")
_HOSTED = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call")
# The host's, though they are no messages.
_SETTINGS = ("additional_tools", "configuration_update", "compaction_trigger")
# Required even when they are null, which a client's objects do not tell from missing.
_NULLABLE = {"code_interpreter_call": ("code", "outputs"), "image_generation_call": ("result",)}
_CALL_DETAILS = ("namespace", "caller", "async")
# Where an item of the provider's own is kept, in a block of the log.
_ITEM = "responsesItem"
# The Agents SDK gives this id to what other APIs wrote.
_FAKE_ID = "__fake_id__"
# One pixel, since nothing but a screenshot answers a computer call.
_NO_SCREENSHOT = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)
_encode = json.Encoder().encode


class ResponsesWriter(Writer):
    media = OpenAIWriter.media

    # The newest reply's calls, as they were written.
    _calls: tuple[JsonObject, ...] = ()

    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        for message in messages:
            if message.role == ASSISTANT:
                self._calls = _add_reply(written, message)
            elif message.role == TOOL:
                attached: list[Part] = []
                results = [part for part in message.parts if type(part) is ToolResult]
                written += [_answer(*p, attached) for p in zip(self._calls, results, strict=True)]
                _add_input(written, attached)
            else:
                _add_input(written, message.parts)

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        written[:0] = [{"role": message.role, "content": message.text} for message in system]
        return {"input": written}


class Responses(ProviderFormat):
    name = "responses"
    api = API
    trusted_as = "responses"
    marks = frozenset(
        {f"type={kind}" for kind in (*_ANSWERS, *_RESULTS, *_HOSTED, "mcp_call", "item_reference")}
        | {"encrypted_content", "content.type=input_image", "content.type=input_file"}
    )
    hints = frozenset(
        {"content.type=input_text", "content.type=output_text", "type=reasoning"}
        | {"request.instructions"}
    )
    history_key = "input"
    system_keys = ("instructions",)
    continuing_keys = ("previous_response_id", "conversation")
    joins_replies = True
    reply_keys = ("output", "response")
    writer = ResponsesWriter

    def for_client(self, transcript: JsonObject) -> JsonObject:
        # The client walks every item, except in `extra_body`.
        return {"input": (), "extra_body": transcript}

    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        kind = as_text(item.get("type"))
        if self.is_result(item):
            return [Message(TOOL, [_read_result(item, reads_as_error)])]
        if kind in _SETTINGS:
            return [Message("setting", [_kept(item)])]
        if kind in ("", "message") and role_of(item) != ASSISTANT:
            if item["role"] == "tool":
                raise InvalidInput("its role is 'tool', but a result is a `function_call_output`")
            content = item.get("content")
            own = item if type(content) is str else without(item, "content")
            return [Message(item["role"], _read_content(content), own)]
        return [reply_of(API, _read_output(item), {})]

    def read_system(self, system: Any) -> list[Part]:
        return _read_content(system)

    def read_reply(self, reply: JsonObject) -> Message:
        """A response, or the event of a stream that holds one."""
        reply = as_object(reply.get("response", reply))
        if type(reply.get("output")) is not list:
            raise InvalidInput("`output` is not a list of items")
        items = [as_object(item) for item in reply["output"]]
        # A hosted shell's calls come with their results.
        served = {as_text(item.get("call_id")) for item in items if self.is_result(item)}
        parts: list[Part] = []
        for item in items:
            is_served = served and as_text(item.get("call_id") or "-") in served
            parts += [_kept(item)] if is_served else _read_output(item)
        own = {"model": reply.get("model"), "responseId": reply.get("id")}
        status = reply.get("status", None if "object" in reply else "completed")
        if status == "incomplete":
            reason = as_text(as_object(reply.get("incomplete_details")).get("reason"))
            own["stopReason"] = cut_by(reason)
        elif status != "completed" or reply.get("error"):
            own["stopReason"] = "aborted" if status == "cancelled" else "error"
        if usage := as_object(reply.get("usage")):
            cache = as_object(usage.get("input_tokens_details"))
            counts = usage.get("input_tokens"), usage.get("output_tokens")
            cached = cache.get("cached_tokens"), cache.get("cache_write_tokens")
            own["usage"] = usage_of(*counts, *cached, has_cached=True)
        return reply_of(API, parts, {}).with_own(**own)

    def text_block(self, words: str, keys: list[str]) -> Any:
        return {"type": "input_text", "text": words}

    def is_result(self, piece: JsonObject) -> bool:
        return as_text(piece.get("type")) in _RESULTS and piece.get("execution") != "server"

    def fail(self, call: ToolCall, item: JsonObject, words: str) -> JsonObject:
        return _answer(item, tool_result(call.id, call.name, [text(words)], is_error=True), [])

    def mended(self, items: list[JsonObject], note: Note) -> list[JsonObject]:
        """Reasoning is refused without the item that it led to."""
        kept: list[JsonObject] = []
        leads_on = False
        for item in reversed(items):
            kind = item.get("type")
            if kind != "reasoning":
                is_input = self.is_result(item) or kind in _SETTINGS
                leads_on = not is_input and item.get("role", ASSISTANT) == ASSISTANT
            elif not leads_on:
                note(item, "dropped reasoning that led to nothing")
                continue
            kept.append(item)
        return kept[::-1]

    def tools(self, described: list[tuple[str, str, JsonObject]]) -> list[JsonObject]:
        # Strict is the default here, and it would make every optional argument a required one.
        keys = ("name", "description", "parameters")
        return [
            {"type": "function", **dict(zip(keys, tool, strict=True)), "strict": False}
            for tool in described
        ]


def respelled(part: Part) -> Part:
    """A part that pi stored, with its item's id and encrypted reasoning where ours have them."""
    block = part.block
    if type(part) is Thinking and part.signature.startswith("{"):
        item = as_object(unwrapped(part.signature))
        return thinking(part.text, as_text(item.get("encrypted_content")), **_own(item))
    if type(part) is Text and (signature := as_text(block.get("textSignature"))):
        return text(
            part.text, **_own(as_object(unwrapped(signature)) or {"id": signature}, "phase")
        )
    if type(part) is ToolCall and (item_id := as_text(block.get("id")).partition("|")[2]):
        return ToolCall(part.id, part.name, part.arguments, {"partId": item_id, **block})
    return part


def _own(item: JsonObject, *details: str) -> JsonObject:
    own: JsonObject = {}
    if (item_id := item.get("id")) and item_id != _FAKE_ID:
        own["partId"] = item_id
    if given := {key: item[key] for key in details if item.get(key)}:
        own["providerDetails"] = given
    if "provider_data" in item:
        own["provider_data"] = item["provider_data"]
    return own


def _kept(item: JsonObject) -> Opaque:
    kind = as_text(item.get("type"))
    nulls = dict.fromkeys(_NULLABLE.get(kind, ()))
    return Opaque(kind, {"type": kind, _ITEM: nulls | without(item, "created_by")})


def _read_output(item: JsonObject) -> list[Part]:
    kind = as_text(item.get("type")) or "message"
    if kind == "message":
        return _read_content(item.get("content"), _own(item, "phase"))
    if kind == "reasoning":
        return _read_reasoning(item)
    if item.get("execution") != "server" and kind not in _SERVED:
        if kind in _ANSWERS and "callId" not in item:
            return [_read_call(kind, item)]
        if key := next((key for key in ("call_id", "callId") if key in item), None):
            raise InvalidInput(f"a {kind[:40]!r} item with a `{key}` is no known call or result")
        if kind == "item_reference":
            raise InvalidInput("it is an `item_reference`, whose content only the provider has")
        if key := next((key for key in ("text", "content") if item.get(key)), None):
            raise InvalidInput(f"the `{key}` of its {kind[:40]!r} item would go unread")
    return [_kept(item)]


def _read_reasoning(item: JsonObject) -> list[Part]:
    """A part for each summary, as pydantic-ai has it."""
    summaries, raw = (
        [as_text(as_object(block).get("text")) for block in listed(item.get(key))]
        for key in ("summary", "content")
    )
    own, signature = _own(item), as_text(item.get("encrypted_content"))
    first = own | ({"providerDetails": {"raw_content": raw}} if raw else {})
    if item.get("id") == _FAKE_ID and signature:
        first["encrypted_content"], signature = signature, ""
    rest = [thinking(words, **own) for words in summaries[1:]]
    return [thinking(summaries[0] if summaries else "", signature, **first), *rest]


def _read_call(kind: str, item: JsonObject) -> ToolCall:
    call_id, name = as_text(item.get("call_id") or item.get("id")), as_text(item.get("name"))
    own = _own(item, *_CALL_DETAILS)
    if kind == _FUNCTION:
        return tool_call(call_id, name, arguments_from(item.get("arguments")), own)
    if kind == _CUSTOM:
        return tool_call(call_id, name, item.get("input"), own | {"freeform": True})
    own[_ITEM] = {key: item[key] for key in ("type", "status", "execution") if item.get(key)}
    if kind == _APPROVAL:
        own[AWAITS_APPROVAL] = True
    asked = without(item, "id", "call_id", "created_by", "provider_data", *own[_ITEM])
    # Named by its kind, so that a remote tool called `problem` is not taken for ours.
    return tool_call(call_id, kind.removesuffix("_call"), asked, own)


def _read_result(item: JsonObject, reads_as_error: ErrorTest) -> ToolResult:
    kind, output = item["type"], item.get("output")
    call_id = as_text(item.get("call_id") or item.get("approval_request_id") or item.get("id"))
    own = without(item, "type", "id", "call_id", "output")
    parts: list[Part]
    if kind in (_ANSWERS[_FUNCTION], _ANSWERS[_CUSTOM]):
        parts = _read_content(output)
    elif as_object(output).get("image_url"):
        parts = _read_content([{**as_object(output), "type": "input_image"}])
        own = {"details": without(item, "id", "output")}
    else:
        parts = [text(spelled_out(output or without(item, "type", "id", "call_id")))]
        own = {"details": without(item, "created_by", "provider_data")}
    if (flag := error_flag(item)) is None:
        outcomes = [as_object(as_object(each).get("outcome")) for each in as_list(output)]
        flag = (
            item.get("status") == "incomplete"
            or item.get("approve") is False
            or any(each.get("exit_code") or each.get("type") == "timeout" for each in outcomes)
            or reads_as_error(words_in(parts))
        )
    return tool_result(call_id, "", parts, is_error=flag, own=own)


def _read_content(content: Any, own: JsonObject | None = None) -> list[Part]:
    blocks = listed(content)
    if type(content) is str or not all("type" in as_object(block) for block in blocks):
        blocks = []
    if blocks or content in (None, []):
        return [_read_block(block, own or {}) for block in blocks]
    return [text(spelled_out(content), **own or {})]


def _read_block(block: JsonObject, own: JsonObject) -> Part:
    kind, get = block["type"], block.get
    if kind in ("input_text", "output_text", "text", "refusal"):
        cited = {"annotations": block["annotations"]} if get("annotations") else {}
        return text(spelled_out(get("text", get("refusal"))), **own, **cited)
    if kind == "input_image" and (url := as_text(get("image_url"))):
        detail = {"detail": get("detail")} if get("detail") not in (None, "auto") else None
        return media("image/*", url=url, own=detail)
    if kind == "input_file" and (url := as_text(get("file_url"))):
        media_type = PDF if url.partition("?")[0].lower().endswith(".pdf") else ""
        return media(media_type, url=url, own={"input_file": True})
    if kind == "input_file":
        file = {key: block[key] for key in ("file_data", "file_id", "filename") if get(key)}
        return part_of({"type": "file", "file": file})
    return part_of(block)


def _is_intact(reply: Message) -> bool:
    """An item's id is refused without the reasoning that led to it, and the reverse."""
    if not (reply.after_cut or reply.stop_reason in ("error", "aborted")):
        return True
    return all(as_object(b).get("type") != "thinking" for b in as_list(reply.own.get("content")))


def _add_reply(written: list[JsonObject], reply: Message) -> tuple[JsonObject, ...]:
    is_own = reply.api == API
    keeps_ids = is_own and _is_intact(reply)
    calls: list[JsonObject] = []
    last: JsonObject = {}
    item: JsonObject
    for part in map(respelled, reply.parts) if is_own else reply.parts:
        item_id = as_text(part.block.get("partId")) if keeps_ids else ""
        details = as_object(part.block.get("providerDetails")) if is_own else {}
        goes_on = item_id and last.get("id") == item_id
        if type(part) is ToolCall:
            calls.append(item := _call(part, item_id, details, is_own=is_own))
        elif type(part) is Thinking:
            if not (item_id or (keeps_ids and part.signature)):
                continue
            item = last if goes_on else {"type": "reasoning", "summary": []}
            _add_reasoning(item, part, details)
        elif keeps_ids and _ITEM in part.block:
            item = part.block[_ITEM]
        elif item_id:
            said: JsonObject = {"type": "message", "role": ASSISTANT, "status": "completed"}
            item = last if goes_on else said
            cited = as_list(part.block.get("annotations"))
            block = {"type": "output_text", "text": as_words(part), "annotations": cited}
            item.setdefault("content", []).append(block)
        else:
            item = {"role": ASSISTANT, "content": as_words(part)}
        if item is not last:
            if item_id:
                item["id"] = item_id
            if "role" in item and details.get("phase"):
                item["phase"] = details["phase"]
            written.append(last := item)
    return tuple(calls)


def _add_reasoning(item: JsonObject, part: Thinking, details: JsonObject) -> None:
    if part.text:
        item.setdefault("summary", []).append({"type": "summary_text", "text": part.text})
    if part.signature:
        item["encrypted_content"] = part.signature
    if raw := as_list(details.get("raw_content")):
        item["content"] = [{"type": "reasoning_text", "text": words} for words in raw]


def _call(part: ToolCall, item_id: str, details: JsonObject, *, is_own: bool) -> JsonObject:
    kept = as_object(part.block.get(_ITEM)) if is_own else {}
    kind = as_text(kept.get("type"))
    if kind in _ANSWERS and (item_id or kind not in _NEED_IDS):
        return part.arguments | kept | ({} if kind == _APPROVAL else {"call_id": part.id})
    call = {"call_id": part.id, "name": part.name}
    call |= {key: details[key] for key in _CALL_DETAILS if key in details}
    if part.block.get("freeform"):
        return {"type": _CUSTOM, **call, "input": as_text(part.arguments.get("input"))}
    return {"type": _FUNCTION, **call, "arguments": _encode(part.arguments).decode()}


def _answer(call: JsonObject, result: ToolResult, attached: list[Part]) -> JsonObject:
    """The kind of item that answers this one. What has no place in it goes to `attached`."""
    kind, failed = call["type"], result.is_error
    named: JsonObject = {"type": _ANSWERS[kind], "call_id": result.call_id}
    named |= {key: call[key] for key in ("caller", "execution") if call.get(key)}
    if kind in (_FUNCTION, _CUSTOM):
        return {**named, "output": _output(result)}
    if kind == _APPROVAL:
        named = {"type": _ANSWERS[kind], "approval_request_id": call.get("id")}
    fields, left = _fields_of(kind, result.parts, failed=failed)
    # The item itself, as an import or the host gave it.
    given = as_object(result.block.get("details"))
    if given.get("type") == named["type"]:
        return (fields if kind == "computer_call" else {}) | given | named
    if left:
        attached += [text(wording.attachments_of(result.call_id)), *left]
    return named | fields


def _fields_of(kind: str, parts: list[Part], *, failed: bool) -> tuple[JsonObject, list[Part]]:
    """What a built-in tool's answer holds, and the parts that it cannot."""
    words = wording.as_error(words_in(parts)) if failed else words_in(parts)
    files: list[Part] = [part for part in parts if type(part) is not Text]
    status = {"status": "incomplete" if failed else "completed"}
    match kind:
        case "mcp_approval_request":
            return {"approve": not failed, **({"reason": words} if failed else {})}, files
        case "computer_call":
            shot = next((p for p in parts if type(p) is Media and p.is_image and p.link), None)
            url = shot.link if shot else _NO_SCREENSHOT
            output = {"type": "computer_screenshot", "image_url": url}
            return {"output": output, **status}, [part for part in parts if part is not shot]
        case "shell_call":
            streams = {"stdout": "" if failed else words, "stderr": words if failed else ""}
            outcome = {"type": "exit", "exit_code": int(failed)}
            return {"output": [{**streams, "outcome": outcome}]}, files
        case "apply_patch_call":
            return {"output": words, "status": "failed" if failed else "completed"}, files
        case "tool_search_call":
            return {"tools": [], **status}, parts
        case "video_read_call":
            return {"output": words, "status": "completed"}, files
        case _:
            return {"output": words}, files


def _output(result: ToolResult) -> str | list[JsonObject]:
    blocks = [_block(part) for part in result.parts]
    if all("text" in block for block in blocks):
        words = "\n".join([block["text"] for block in blocks])
        return wording.as_error(words) if result.is_error else words
    if result.is_error:
        first: JsonObject = blocks.pop(0) if "text" in blocks[0] else {}
        words = wording.as_error(first.get("text", wording.ATTACHED_BELOW))
        blocks.insert(0, {"type": "input_text", "text": words})
    return blocks


def _add_input(written: list[JsonObject], parts: list[Part]) -> None:
    if len(parts) != 1:
        written += [{"role": USER, "content": [_block(part) for part in parts]}] if parts else []
    elif type(part := parts[0]) is Text:
        written.append({"role": USER, "content": part.text})
    else:
        written.append(part.block.get(_ITEM) or {"role": USER, "content": [_block(part)]})


def _block(part: Part) -> JsonObject:
    block = part.block
    if type(part) is Media:
        if part.is_image and part.link:
            detail = block.get("detail", "auto")
            return {"type": "input_image", "image_url": part.link, "detail": detail}
        if block["type"] == "file" and as_object(block.get("file")):
            return {"type": "input_file", **block["file"]}
        if part.media_type == PDF and part.data:
            name = part.name or "document.pdf"
            return {"type": "input_file", "filename": name, "file_data": part.link}
        if (part.media_type == PDF or "input_file" in block) and part.url.startswith("http"):
            return {"type": "input_file", "file_url": part.url}
    elif block.get("type") == "input_image" and block.get("file_id"):
        return {"detail": "auto", **block}
    return {"type": "input_text", "text": as_words(part)}
