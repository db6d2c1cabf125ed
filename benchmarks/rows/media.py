"""Photos, and the front ends' streams, which are posted the whole history each time."""

import base64
import io
from random import Random

from msgspec import json
from PIL import Image

from ..checks import expect
from ..harness import race, time_calls
from ..http_client import connections
from ..report import Line
from ..server import serving
from ..workload import Author

_SIZES = {"a small photo": (640, 480), "a 12-megapixel photo": (4000, 3000)}


def _photo(size, seed):
    """Smooth noise, which compresses about as a camera's picture does."""
    coarse = (size[0] // 8, size[1] // 8)
    noise = Image.frombytes("RGB", coarse, Random(seed).randbytes(3 * coarse[0] * coarse[1]))
    noise.resize(size).save(saved := io.BytesIO(), "JPEG", quality=80)
    images = [{"data": base64.b64encode(saved.getvalue()).decode(), "mimeType": "image/jpeg"}]
    return {"type": "text", "text": "Is this right?", "images": images}


async def photos(bench):
    rounds = bench.scale.slow_rounds

    async def post(path, _, watch):
        async with connections(port, 1) as (client,):
            with watch():
                await client.request(path, token, given if path.endswith("inputs") else None)

    async with bench.ours() as ours:
        log = ours.log
        with serving(ours.db) as (port, token):
            for name, size in _SIZES.items():
                given, chat = _photo(size, name), log.start_chat().id
                calls = {
                    f"`send` with {name}": lambda chat=chat, given=given: log.send(chat, given),
                    "… and then `request`": lambda chat=chat: log.request(chat, "openai"),
                }
                times = await time_calls(calls, rounds)
                paths = {
                    "… `POST …/inputs`": f"/v1/chats/{chat}/inputs",
                    "… `GET` the photo": log.messages(chat)[0].images[0].url,
                }
                for work, seconds in (times | await race(paths, post, rounds)).items():
                    yield Line(work, seconds)


def _for_use_chat(chat_id, history, words, name):
    message = {"id": name, "role": "user", "parts": [{"type": "text", "text": words}]}
    return "/v1/vercel/chat", {"id": chat_id, "messages": [*history, message]}


def _for_ag_ui(chat_id, history, words, name):
    message = {"id": name, "role": "user", "content": words}
    return "/v1/ag-ui", {"threadId": chat_id, "runId": name, "messages": [*history, message]}


def _for_our_own(chat_id, history, words, name):
    return f"/v1/chats/{chat_id}/turns", {"type": "text", "text": words}


async def front_ends(bench):
    """One turn of the deck tutor, which never waits for a model."""
    askers = {"our own stream": _for_our_own, "vercel": _for_use_chat, "ag-ui": _for_ag_ui}

    async def run(name, number, watch):
        chat = Author(number).chat(f"{name}-{length}-{number}".replace(" ", "-"), length)
        await ours.load(chat)
        is_ours = askers[name] is _for_our_own
        history = [] if is_ours else json.decode(log.transcript_json(chat.id, name))["messages"]
        path, body = askers[name](chat.id, history, "I give up.", f"new-{number}")
        async with connections(port, 1) as (client,):
            with watch():
                await client.request(path, token, body)
        state = log.state(chat.id)
        expect(name, "turn", (state.message_count > length + 1, state.turn_running), (True, False))

    async with bench.ours() as ours:
        log = ours.log
        with serving(ours.db) as (port, token):
            for length in (20, 2000):
                times = await race({name: name for name in askers}, run, bench.scale.rounds)
                own = times.pop("our own stream")
                for name, seconds in times.items():
                    work = f"A streamed turn for `{name}`, {length:,} messages"
                    yield Line(work, seconds, "our own stream", own)
