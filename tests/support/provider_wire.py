"""A scripted reply in each provider's wire format, whole and as server-sent events."""

import json
from dataclasses import dataclass
from itertools import count
from typing import Any

PIECE = 7


@dataclass
class Thinking:
    """Signed by Anthropic; `reasoning_content` from an OpenAI-compatible server."""

    text: str


@dataclass
class Call:
    """`arguments` that are a string go out as written. `extra` adds keys to an OpenAI call."""

    name: str
    arguments: Any
    id: str | None = None
    extra: dict | None = None

    @property
    def written(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


def _pieces(text):
    return [text[start : start + PIECE] for start in range(0, len(text), PIECE)]


class _Wire:
    def __init__(self, reply, request, number, server):
        self.reply, self.request, self.number, self.server = reply, request, number, server
        self.parts = [part for part in reply.parts if isinstance(part, str | Thinking | Call)]
        self.has_calls = any(isinstance(part, Call) for part in self.parts)
        self.indexes = count()

    def call_id(self, call, prefix, index):
        return f"{prefix}_{self.number}_{index}" if call.id is None else call.id


class OpenAIWire(_Wire):
    @staticmethod
    def error(failure):
        kind = "server_error" if failure.status >= 500 else "invalid_request_error"
        return {"error": {"message": failure.message, "type": kind, "param": None, "code": None}}

    def whole(self):
        text = "".join(part for part in self.parts if isinstance(part, str))
        message = {"role": "assistant", "content": text or None, "refusal": None, "annotations": []}
        for part in self.parts:
            if isinstance(part, Thinking):
                message["reasoning_content"] = message.get("reasoning_content", "") + part.text
            elif isinstance(part, Call):
                call = self._call(part, next(self.indexes), part.written)
                message.setdefault("tool_calls", []).append(call)
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason()}
        return self._envelope("chat.completion", [choice]) | {"usage": self._usage()}

    def opening(self):
        return [self._chunk({"role": "assistant", "content": ""})]

    def events_of(self, part):
        if isinstance(part, str):
            return [self._chunk({"content": piece}) for piece in _pieces(part)]
        if isinstance(part, Thinking):
            return [self._chunk({"reasoning_content": piece}) for piece in _pieces(part.text)]
        index = next(self.indexes)
        deltas = [self._call(part, index, "")]
        deltas += [{"function": {"arguments": piece}} for piece in _pieces(part.written)]
        return [self._chunk({"tool_calls": [{"index": index, **delta}]}) for delta in deltas]

    def closing(self):
        yield self._chunk({}, self._finish_reason())
        if self.request.get("stream_options", {}).get("include_usage"):
            last = self._envelope("chat.completion.chunk", []) | {"usage": self._usage()}
            yield f"data: {json.dumps(last)}"
        yield "data: [DONE]"

    def _call(self, call, index, arguments):
        function = {"name": call.name, "arguments": arguments}
        named = {"id": self.call_id(call, "call", index), "type": "function"}
        return {**named, "function": function, **(call.extra or {})}

    def _finish_reason(self):
        whole = "length" if self.reply.truncated else "tool_calls" if self.has_calls else "stop"
        return self.reply.reason or whole

    def _usage(self):
        given, made = self.reply.usage
        return {"prompt_tokens": given, "completion_tokens": made, "total_tokens": given + made}

    def _envelope(self, kind, choices):
        named = {"id": f"chatcmpl-{self.number}", "object": kind, "created": 1791000000}
        return {**named, "model": self.request["model"], "choices": choices}

    def _chunk(self, delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return f"data: {json.dumps(self._envelope('chat.completion.chunk', [choice]))}"


class AnthropicWire(_Wire):
    @staticmethod
    def error(failure):
        kinds = {
            400: "invalid_request",
            401: "authentication",
            429: "rate_limit",
            529: "overloaded",
        }
        kind = f"{kinds.get(failure.status, 'api')}_error"
        return {"type": "error", "error": {"type": kind, "message": failure.message}}

    def whole(self):
        content = [self._block(part, index) for index, part in enumerate(self.parts)]
        return self._message(content, self._stop_reason(), self.reply.usage[1])

    def opening(self):
        return [_event("message_start", message=self._message([], None, 1)), _event("ping")]

    def events_of(self, part):
        index = next(self.indexes)
        block = self._block(part, index)
        if isinstance(part, str):
            empty = {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(part)]
        elif isinstance(part, Thinking):
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _pieces(part.text)]
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        else:
            empty = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": p} for p in _pieces(part.written)
            ]
        return [
            _event("content_block_start", index=index, content_block=block | empty),
            *(_event("content_block_delta", index=index, delta=delta) for delta in deltas),
            _event("content_block_stop", index=index),
        ]

    def closing(self):
        delta = {"stop_reason": self._stop_reason(), "stop_sequence": None}
        usage = {"output_tokens": self.reply.usage[1]}
        return [_event("message_delta", delta=delta, usage=usage), _event("message_stop")]

    def _block(self, part, index):
        if isinstance(part, str):
            return {"type": "text", "text": part}
        if isinstance(part, Thinking):
            signature = f"signature-{self.number}-{index}"
            self.server.signed[signature] = part.text
            if index and isinstance(self.parts[index - 1], str):
                self.server.parted.add(signature)
            return {"type": "thinking", "thinking": part.text, "signature": signature}
        named = {"type": "tool_use", "id": self.call_id(part, "toolu", index), "name": part.name}
        return {**named, "input": part.arguments if isinstance(part.arguments, dict) else {}}

    def _stop_reason(self):
        return self.reply.reason or (
            "max_tokens" if self.reply.truncated else "tool_use" if self.has_calls else "end_turn"
        )

    def _message(self, content, stop_reason, output_tokens):
        return {
            "id": f"msg_{self.number}",
            "type": "message",
            "role": "assistant",
            "model": self.request["model"],
            "content": content,
            "stop_reason": stop_reason,
            "stop_sequence": None,
            "usage": {"input_tokens": self.reply.usage[0], "output_tokens": output_tokens},
            **self.reply.extra,
        }


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}"


WIRES = {"openai": OpenAIWire, "anthropic": AnthropicWire}
