"""What Responses, Gemini and Bedrock refuse in a request. It shares no code with the writers.

Shapes are checked against the official clients' types, and order and content against the
providers' documentation and error messages.
"""

import base64
import re
from functools import cache
from itertools import groupby

from pydantic import ValidationError

from .provider_rules import TOOL_NAME, _require, _require_shape

ANSWERED_BY = {
    **{
        f"{tool}_call": f"{tool}_call_output"
        for tool in ("function", "custom_tool", "computer", "shell", "local_shell", "apply_patch")
    },
    "video_read_call": "video_read_call_output",
    "video_metadata_call": "video_metadata_call_output",
    "tool_search_call": "tool_search_output",
    "mcp_approval_request": "mcp_approval_response",
}


def check_responses(request, *, owed=False):
    from openai.types.responses import ResponseInputItemParam, ToolParam

    items = request.get("input")
    _require(items, "input: the array is empty")
    for tool in request.get("tools", []):
        _require_shape(tool, ToolParam, "tools")
    waiting, ids = [], set()
    for index, item in enumerate(items):
        at, kind = f"input.{index}", item.get("type")
        _require_shape(_as_typed(item), ResponseInputItemParam, at)
        _require(item.get("id") not in ids, f"{at}: duplicate item found")
        ids |= {item.get("id")} - {None, "__fake_id__"}
        call_id = item.get("call_id") or item.get("approval_request_id") or item.get("id")
        if kind == "reasoning":
            led_to = next((i for i in items[index:] if i.get("type") != "reasoning"), None)
            _require(led_to and _is_output(led_to), f"{at}: reasoning lacks its following item")
        elif item.get("execution") == "server":
            continue
        elif kind in ANSWERED_BY:
            _require(0 < len(call_id or "") <= 64, f"{at}: invalid call_id")
            _require(TOOL_NAME.fullmatch(item.get("name", "tool")), f"{at}: invalid name")
            waiting.append((ANSWERED_BY[kind], call_id))
        elif kind in ANSWERED_BY.values():
            _require((kind, call_id) in waiting, f"{at}: no tool call found for this output")
            waiting.remove((kind, call_id))
    _require(not waiting, f"input: no tool output found for {waiting}")
    _require(not (owed and _is_output(items[-1])), "input: it ends with the model's own output")


def _is_output(item):
    is_answer = item.get("type") in ANSWERED_BY.values() and item.get("execution") != "server"
    return not is_answer and item.get("role", "assistant") == "assistant"


def _as_typed(item):
    """Where recordings, or the Agents SDK, show that the API takes more than its types."""
    typed = {key: value for key, value in item.items() if (key, value) != ("status", None)}
    # The Agents SDK takes this out before it sends an item, as it does its fake ids.
    typed.pop("provider_data", None)
    if item.get("type") == "local_shell_call_output":
        typed["id"] = typed.pop("call_id", item.get("id"))
    return {"id": "rs", **typed} if item.get("encrypted_content") else typed


def check_gemini(request, *, owed=False):
    from google.genai import types

    _require(request.get("contents"), "contents is not specified")
    try:
        contents = [types.Content.model_validate(each) for each in request["contents"]]
        types.Content.model_validate(request.get("systemInstruction", {}))
        for tool in request.get("tools", []):
            types.Tool.model_validate(tool)
    except ValidationError as error:
        _require(False, f"invalid JSON payload: {error}")
    for content in contents:
        _require(content.role in ("user", "model", None), "use a valid role: user, model")
        _require(content.parts, "contents.parts must not be empty")
        for part in content.parts:
            _require(part.model_dump(exclude_none=True) not in ({}, {"text": ""}), "empty part")
    calls = []
    # Recordings show that adjacent turns of the model's count as one.
    for index, (is_model, run) in enumerate(groupby(contents, lambda c: c.role == "model")):
        turns = list(run)
        if is_model:
            calls = [p.function_call.name for t in turns for p in t.parts if p.function_call]
            _require(index or not calls, "a function call must come right after a user turn")
            continue
        for turn in turns:
            names = [p.function_response.name for p in turn.parts if p.function_response]
            _require(sorted(names) == sorted(calls), "responses must match the calls before them")
            calls = []
    _require(not calls, "function calls have no responses")
    _require(not (owed and contents[-1].role == "model"), "the request must end with a user turn")


@cache
def _converse():
    from botocore.session import Session

    return Session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape


def check_bedrock(request, *, owed=False):
    from botocore.validate import ParamValidator

    body = {key: request[key] for key in ("messages", "system", "toolConfig") if key in request}
    if "tools" in request:
        body["toolConfig"] = {"tools": request["tools"]}
    report = ParamValidator().validate({"modelId": "any", **body}, _converse())
    _require(not report.has_errors(), report.generate_report())
    messages = request.get("messages")
    _require(messages and messages[0]["role"] == "user", "it must start with a user message")
    waiting, names = [], []
    for index, message in enumerate(messages):
        at, blocks = f"messages.{index}", message["content"]
        _require(blocks, f"{at}: the content field is empty")
        for block in blocks:
            _check_block(at, block, names)
        if message["role"] == "assistant":
            _require(messages[index - 1]["role"] == "assistant" or not waiting, f"{at}: no results")
            _require(not any({"image", "document"} & b.keys() for b in blocks), f"{at}: a file")
            uses = [block["toolUse"] for block in blocks if "toolUse" in block]
            waiting += [use["toolUseId"] for use in uses if use.get("type") != "server_tool_use"]
            _require(len(set(waiting)) == len(waiting), f"{at}: duplicate toolUse ids")
            continue
        answered = [block["toolResult"]["toolUseId"] for block in blocks if "toolResult" in block]
        _require(sorted(answered) == sorted(waiting), f"{at}: expected toolResults for {waiting}")
        _require(all("toolResult" in b for b in blocks[: len(answered)]), f"{at}: results first")
        kinds, waiting = {kind for block in blocks for kind in block}, []
        _require("text" in kinds or "document" not in kinds, f"{at}: a document needs a text")
    _require(not waiting, f"expected toolResults for {waiting}")
    _require(len(set(names)) == len(names), "messages can't contain duplicate document names")
    _require(not (owed and messages[-1]["role"] == "assistant"), "it must end with a user message")


def _check_block(at, block, names):
    [(kind, body)] = block.items()
    if kind == "text":
        _require(body.strip(), f"{at}: the text field is blank")
    elif kind == "toolUse":
        _require(re.fullmatch(r"[\w.:-]{1,64}", body["toolUseId"]), f"{at}: invalid toolUseId")
        _require(TOOL_NAME.fullmatch(body["name"]), f"{at}: invalid tool name")
        _require(isinstance(body["input"], dict), f"{at}: the input must be a JSON object")
    elif kind == "toolResult":
        _require(body["content"] or body.get("status") != "error", f"{at}: an error is empty")
        for inner in body["content"]:
            _check_block(at, inner, names)
    elif kind == "document":
        is_plain = re.fullmatch(r"([A-Za-z0-9()\[\]-] ?)+", body["name"])
        _require(is_plain, f"{at}: invalid document name")
        names.append(body["name"])
    elif kind == "image":
        _require(body["format"] in ("png", "jpeg", "gif", "webp"), f"{at}: invalid image format")
        data = body["source"].get("bytes", b"")
        data = base64.b64decode(data) if isinstance(data, str) else data
        _require(not data.startswith((b"iVBO", b"/9j/")), f"{at}: the image is encoded twice")


RULES = {"responses": check_responses, "gemini": check_gemini, "bedrock": check_bedrock}
