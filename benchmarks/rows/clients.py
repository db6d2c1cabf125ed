"""Turns that call a model: the README's loop, and the built-in tutor."""

import json
import time
from contextlib import AsyncExitStack
from statistics import median

from tutorlog import AsyncTutorLog, run_turn_async

from ..checks import expect
from ..harness import race
from ..provider import provider
from ..report import Line
from ..workload import TURN_LENGTH, Author

_TARGETS = {20: 3, 200: 4, 2000: 10}
_LOOP = "tutorlog"


async def whole_turn(bench):
    from openai import OpenAI

    from ..contenders.frameworks import AgentsSDK, LangChain

    async def own_loop(chat_id, words):
        with log.turn(chat_id, {"type": "text", "text": words}) as turn:
            while not turn.ended:
                reply = client.chat.completions.create(
                    model="m", tools=log.tools("openai"), **turn.request("openai")
                )
                turn.record_step(reply, format="openai")

    async def run(name, number, watch):
        author, peer = Author(number), peers.get(name)
        chat = author.chat(f"{name}-{length}-{number}", length - TURN_LENGTH)
        log.import_record(chat.record)
        if peer:
            await peer.load(chat.id, log.transcript(chat.id, peer.format))
        play = peer.on_its_store if peer else own_loop
        # The first turn brings the chat to its length and into any cache.
        for count in range(2):
            turn = author.turn()
            server.script += [turn.step[0], turn.reply[0]]
            with watch():
                await play(chat.id, turn.learner[0]["content"])
            sent = len(json.loads(server.request)["messages"])
            expect(name, "messages sent", sent, length + count * TURN_LENGTH - 2)
        del watch.samples[-2]

    async with AsyncExitStack() as stack:
        server = stack.enter_context(provider())
        log = (await stack.enter_async_context(bench.ours())).log
        client = stack.enter_context(OpenAI(base_url=server.url, api_key="x"))
        peers = {kind.name: kind() for kind in (AgentsSDK, LangChain)}
        for peer in peers.values():
            await peer.open(server.url, log, stack.enter_context(bench.store.database()), stack)
        for length, target in _TARGETS.items():
            rounds = bench.scale.rounds * (1 if length > 1000 else 3)
            times = await race({name: name for name in (_LOOP, *peers)}, run, rounds)
            rival = min(peers, key=times.get)
            work = f"Whole turn with the official client, {length:,} messages"
            yield Line(work, times[_LOOP], rival, times[rival], faster=target)


async def built_in_tutor(bench):
    """The model library's share is the time that it takes alone over the same request."""
    from pydantic_ai.direct import model_request_stream
    from pydantic_ai.models.function import DeltaToolCall, FunctionModel

    from tutorlog.adapters.tutor.model_tutor import ModelTutor

    script, asked = [], []

    async def answer(messages, _):
        asked.append(messages)
        call = script.pop(0)["tool_calls"][0]
        function = call["function"]
        yield {0: DeltaToolCall(function["name"], function["arguments"], tool_call_id=call["id"])}

    async def library_alone(turn):
        script.extend([turn.step[0], turn.reply[0]])
        started = time.perf_counter()
        for messages in asked[-2:]:
            async with model_request_stream(model, messages) as stream:
                async for _ in stream:
                    pass
        return time.perf_counter() - started

    model, own = FunctionModel(stream_function=answer), {20: [], 2000: []}
    tutor = ModelTutor(model)

    async def run(length, number, watch):
        author = Author(number)
        chat = author.chat(f"{length}-{number}", length - TURN_LENGTH)
        ours.log.import_record(chat.record)
        for count in range(3):
            turn = author.turn()
            script.extend([turn.step[0], turn.reply[0]])
            given = {"type": "text", "text": turn.learner[0]["content"]}
            with watch():
                state = await run_turn_async(AsyncTutorLog(ours.log), chat.id, given, tutor)
            expect("the tutor", "messages", state.message_count, length + count * TURN_LENGTH)
            if count:
                own[length].append((watch.samples[-1] - await library_alone(turn)) / 2)
            asked.clear()

    async with bench.ours() as ours:
        await race({length: length for length in own}, run, bench.scale.rounds)
    work = "The built-in tutor's own time in a step, 2,000 messages"
    yield Line(work, median(own[2000]), "itself at 20", median(own[20]), within=3)
