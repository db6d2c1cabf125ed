"""A step with a host's own tools: the gate's judgement, then the host's result."""

from tutorlog import TutorLog

from ..checks import expect
from ..contenders import OURS
from ..harness import race
from ..report import Line
from ..workload import Author

_ROLES = {"problems": [{"name": "quiz", "opens": "show", "closes": "grade", "statement": "words"}]}
_SAMPLES_A_ROUND = 16


def _step(log, chat_id, tool):
    call = {"type": "toolCall", "id": tool, "name": tool, "arguments": {"words": "What is 2 + 2?"}}
    log.record_step(chat_id, {"content": [call]})
    return log.record_result(chat_id, tool, "Done.")


async def declared_step(bench):
    long_chat = Author("long").chat("long", max(20, bench.scale.of(20_000)))
    with bench.store.database() as db, TutorLog(db, tool_roles=_ROLES) as log:
        log.import_record(long_chat.record)

        async def run(is_long, number, watch):
            chats = [long_chat] * _SAMPLES_A_ROUND
            if not is_long:
                chats = Author(number).chats(f"tools-{number}", _SAMPLES_A_ROUND, 20)
                for chat in chats:
                    log.import_record(chat.record)
            for chat in chats:
                log.send(chat.id, {"type": "text", "text": "Quiz me."})
                with watch(operations=2):
                    states = [_step(log, chat.id, tool) for tool in ("show", "grade")]
                expect(OURS, "slot", [state.pending_problem for state in states], [True, False])

        times = await race({"short": False, "long": True}, run, bench.scale.rounds)
    work = "A step and its result with declared tools"
    yield Line(f"{work}, 20 messages", times["short"])
    work = f"{work}, {len(long_chat.messages):,} messages"
    yield Line(work, times["long"], "itself at 20", times["short"], within=1.2)
