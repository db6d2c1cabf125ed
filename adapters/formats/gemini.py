"""Gemini's `generateContent`, in the API's camelCase and in the Python SDK's snake_case."""

from base64 import b64encode
from functools import lru_cache
from typing import Any
from zlib import crc32

from pydantic.alias_generators import to_camel

from ...domain.arguments import unwrapped
from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, SYSTEM, TOOL, USER, Message
from ...domain.parts import (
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
from ...projections.transcript.words import as_words
from ...projections.transcript.writing import Writer
from .base import (
    ErrorTest,
    Note,
    ProviderFormat,
    is_failed_mcp_result,
    reply_of,
    reports_failure,
    usage_of,
    words_of_result,
)
from .binary import standard_base64
from .finish_reasons import cut_by
from .turns import mended_turns

API = "google-generative-ai"
MODEL = "model"
# Google's documented signature for a call that its model did not make.
STAND_IN = "skip_thought_signature_validator"

_STAND_INS = (standard_base64(STAND_IN), b64encode(STAND_IN.encode()).decode())
# Where a part of Gemini's own is kept, in a block of the log.
_PART = "geminiPart"
_INLINE_TYPES = ("image/png", "image/jpeg", "image/webp", "application/pdf")
_INLINE_FAMILIES = ("audio/", "video/", "text/")
_OWN_FILES = "https://generativelanguage.googleapis.com/"
_camel = lru_cache(256)(to_camel)


class GeminiWriter(Writer):
    # 20 MB for a request.
    media = MediaLimits(
        8000,
        7_000_000,
        3000,
        17_000_000,
        frozenset({"image/jpeg", "image/png", "image/webp"}),
        checks_type=False,
        unchecked_types=frozenset({"image/heic", "image/heif"}),
    )

    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        for message in messages if written else opened(messages):
            if message.role == ASSISTANT:
                # A call must follow a turn of the user's.
                if written[-1]["role"] != MODEL:
                    written.append({"role": MODEL, "parts": []})
                written[-1]["parts"] += _reply(message)
            elif message.role == TOOL:
                # Only the newest models take files inside a response. All take them after it.
                attached: list[JsonObject] = []
                results = [_result(p, attached) for p in message.parts if type(p) is ToolResult]
                written += [{"role": USER, "parts": each} for each in (results, attached) if each]
            else:
                written.append({"role": USER, "parts": [_input(part) for part in message.parts]})

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        parts = [{"text": message.text} for message in system]
        return {"contents": written, **({"systemInstruction": {"parts": parts}} if parts else {})}


class Gemini(ProviderFormat):
    name = "gemini"
    api = API
    trusted_as = "google"
    marks = frozenset(
        {"parts.untyped", "parts.functionCall", "parts.functionResponse"}
        | {"parts.function_call", "parts.function_response"}
        | {"parts.inlineData", "parts.inline_data", "parts.fileData", "parts.file_data"}
    )
    hints = frozenset(
        {"role=model", "request.systemInstruction", "request.system_instruction"}
        # Tools that the provider runs itself.
        | {"parts.toolCall", "parts.toolResponse", "parts.tool_call", "parts.tool_response"}
    )
    history_key = "contents"
    system_keys = ("systemInstruction", "system_instruction")
    joins_replies = True
    holds_bytes = True
    reply_keys = ("parts", "candidates", "promptFeedback", "prompt_feedback", "stream")
    blocks_key = "parts"
    writer = GeminiWriter

    def for_client(self, transcript: JsonObject) -> JsonObject:
        # The client validates and converts all `contents`, and then `extra_body` replaces them.
        # Calls that it ran by itself would never reach the log.
        config = {"automatic_function_calling": {"disable": True}}
        return {"contents": "-", "config": {**config, "http_options": {"extra_body": transcript}}}

    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        if item.get("content") or item.get("text"):
            raise InvalidInput("it has text outside its `parts`")
        role, parts = as_text(item.get("role")).strip().lower(), _read_parts(item.get("parts"))
        own = without(item, "parts")
        if role in (MODEL, ASSISTANT):
            return [reply_of(API, parts, own)]
        if role not in ("", USER, SYSTEM, "function", "tool"):
            raise InvalidInput(f"its `role`, {role[:40]!r}, is neither 'user' nor 'model'")
        if ToolCall in map(type, parts):
            raise InvalidInput("it has a `functionCall`, but its role is not 'model'")
        return [Message(SYSTEM if role == SYSTEM else USER, parts, own)]

    def read_system(self, system: Any) -> list[Part]:
        return _read_parts(as_object(system).get("parts", system))

    def read_reply(self, reply: JsonObject) -> Message:
        """A response, its `content` alone, or `{"stream": chunks}`."""
        if "parts" in reply:
            return reply_of(API, _with_ids(_read_parts(reply["parts"])), {})
        whole: JsonObject = {}
        finish, given = "", list[JsonObject]()
        for chunk in as_list(reply.get("stream", [reply])):
            whole |= (fields := _fields(chunk))
            candidates = map(_fields, as_list(fields.get("candidates")))
            candidate = next((each for each in candidates if not each.get("index")), None) or {}
            finish = as_text(candidate.get("finishReason")) or finish
            given += map(_fields, as_list(as_object(candidate.get("content")).get("parts")))
        if whole.get("automaticFunctionCallingHistory"):
            raise InvalidInput("the client ran tools itself: disable `automatic_function_calling`")
        own = {"model": whole.get("modelVersion"), "responseId": whole.get("responseId")}
        if _fields(whole.get("promptFeedback")).get("blockReason"):
            own["stopReason"] = "aborted"
        elif finish != "STOP" or whole.get("error"):
            own["stopReason"] = cut_by(finish)
        if usage := _fields(whole.get("usageMetadata")):
            asked = _tokens(usage, "prompt", "toolUsePrompt"), _tokens(usage, "cachedContent")
            output = _tokens(usage, "candidates", "thoughts")
            own["usage"] = usage_of(asked[0], output, asked[1], 0, has_cached=True)
        parts = _read_parts(_gathered(given) if "stream" in reply else given)
        return reply_of(API, _with_ids(parts, own["responseId"]), {}).with_own(**own)

    def text_block(self, words: str, keys: list[str]) -> Any:
        return {"text": words} if keys == ["parts"] else None

    def is_result(self, piece: JsonObject) -> bool:
        return (piece.get("functionResponse") or piece.get("function_response")) is not None

    def fail(self, call: ToolCall, item: JsonObject, words: str) -> JsonObject:
        is_snake = any("function_call" in as_object(part) for part in as_list(item.get("parts")))
        named = {"id": call.id} if call.id else {}
        response = {**named, "name": call.name, "response": {"error": words}}
        return {"function_response" if is_snake else "functionResponse": response}

    def mended(self, items: list[JsonObject], note: Note) -> list[JsonObject]:
        return mended_turns(self, items, note, lambda part: _fields(part) == {"text": ""})

    def tools(self, described: list[tuple[str, str, JsonObject]]) -> list[JsonObject]:
        keys = ("name", "description", "parametersJsonSchema")
        return [{"functionDeclarations": [dict(zip(keys, t, strict=True)) for t in described]}]


def signature_of(part: Part) -> str:
    """As pydantic-ai keeps it, or as pi does."""
    get = part.block.get
    return as_text(
        as_object(get("providerDetails")).get("thought_signature")
        or get("thoughtSignature")
        or get("textSignature")
        or get("thinkingSignature")
    )


def _fields(given: Any) -> JsonObject:
    """In camelCase, and without the nulls of a dump."""
    return {_camel(key): value for key, value in as_object(given).items() if value is not None}


def _tokens(usage: JsonObject, *kinds: str) -> int:
    return sum(n for kind in kinds if type(n := usage.get(f"{kind}TokenCount")) is int)


def _with_ids(parts: list[Part], response_id: Any = None) -> list[Part]:
    """So that a host can answer calls in any order. The same reply gets the same ids."""
    stem = crc32(spelled_out([response_id, [part.block for part in parts]]).encode())
    return [
        tool_call(f"call_{stem:08x}_{index}", part.name, part.arguments, part.block)
        if type(part) is ToolCall and not part.id
        else part
        for index, part in enumerate(parts)
    ]


def _gathered(pieces: list[JsonObject]) -> list[JsonObject]:
    """A stream's texts, joined. A signature comes with the last piece of its text."""
    runs: list[list[JsonObject]] = []
    for piece in pieces:
        last = runs[-1][-1] if runs else {}
        is_open = "text" in last and "thoughtSignature" not in last
        if is_open and "text" in piece and last.get("thought") == piece.get("thought"):
            runs[-1].append(piece)
        elif piece != {"text": ""}:
            runs.append([piece])
    return [
        run[-1] | {"text": "".join([as_text(p["text"]) for p in run])} if run[1:] else run[0]
        for run in runs
    ]


def _read_parts(given: Any) -> list[Part]:
    """The SDKs also take one part for a list, and a string for a part."""
    parts = as_list(given) if type(given) is list or given is None else [given]
    return [_read_part(_fields(p)) if type(p) is dict else text(spelled_out(p)) for p in parts]


def _read_part(part: JsonObject) -> Part:
    own: JsonObject = {}
    if "thoughtSignature" in part:
        signature = standard_base64(part.pop("thoughtSignature"))
        if signature and signature not in _STAND_INS:
            own["providerDetails"] = {"thought_signature": signature}
    if part.get("text") and ("functionCall" in part or "functionResponse" in part):
        raise InvalidInput("a part has `text` beside its call or response")
    if "functionCall" in part:
        call = _fields(part["functionCall"])
        if not call or call.get("partialArgs") or call.get("willContinue"):
            raise InvalidInput("a `functionCall` is not a whole call")
        arguments = call.get("args", call.get("arguments", {}))
        return tool_call(as_text(call.get("id")), as_text(call.get("name")), arguments, own)
    if "functionResponse" in part:
        return _read_result(_fields(part["functionResponse"]))
    if "text" in part or part.keys() <= {"thought"}:
        words = spelled_out(part.get("text"))
        # A blank text would be left out of transcripts, and its signature with it.
        is_thought = part.get("thought") or (own and not words.strip())
        return thinking(words, **own) if is_thought else text(words, **own)
    return _read_other(part, own)


def _read_other(part: JsonObject, own: JsonObject) -> Part:
    if blob := _fields(part.get("inlineData")):
        own[_PART] = without(part, "inlineData")
        media_type, name = as_text(blob.get("mimeType")), as_text(blob.get("displayName"))
        return media(media_type, data=standard_base64(blob.get("data")), name=name, own=own)
    own[_PART] = part
    file = _fields(part.get("fileData"))
    media_type, uri = as_text(file.get("mimeType")), as_text(file.get("fileUri"))
    if uri.startswith(("http://", "https://")) and not uri.startswith(_OWN_FILES):
        return media(media_type, url=uri, own=own)
    if key := next((k for k, v in part.items() if type(v) is str and v.strip()), None):
        raise InvalidInput(f"a part's `{key[:40]}` holds text that would go unread")
    # The log's own `toolCall` is for the host to answer, and Gemini's is not.
    label = f"gemini_{next(iter(part))}"
    return Opaque(label, {**own, "type": label})


def _read_result(given: JsonObject) -> ToolResult:
    if not given:
        raise InvalidInput("a `functionResponse` is not an object")
    response = given.get("response")
    fields, own = as_object(response), {}
    said = fields.get("output", fields.get("error")) if len(fields) == 1 else None
    if type(said) is not str:
        said, own = spelled_out(response), {"isJson": True}
    is_error = _is_failure(fields) or fields in ({"error": ""}, {"error": {}})
    parts = [text(said), *_read_parts(given.get("parts"))]
    call_id, name = as_text(given.get("id")), as_text(given.get("name"))
    return tool_result(call_id, name, parts, is_error=is_error, own=own)


def _is_failure(response: JsonObject) -> bool:
    outputs = (response.get("result"), response.get("output"))
    return reports_failure(response) or any(map(is_failed_mcp_result, outputs))


def _reply(message: Message) -> list[JsonObject]:
    is_own, stand_in = message.api == API, STAND_IN
    written: list[JsonObject] = []
    for part in message.parts:
        signature = signature_of(part) if is_own else ""
        if type(part) is ToolCall:
            piece = {"functionCall": {"id": part.id, "name": part.name, "args": part.arguments}}
            # Only a reply's first call is checked.
            signature, stand_in = signature or stand_in, ""
        elif type(part) is not Thinking:
            piece = _input(part) if is_own else {"text": as_words(part)}
        elif is_own and part.text.strip():
            piece = {"text": part.text, "thought": True}
        elif signature:
            piece = {"text": part.text}
        else:
            continue
        written.append({**piece, "thoughtSignature": signature} if signature else piece)
    return written


def _result(result: ToolResult, attached: list[JsonObject]) -> JsonObject:
    words = words_of_result(result, _input, attached)
    response = unwrapped(words) if result.block.get("isJson") else None
    if type(response) is not dict or _is_failure(as_object(response)) != result.is_error:
        response = {"error" if result.is_error else "output": words}
    return {"functionResponse": {"id": result.call_id, "name": result.name, "response": response}}


def _input(part: Part) -> JsonObject:
    if type(part) is Text:
        return {"text": part.text}
    own = as_object(part.block.get(_PART))
    if type(part) is not Media or "fileData" in own:
        return own or {"text": as_words(part)}
    kind = part.media_type
    if _PART in part.block or kind in _INLINE_TYPES or kind.startswith(_INLINE_FAMILIES):
        if part.data:
            return {**own, "inlineData": {"mimeType": kind, "data": part.data}}
        if part.url.startswith("https://") and "*" not in kind:
            return {"fileData": {"mimeType": kind, "fileUri": part.url}}
    return {"text": as_words(part)}
