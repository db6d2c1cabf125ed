"""The AI SDK's `UIMessage` and `ModelMessage`, from version 4 on. Written as `UIMessage`.

One UI message holds several replies, called steps, and each call holds its own result.
"""

from typing import Any

from ...domain import wording
from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, SYSTEM, TOOL, USER, Message
from ...domain.parts import (
    AWAITS_APPROVAL,
    Opaque,
    Part,
    ToolCall,
    ToolResult,
    media,
    part_of,
    text,
    thinking,
    tool_call,
    tool_result,
)
from ...domain.values import JsonObject, as_list, as_object, as_text, spelled_out, text_of, without
from .base import (
    ErrorTest,
    Note,
    WrittenFormat,
    arguments_from,
    is_failed_mcp_result,
    listed,
    reports_failure,
    role_of,
)
from .vercel_writer import API, METADATA, VercelWriter

_DENIED = "The call was denied."
# On a call's block: where its message has it, counting on from `parts` into `toolInvocations`.
_PLACE = "partIndex"
_READ_KEYS = ("content", "parts", "toolInvocations", "experimental_attachments", "reasoning")
# The SDK shows these and sends them to no model.
_SHOWN_ONLY = ("data-", "source")
_FILES = ("file", "image", "media", "file-data", "file-url", "image-data", "image-url")
_OUTPUTS = ("text", "json", "content", "error-text", "error-json", "execution-denied")


class Vercel(WrittenFormat):
    name = "vercel"
    marks = frozenset(
        {"toolInvocations", "experimental_attachments", "content.parts", "content.toolInvocations"}
        | {f"parts.type={kind}" for kind in ("text", "file", "step-start", "tool-invocation")}
        | {f"content.type={kind}" for kind in ("reasoning", "step-start", "tool-invocation")}
        | {"parts.toolCallId", "parts.toolInvocation", "content.toolInvocation"}
        | {"content.toolCallId", "content.type=tool-call", "content.type=tool-result"}
        | {"content.image"}
    )
    hints = frozenset(
        {"content.mediaType", "content.providerOptions", "providerOptions"}
        | {"content.type=image", "content.type=file", "content.filename"}
    )
    system_keys = ("system", "instructions")
    blocks_key = "content"
    holder = {"role": "tool"}
    writer = VercelWriter

    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        role, body = role_of(item), _body(item)
        own = without(item, *_READ_KEYS)
        if body is not item:
            own = without(body, *_READ_KEYS) | own
        if "createdAt" in own:
            own.setdefault("timestamp", own["createdAt"])
        blocks = _blocks(body)
        words = _words_beside(body, blocks)
        if role == ASSISTANT:
            return _read_steps(body, blocks, words, own)
        if role == "tool":
            return _read_results([*blocks, *([text(words).block] if words else [])], own)
        parts: list[Part] = [text(words)] if words else []
        for block in blocks:
            if "toolCallId" in block or "toolInvocation" in block:
                raise InvalidInput(
                    f"`toolCallId` in a message of the role {role!r} would go unread"
                )
            if not _is_kept_aside(block, own):
                parts.append(_read_part(block))
        parts += map(_read_file, _objects(body, "experimental_attachments"))
        return [Message(role, parts, own | {"excludeFromContext": True} if role == "data" else own)]

    def is_result(self, piece: JsonObject) -> bool:
        return piece.get("type") == "tool-result" and "state" not in piece

    def fail(self, call: ToolCall, item: JsonObject, words: str) -> JsonObject | None:
        body, place = _body(item), call.block[_PLACE]
        blocks = _held(body)
        beyond = place - len(blocks)
        block = blocks[place] if beyond < 0 else body["toolInvocations"][beyond]
        if block.get("type") == "tool-call" and "state" not in block:
            result = {"type": "tool-result", "toolCallId": call.id, "toolName": call.name}
            if "args" in block:
                return result | {"result": words, "isError": True}
            return result | {"output": {"type": "error-text", "value": words}}
        if beyond >= 0 or "toolInvocation" in block:
            invocation = block.get("toolInvocation", block)
            invocation.setdefault("args", {})
            invocation.update(state="result", result={"error": words})
            return None
        for key in ("output", "preliminary", "inputEncoding"):
            block.pop(key, None)
        # The validator lets an error follow only an approval that was given.
        if not as_object(block.get("approval")).get("approved"):
            block.pop("approval", None)
        block.setdefault("input", {})
        block.update(state="output-error", errorText=words)
        return None

    def mended(self, items: list[JsonObject], note: Note) -> list[JsonObject]:
        kept: list[JsonObject] = []
        for item in items:
            is_empty = item.get("parts") == [] and not any(map(item.get, _READ_KEYS))
            if is_empty and item["role"] in (USER, SYSTEM):
                note(item, "dropped a message with no parts")
            else:
                _match_invocations(_body(item), note)
                kept.append(item)
        self._fail_overtaken(kept, note)
        return kept

    def _fail_overtaken(self, items: list[JsonObject], note: Note) -> None:
        """The SDK acts on an approval only at the history's end, and refuses one left behind.

        It passes over a UI message's request that nobody answered, so that one stays.
        """
        newest = max((n for n, item in enumerate(items) if item["role"] == ASSISTANT), default=-1)
        if newest < 0 or all(item["role"] != USER for item in items[newest:]):
            return
        reply, blocks = items[newest], _held(_body(items[newest]))
        read = [m for item in items[newest:] for m in self.read_message(item, bool)]
        answered = {p.call_id for m in read for p in m.parts if type(p) is ToolResult}
        results: list[JsonObject] = []
        for call in (call for message in read for call in message.calls):
            waits = AWAITS_APPROVAL in call.block and call.id not in answered
            if waits and blocks[call.block[_PLACE]].get("state") != "approval-requested":
                results += filter(None, [self.fail(call, reply, wording.INTERRUPTED)])
                note(reply, f"gave the {call.name} call {call.id!r} an errored result")
        if results:
            items[newest + 1 : newest + 1] = self.holding(results)


def _body(item: JsonObject) -> JsonObject:
    """Some stores keep all but the id and the role inside `content`."""
    inner = as_object(item.get("content"))
    return inner if "parts" in inner or "toolInvocations" in inner else item


def _held(body: JsonObject) -> list[Any]:
    return listed(body.get("parts") or body.get("content"))


def _objects(body: JsonObject, key: str) -> list[JsonObject]:
    given = body.get(key)
    found = listed(given)
    if given and not (found and all(type(each) is dict for each in found)):
        raise InvalidInput(f"its `{key}` is not a list of objects")
    return found


def _blocks(body: JsonObject) -> list[JsonObject]:
    content = body.get("content")
    if not body.get("parts"):
        return _objects(body, "content") if listed(content) else []
    blocks = _objects(body, "parts")
    if type(content) is list and content != blocks:
        ids = {as_text(_invocation(block).get("toolCallId")) for block in blocks}
        for block in map(_invocation, _objects(body, "content")):
            if "toolCallId" in block and as_text(block["toolCallId"]) not in ids:
                raise InvalidInput("its `content` has a call or a result that its `parts` lack")
    return blocks


def _invocation(block: JsonObject) -> JsonObject:
    return as_object(block.get("toolInvocation")) or block


def _words_beside(body: JsonObject, blocks: list[JsonObject]) -> str:
    """What `content` says and the parts do not. Mostly it repeats them, or the last of them."""
    content = body.get("content")
    if not content or content is blocks:
        return ""
    given = listed(content)
    words = text_of(given) if given else spelled_out(content)
    texts = [as_text(b.get("text")) for b in blocks if b.get("type", "text") == "text"]
    said = "".join(texts)
    if words == said or "".join(words.split()) in "".join(said.split()):
        return ""
    rest, start = list[str](), 0
    for each in texts:
        if (found := words.find(each, start)) < 0:
            break
        rest.append(words[start:found])
        start = found + len(each)
    return "".join([*rest, words[start:]])


def _is_kept_aside(block: JsonObject, own: JsonObject) -> bool:
    kind = as_text(block.get("type"))
    if kind.startswith(_SHOWN_ONLY) or kind == "tool-approval-request":
        own.setdefault("otherParts", []).append(block)
        return True
    return kind == "step-start"


class _Steps:
    """Gathers one assistant message's replies, each followed by its results."""

    def __init__(self, own: JsonObject) -> None:
        self.messages: list[Message] = []
        self.parts: list[Part] = []
        self.results: list[Part] = []
        self.calls = 0
        # Version 4's number for the step of the newest call, or None.
        self.number: Any = None
        self._own = own
        self.dated = {"timestamp": own["timestamp"]} if "timestamp" in own else {}

    def end(self, stop_reason: str = "stop") -> None:
        if self.parts or stop_reason != "stop":
            own = dict(self.dated) if self.messages else self._own
            own.update(api=API, stopReason="toolUse" if self.calls else stop_reason)
            self.messages.append(Message(ASSISTANT, self.parts, own))
        if self.results:
            self.messages.append(Message(TOOL, self.results))
        self.parts, self.results, self.calls, self.number = [], [], 0, None

    def invoke(self, invocation: JsonObject, place: int) -> None:
        number = invocation.get("step") or 0
        if self.number not in (None, number):
            self.end()
        self.number = number
        self.call(invocation, place, awaits_approval=False)

    def call(self, block: JsonObject, place: int, *, awaits_approval: bool) -> None:
        get = block.get
        call_id = as_text(get("toolCallId"))
        name = as_text(get("toolName")) or as_text(get("type")).removeprefix("tool-")
        arguments = get("input", get("args", get("rawInput")))
        own: JsonObject = {_PLACE: place, **_metadata(block, "callProviderMetadata")}
        if awaits_approval:
            own[AWAITS_APPROVAL] = True
        self.parts.append(tool_call(call_id, name, arguments_from(arguments), own))
        self.calls += 1
        if outcome := _outcome(block):
            parts, is_error = outcome
            self.results.append(
                tool_result(call_id, name, parts, is_error=is_error, own=self.dated)
            )


def _read_steps(
    body: JsonObject, blocks: list[JsonObject], words: str, own: JsonObject
) -> list[Message]:
    steps = _Steps(own)
    invocations = _objects(body, "toolInvocations") if "toolInvocations" in body else []
    # Version 4 lists each call twice, and an app may have updated only one of the two.
    unseen = {_key(each): each for each in invocations}
    if (thought := body.get("reasoning")) and all(b.get("type") != "reasoning" for b in blocks):
        steps.parts.append(thinking(spelled_out(thought)))
    # With no parts to give the order, the SDK takes the text to follow the results.
    ends_on_words = invocations and not blocks and all("result" in each for each in invocations)
    if words and not ends_on_words:
        steps.parts.append(text(words))
    asked = {
        as_text(b.get("toolCallId")) for b in blocks if b.get("type") == "tool-approval-request"
    }
    called: set[str] = set()
    has_providers_result = has_hosts_result = False
    for place, block in enumerate(blocks):
        kind = block.get("type")
        if kind == "text":
            if steps.number is not None:
                steps.end()
            steps.parts.append(_read_part(block))
        elif kind == "step-start":
            steps.end()
        elif "toolInvocation" in block:
            if not (invocation := as_object(block["toolInvocation"])):
                raise InvalidInput("a part's `toolInvocation` is not an object")
            twin = unseen.pop(_key(invocation), invocation)
            steps.invoke(invocation if "result" in invocation else invocation | twin, place)
        elif kind == "steering-message":
            steps.end()
            said = [_read_part(each) for each in _objects(block, "parts")]
            steps.messages.append(Message(USER, said, steps.dated))
        elif kind == "tool-result" and "state" not in block:
            if as_text(block.get("toolCallId")) in called:
                steps.results.append(_read_result(block, steps.dated))
                has_hosts_result = True
            else:
                steps.parts.append(Opaque(kind, block))
                has_providers_result = True
        elif _is_kept_aside(block, own):
            continue
        elif block.get("providerExecuted") or not _is_call(block):
            steps.parts += _read_thinking(block) if kind == "reasoning" else [_read_part(block)]
        else:
            call_id = as_text(block.get("toolCallId"))
            called.add(call_id)
            unseen.pop(_key(block), None)
            steps.call(
                block, place, awaits_approval=bool(block.get("approval")) or call_id in asked
            )
    if has_hosts_result and has_providers_result:
        raise InvalidInput("its `tool-result` parts are both the provider's and the host's")
    for place, invocation in enumerate(invocations, len(blocks)):
        if _key(invocation) in unseen:
            steps.invoke(invocation, place)
    if words and ends_on_words:
        steps.end()
        steps.parts.append(text(words))
    steps.parts += map(_read_file, _objects(body, "experimental_attachments"))
    # A stream that broke before its first part leaves an empty message, and a reply still owed.
    steps.end("stop" if steps.parts or steps.messages else "error")
    return steps.messages


def _key(invocation: JsonObject) -> tuple[str, str]:
    return as_text(invocation.get("toolCallId")), as_text(invocation.get("step") or 0)


def _is_call(block: JsonObject) -> bool:
    is_call = as_text(block.get("type")).startswith(("tool-", "dynamic-tool"))
    if "toolCallId" in block and not is_call:
        raise InvalidInput("a part has a `toolCallId`, but not the `type` of a call")
    return is_call


def _outcome(block: JsonObject) -> tuple[list[Part], bool] | None:
    """The result that a call's own part holds, and whether it is errored."""
    state, approval = block.get("state"), as_object(block.get("approval"))
    if state == "output-available":
        output = block.get("output")
        # A tool that streams its output was cut before the last of it.
        return None if block.get("preliminary") else (_said(output), is_failed_mcp_result(output))
    if state == "output-error":
        return _said(block.get("errorText")), True
    if state == "output-denied" or approval.get("approved") is False:
        return _said(approval.get("reason") or _DENIED), True
    if "result" in block:
        result = block["result"]
        return _said(result), bool(block.get("isError", reports_failure(result)))
    if block.get("output") is not None or block.get("errorText"):
        raise InvalidInput(f"a call has an outcome, but its `state` is {state!r:.40}")
    return None


def _said(value: Any) -> list[Part]:
    return [text(words)] if (words := spelled_out(value)) else []


def _read_results(blocks: list[JsonObject], own: JsonObject) -> list[Message]:
    results: list[Part] = []
    others: list[JsonObject] = []
    for block in blocks:
        if block.get("type") == "tool-result":
            results.append(_read_result(block, own))
        elif block.get("type") == "tool-approval-response":
            others.append(block)
        else:
            raise InvalidInput("a tool message's `content` holds something other than results")
    aside = {**own, "customType": "tool-approval", "details": others, "excludeFromContext": True}
    messages = [Message("custom", [], aside)] if others else []
    return [*messages, Message(TOOL, results)] if results else messages


def _read_result(block: JsonObject, own: JsonObject) -> ToolResult:
    given = block.get("output")
    output = as_object(given)
    kind = as_text(output.get("type"))
    if kind not in _OUTPUTS:
        parts, is_error = _outcome({"result": given, **without(block, "output")}) or ([], False)
        if rich := _objects(block, "experimental_content"):
            parts = [_read_part(each) for each in rich]
    elif kind == "content":
        parts, is_error = [_read_part(each) for each in _objects(output, "value")], False
    elif kind == "execution-denied":
        parts, is_error = _said(output.get("reason") or _DENIED), True
    else:
        value = output.get("value")
        parts, is_error = _said(value), kind.startswith("error") or is_failed_mcp_result(value)
    call_id, name = as_text(block.get("toolCallId")), as_text(block.get("toolName"))
    return tool_result(call_id, name, parts, is_error=is_error, own=own)


def _metadata(block: JsonObject, key: str = METADATA) -> JsonObject:
    found = block.get(key) or block.get("providerOptions")
    return {METADATA: found} if found else {}


def _read_part(block: JsonObject) -> Part:
    kind = block.get("type")
    if kind == "text" or (kind is None and "text" in block):
        cited = {"citations": block["citations"]} if "citations" in block else {}
        return text(spelled_out(block.get("text")), **_metadata(block), **cited)
    if kind == "redacted-reasoning":
        return _read_thinking({"details": [block]})[0]
    return _read_file(block) if kind in _FILES else part_of(block)


def _read_thinking(block: JsonObject) -> list[Part]:
    """Version 4 has `details`, and beside them a `signature` or `data` that is Anthropic's."""
    parts: list[Part] = []
    for each in _objects(block, "details") or [block]:
        seal = {"signature": each.get("signature"), "redactedData": each.get("data")}
        seal = {key: value for key, value in seal.items() if value}
        own: JsonObject = {METADATA: {"anthropic": seal}} if seal else _metadata(each)
        parts.append(thinking(as_text(each.get("text") or each.get("reasoning")), **own))
    return parts


def _read_file(block: JsonObject) -> Part:
    get = block.get
    source = get("url") or get("data") or get("image")
    if tagged := as_object(source):
        if tagged.get("type") == "text":
            return text(as_text(tagged.get("text")))
        source = tagged.get("url") or tagged.get("data")
    if type(source) is not str:
        return part_of(block)
    media_type = as_text(get("mediaType") or get("mimeType") or get("contentType"))
    if media_type == "image" or (not media_type and as_text(get("type")).startswith("image")):
        media_type = "image/*"
    name = as_text(get("filename") or get("name"))
    # Base64 has no colon.
    if "url" in block or ":" in source[:40]:
        return media(media_type, url=source, name=name)
    return media(media_type, data=source, name=name)


def _match_invocations(body: JsonObject, note: Note) -> None:
    """Where version 4 lists a call twice, both get the result that either has."""
    twins = {_key(each): each for each in _objects(body, "toolInvocations")}
    for block in as_list(body.get("parts")) if twins else ():
        invocation = as_object(block.get("toolInvocation"))
        twin = twins.get(_key(invocation), invocation)
        if "result" in twin and "result" not in invocation:
            invocation.update(twin)
            note(body, f"copied the result for {twin.get('toolCallId')!r} into `parts`")
        elif invocation.get("result") == {"error": wording.INTERRUPTED}:
            twin.update(invocation)
