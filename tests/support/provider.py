"""A scripted model on loopback. It speaks OpenAI Chat Completions and Anthropic Messages.

    with Provider() as provider:
        provider.script(Reply("Try this.", Call("problem", {...})), Failure(500))
        OpenAI(base_url=provider.openai_url, api_key="x")
        Anthropic(base_url=provider.anthropic_url, api_key="x")

Each valid request takes the next scripted answer; an invalid one gets a 400 and takes none.
The clients retry a 429 or 5xx unless they have `max_retries=0`.
"""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from .provider_limits import media_fault, overflow
from .provider_rules import Rejected, check
from .provider_wire import WIRES, Call, Thinking

__all__ = ["Call", "Failure", "Hold", "Provider", "Reply", "Thinking"]

PATIENCE = 30


class Hold:
    """Pauses a reply until `release`. One that is never released is a stall."""

    def __init__(self):
        self.reached = threading.Event()
        self.released = threading.Event()

    def wait(self):
        """Until the server has come to this point."""
        assert self.reached.wait(PATIENCE), "no request reached the hold"

    def release(self):
        self.released.set()


class Reply:
    """Parts are texts, `Thinking`s, `Call`s and `Hold`s; a stream sends what precedes a `Hold`.
    A `Failure` among them is an error event inside a stream.

    `cut` drops the connection before the reply's end; `cut="clean"` ends the HTTP body properly,
    yet without the protocol's last events. `truncated` stops it at the token limit. `extra` adds
    keys to an Anthropic message, and `reason` is a stop reason in the provider's own word.
    """

    def __init__(self, *parts, cut=False, truncated=False, usage=(11, 7), extra=None, reason=None):
        self.parts, self.cut, self.truncated, self.usage = parts, cut, truncated, usage
        self.extra, self.reason = extra or {}, reason


@dataclass
class Failure:
    status: int = 500
    message: str = "The scripted failure."
    # The whole body, for a server that words its errors in its own way.
    body: dict | None = None


class Provider(ThreadingHTTPServer):
    """`requests` holds the body of every request, and `rejections` the reason for each 400.

    `otherwise` is a function from a request's body to its answer, for when the script runs out.
    `serves` is the model's name in replies, if not the one that was asked for. A request of more
    tokens than `window` is refused, which is no rejection, since a client cannot know it.
    """

    request_queue_size = 512
    serves = None
    window = None

    def __init__(self, *answers, otherwise=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.anthropic_url = f"http://127.0.0.1:{self.server_port}"
        self.openai_url = f"{self.anthropic_url}/v1"
        self.requests, self.rejections = [], []
        self.otherwise = otherwise or (lambda body: Failure(400, "The script has run out."))
        self.answers = deque(answers)
        self.signed, self.parted = {}, set()
        self.numbers = count(1)
        self.closing = threading.Event()

    def script(self, *answers):
        self.answers.extend(answers)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def answer_to(self, api, body):
        self.requests.append(body)
        try:
            check(api, body, signed=self.signed, parted=self.parted, owed=True)
            if fault := media_fault(api, body):
                raise Rejected(fault)
        except Rejected as rejection:
            self.rejections.append(str(rejection))
            return Failure(400, str(rejection))
        if words := overflow(api, body, self.window):
            return Failure(400, words)
        try:
            return self.answers.popleft()
        except IndexError:
            return self.otherwise(body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        # A client that has timed out or been killed is part of some scripts.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        paths = {"/v1/chat/completions": "openai", "/v1/messages": "anthropic"}
        api = paths.get(self.path.partition("?")[0])
        if api is None:
            self.send_error(404)
            return
        answer = self.server.answer_to(api, body)
        if isinstance(answer, Failure):
            self._send_json(answer.status, answer.body or WIRES[api].error(answer))
            return
        if self.server.serves:
            body = {**body, "model": self.server.serves}
        wire = WIRES[api](answer, body, next(self.server.numbers), self.server)
        if body.get("stream"):
            self._stream(wire, answer)
            return
        for part in answer.parts:
            if isinstance(part, Hold):
                self._pause(part)
        self._send_json(200, wire.whole(), cut=answer.cut)

    def _send_json(self, status, value, *, cut=False):
        data = json.dumps(value).encode()
        self._start(status, {"Content-Type": "application/json", "Content-Length": len(data)})
        self.wfile.write(data[: len(data) // 2] if cut else data)
        self.close_connection |= bool(cut)

    def _stream(self, wire, reply):
        self._start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self._send_events(wire.opening())
        for part in reply.parts:
            if isinstance(part, Hold):
                self._pause(part)
            elif isinstance(part, Failure):
                self._send_events([f"event: error\ndata: {json.dumps(wire.error(part))}"])
            else:
                self._send_events(wire.events_of(part))
        if not reply.cut:
            self._send_events(wire.closing())
        if reply.cut is True:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send_events(self, events):
        for event in events:
            data = f"{event}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _pause(self, hold):
        hold.reached.set()
        while not hold.released.wait(0.02):
            if self.server.closing.is_set():
                raise ConnectionAbortedError
