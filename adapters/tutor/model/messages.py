"""The repaired transcript as pydantic-ai's messages, and its response as a record message."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import Model
from pydantic_ai.models.wrapper import WrapperModel

from ....domain import wording
from ....domain.messages import is_call, tool_call
from ....domain.values import JsonObject, as_object, as_text
from ....projections.hidden_text import filtered
from ....projections.transcript import anthropic, openai
from ....projections.transcript.foreign import as_words
from ....projections.transcript.neutral import (
    AssistantMessage,
    Block,
    Message,
    ToolResult,
    UserMessage,
)
from ....projections.transcript.thinking import (
    REASONING_FIELDS,
    THINKING_TYPES,
    is_signed,
    thought_of,
)
from ...formats.provider import arguments_from, usage_of
from .media import GEMINI_API, RESPONSES_API, content_of

# By name, because importing a model's class needs its provider's library.
_APIS = {
    "AnthropicModel": anthropic.API,
    "OpenAIChatModel": openai.API,
    "OpenAIResponsesModel": RESPONSES_API,
    "GoogleModel": GEMINI_API,
}
# pydantic-ai's id for Anthropic's redacted thinking.
_REDACTED = "redacted_thinking"
# By this pydantic-ai knows that Anthropic must be told to drop stale thinking in this chat.
_DROPPED = "input_transformations"
# Mistral, Mixtral, Ministral, Magistral, Devstral and so on.
_MISTRAL = re.compile(r"[sx]tral(?![a-z])", re.IGNORECASE)


def api_of(model: Model) -> str:
    while isinstance(model, WrapperModel):
        model = model.wrapped
    known = (_APIS[kind.__name__] for kind in type(model).__mro__ if kind.__name__ in _APIS)
    return next(known, "pydantic-ai")


def history(messages: list[Message], model: Model) -> list[ModelMessage]:
    """Neighbours of one role are joined, since Gemini takes a call only after a user's turn."""
    api, joined = api_of(model), list[ModelMessage]()
    for message in messages:
        last = joined[-1] if joined else None
        if isinstance(message, AssistantMessage):
            if isinstance(last, ModelResponse):
                # Thinking must open a reply.
                parts = _response(message, None).parts
                last.parts = [*last.parts, *parts]
            else:
                joined.append(_response(message, model if message.api == api else None))
        elif isinstance(last, ModelRequest):
            last.parts = [*last.parts, _request_part(message, api, model.system)]
        else:
            joined.append(ModelRequest([_request_part(message, api, model.system)]))
    # A server may answer to any name, and give the model's own only in its replies.
    served = next(
        (m.model for m in reversed(messages) if isinstance(m, AssistantMessage) and m.model), ""
    )
    if api == openai.API and _MISTRAL.search(f"{model.model_name} {served}"):
        return list(_alternating(joined))
    return joined


def _alternating(messages: list[ModelMessage]) -> Iterator[ModelMessage]:
    """Mistral's templates want a reply with no call between any two messages of the user's."""
    for message in messages:
        if isinstance(message, ModelResponse):
            yield message
            continue
        results = [part for part in message.parts if isinstance(part, ToolReturnPart)]
        said: list[UserContent] = []
        for part in message.parts:
            if isinstance(part, UserPromptPart):
                said += [part.content] if isinstance(part.content, str) else part.content
        if results:
            yield ModelRequest(results)
        if results and said:
            yield ModelResponse([TextPart(wording.FILLER)])
        if said:
            yield ModelRequest([UserPromptPart(said)])


def _request_part(message: UserMessage | ToolResult, api: str, system: str) -> ModelRequestPart:
    items = [content_of(block, api, system) for block in message.content] or [""]
    content = items[0] if len(items) == 1 and isinstance(items[0], str) else items
    if isinstance(message, UserMessage):
        return UserPromptPart(content)
    outcome = "failed" if message.is_error else "success"
    return ToolReturnPart(message.name, content, message.call_id, outcome=outcome)


def _response(message: AssistantMessage, same_api: Model | None) -> ModelResponse:
    """Thinking and a provider's own fields go back only to where they came from."""
    response = ModelResponse([], model_name=message.model or None)
    provider = None
    if same_api:
        response.provider_name = message.provider or same_api.system
        response.canonical_system = as_text(message.logged.get("canonicalSystem")) or None
        if same_api.accepts_stateless_artifacts(response):
            provider = response.provider_name
            response.provider_details = as_object(message.logged.get("providerDetails")) or None
    # OpenAI refuses an item's id without the reasoning item that led to it, which a cut removes.
    keeps_ids = any(is_signed(block) for block in message.content)
    parts: list[ModelResponsePart] = [
        ThinkingPart(text, id=field, provider_name=provider)
        for field in REASONING_FIELDS
        if provider and (text := as_text(message.logged.get(field)))
    ]
    for block in message.content:
        own: dict[str, Any] = {}
        if provider:
            details = as_object(block.get("providerDetails"))
            if "extra_content" in block:
                details = {**details, "extra_content": block["extra_content"]}
            part_id = block.get("partId") if keeps_ids else None
            own = {"id": part_id, "provider_name": provider, "provider_details": details or None}
        if is_call(block):
            parts.append(ToolCallPart(block["name"], block["arguments"], block["id"], **own))
        elif block["type"] not in THINKING_TYPES:
            parts.append(TextPart(as_words(block)["text"], **own))
        elif own and (thinking := _thinking_part(block, own)):
            parts.append(thinking)
    response.parts = parts
    return response


def _thinking_part(block: Block, own: dict[str, Any]) -> ThinkingPart | None:
    thought = thought_of(block)
    own["id"] = _REDACTED if thought.is_redacted else thought.field or own["id"]
    # With nothing to know it by, pydantic-ai would send it as the reply's text.
    if not (thought.signature or own["id"] or own["provider_details"]):
        return None
    return ThinkingPart(thought.text, signature=thought.signature or None, **own)


def record_message(response: ModelResponse, model: Model) -> JsonObject:
    content = [block for part in response.parts for block in _blocks(part)]
    usual_stop = "toolUse" if any(map(is_call, content)) else "stop"
    dropped = (response.provider_details or {}).get(_DROPPED)
    return {
        "role": "assistant",
        "content": content,
        "stopReason": "length" if response.finish_reason == "length" else usual_stop,
        "api": api_of(model),
        "canonicalSystem": response.canonical_system,
        "responseId": response.provider_response_id,
        **cost_of(response),
        **({"providerDetails": {_DROPPED: dropped}} if dropped else {}),
    }


def cost_of(response: ModelResponse) -> JsonObject:
    usage = response.usage
    # pydantic-ai counts cached tokens inside the input's; a record counts them apart.
    fresh = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
    counts = usage_of(fresh, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens)
    return {"provider": response.provider_name, "model": response.model_name, "usage": counts}


def _blocks(part: ModelResponsePart) -> list[Block]:
    if not isinstance(part, TextPart | ThinkingPart | ToolCallPart):
        return []
    details = dict(part.provider_details or {})
    # `content` is the id of thinking that was found between tags in the text.
    own = {"partId": part.id if part.id != "content" else None, "providerDetails": details}
    blocks: list[Block] = []
    if isinstance(part, ToolCallPart):
        own["extra_content"] = details.pop("extra_content", None)
        blocks.append(tool_call(part.tool_call_id, part.tool_name, arguments_from(part.args or {})))
    elif isinstance(part, ThinkingPart):
        field = part.id if part.id in REASONING_FIELDS else None
        own |= {"thinkingSignature": part.signature or field, "redacted": part.id == _REDACTED}
        blocks.append({"type": "thinking", "thinking": part.content})
    else:
        text = filtered(part.content)
        if text.hidden:
            blocks.append({"type": "thinking", "thinking": text.hidden})
        blocks.append({"type": "text", "text": text.shown})
    blocks[-1] |= {key: value for key, value in own.items() if value}
    return blocks
