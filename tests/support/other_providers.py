"""Gemini, OpenAI's Responses and Bedrock's Converse on loopback.

An answer is a scripted `Reply` to stream, a `Failure`, a whole body, or a list of stream events.
"""

import base64
import json
import struct
import threading
import zlib
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from .other_rules import RULES
from .provider import Call, Failure, Thinking
from .provider_limits import media_fault, overflow
from .provider_rules import Rejected

PATHS = {"generatecontent": "gemini", "/responses": "responses", "/converse": "bedrock"}


class OtherProvider(ThreadingHTTPServer):
    """Refuses a history whose calls, results or signatures are out of place, with a 400."""

    window = None

    def __init__(self, *answers, otherwise=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.requests, self.rejections = deque(answers), [], []
        self.otherwise = otherwise or (lambda body: Failure(400, "The script has run out."))
        self.numbers = count(1)

    def answer_to(self, api, body):
        self.requests.append(body)
        faults = list(_faults(api, body))
        self.rejections += faults
        if words := next(iter(faults), None) or overflow(api, body, self.window):
            return Failure(400, words)
        return self.answers.popleft() if self.answers else self.otherwise(body)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = next(name for end, name in PATHS.items() if end in self.path.lower())
        answer, number = server.answer_to(name, body), next(server.numbers)
        if isinstance(answer, Failure):
            error = {"error": {"code": answer.status, "message": answer.message}}
            if name == "bedrock":
                error = {"__type": "ValidationException", "message": answer.message}
            self._send(answer.status, "application/json", json.dumps(answer.body or error))
            return
        if isinstance(answer, dict):
            self._send(200, "application/json", json.dumps(answer))
            return
        sent = answer
        if not isinstance(answer, list):
            events = list((_gemini if name == "gemini" else _responses)(answer, number))
            sent = events[:-1] if answer.cut else events
        if name == "bedrock":
            self._send(200, "application/vnd.amazon.eventstream", b"".join(map(_frame, sent)))
        else:
            lines = (f"data: {json.dumps(event)}\n\n" for event in sent)
            self._send(200, "text/event-stream", "".join(lines))

    def _send(self, status, media_type, text):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.end_headers()
        self.wfile.write(text if isinstance(text, bytes) else text.encode())


def _faults(name, body):
    try:
        RULES[name](body, owed=True)
    except Rejected as rejection:
        yield str(rejection)
    yield from filter(None, [media_fault(name, body)])
    if name != "bedrock":
        yield from _gemini_faults(body) if name == "gemini" else _responses_faults(body)


def _frame(event):
    """One message of AWS's binary event stream."""
    [(kind, payload)] = event.items()
    named = {":message-type": "event", ":event-type": kind}
    headers = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode())
        for k, v in named.items()
    )
    body = headers + json.dumps(payload).encode()
    lengths = struct.pack(">II", len(body) + 16, len(headers))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + body
    return message + struct.pack(">I", zlib.crc32(message))


def gemini_signature(number):
    return base64.b64encode(f"signature-{number}".encode()).decode()


def _gemini_faults(body):
    """Those of a model that checks signatures."""
    for turn in body["contents"]:
        called = [part for part in turn["parts"] if "functionCall" in part]
        if called and not called[0].get("thoughtSignature"):
            yield "a function call is missing its thought signature"


def _gemini(reply, number):
    signed = {"thoughtSignature": gemini_signature(number)}
    for part in reply.parts:
        if isinstance(part, Call):
            wire, signed = (
                {"functionCall": {"name": part.name, "args": part.arguments}, **signed},
                {},
            )
        elif isinstance(part, Thinking):
            wire = {"text": part.text, "thought": True}
        else:
            wire = {"text": part}
        yield {"candidates": [{"content": {"role": "model", "parts": [wire]}}]}
    last = {"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}
    usage = dict(zip(("promptTokenCount", "candidatesTokenCount"), reply.usage, strict=True))
    yield {"candidates": [last], "usageMetadata": usage}


def _responses_faults(body):
    """Those of a model that always reasons."""
    items = body["input"]
    reasoned = {i["id"].split("_")[1] for i in items if i.get("type") == "reasoning"}
    for item in items:
        if item.get("id") and item["id"].split("_")[1] not in reasoned:
            yield f"item {item['id']} was provided without its required reasoning item"


def _responses(reply, number):
    response = {"id": f"resp_{number}", "object": "response", "created_at": 1, "output": []}
    response["model"] = "gpt-5.5"
    yield {"type": "response.created", "response": {**response, "status": "in_progress"}}
    for index, part in enumerate(reply.parts):
        if isinstance(part, Call):
            named = {"call_id": f"call_{number}_{index}", "name": part.name}
            kind, prefix, empty = "function_call", "fc", {**named, "arguments": ""}
            whole = {**named, "arguments": part.written}
            delta = {"type": "response.function_call_arguments.delta", "delta": part.written}
        elif isinstance(part, Thinking):
            kind, prefix, empty = "reasoning", "rs", {"summary": []}
            summary = [{"type": "summary_text", "text": part.text}]
            whole = {"summary": summary, "encrypted_content": f"signature-{number}"}
            delta = {"type": "response.reasoning_summary_text.delta", "delta": part.text}
        else:
            kind, prefix, empty = "message", "msg", {"role": "assistant", "content": []}
            whole = {**empty, "content": [{"type": "output_text", "text": part, "annotations": []}]}
            delta = {"type": "response.output_text.delta", "delta": part}
        item, at = {"type": kind, "id": f"{prefix}_{number}_{index}"}, {"output_index": index}
        yield {"type": "response.output_item.added", "item": item | empty, **at}
        yield {**delta, "item_id": item["id"], "content_index": 0, "summary_index": 0, **at}
        yield {"type": "response.output_item.done", "item": item | whole, **at}
    usage = dict(zip(("input_tokens", "output_tokens"), reply.usage, strict=True))
    done = {**response, "status": "completed", "usage": usage}
    yield {"type": "response.completed", "response": done}
