"""Live commands and odd imported histories, against a naive model of the rules."""

import itertools

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from support import naive
from support.chats import call, conclude, marker, pose, record, reply, result, text, thinking, user
from tutorlog import ChatFold, Refused
from tutorlog.domain import chat as chat_rules
from tutorlog.domain import commands, gate
from tutorlog.domain.events import ToolCalled

IDS = st.sampled_from(["a", "b", ""])
TOOLS = st.sampled_from(["problem", "conclude", "read", "quiz", "probe_done"])
STOPS = st.sampled_from(["toolUse"] * 6 + ["aborted", "error"])
DETAILS = st.sampled_from([None, None, {"dismissed": True}, {"ok": False}])
POSES = st.builds(
    pose, IDS, statement=st.sampled_from("XYZ"), modelSolution=st.sampled_from(["s", "s", "s", ""])
)
CONCLUDES = st.builds(conclude, IDS, outcome=st.sampled_from(["solved", "solved", "dismissed"]))
OTHER_CALLS = st.builds(call, st.sampled_from(["read", "quiz", "probe_done"]), IDS) | st.builds(
    call, st.just("quiz"), IDS, nodeId=st.just("n")
)
REPLIES = st.builds(
    lambda calls, stop: reply(text("Well."), *calls, stopReason=stop),
    st.lists(POSES | CONCLUDES | OTHER_CALLS, max_size=3),
    STOPS,
)
ASIDES = st.sampled_from(
    [
        user("Hm."),
        marker("practice-next"),
        marker("problem-dismissed", problemCallId="a"),
        marker("plan-block"),
    ]
) | st.builds(result, IDS, TOOLS, error=st.booleans())


@st.composite
def odd_stretches(draw):
    """A reply, and then some of its results in any order, among other messages."""
    message = draw(REPLIES)
    results = [
        result(c["id"], c["name"], error=draw(st.integers(0, 3)) == 0, details=draw(DETAILS))
        for c in message["content"][1:]
        if draw(st.integers(0, 4))
    ]
    return [message, *draw(st.permutations(results + draw(st.lists(ASIDES, max_size=2))))]


def comparable(state):
    problem = state.active_problem
    fields = state.model_dump(include=set(naive.state([], "practice")))
    return {**fields, "problem": problem and (problem.call_id, problem.statement)}


ASKS = {"questions": ["quiz"]}


def machine_on(log):
    numbers = itertools.count()

    class Machine(RuleBasedStateMachine):
        @initialize(kind=st.sampled_from(["practice", "teach"]))
        def start(self, kind):
            self.kind, self.history = kind, []
            self.chat = log.start_chat(id=f"chat-{next(numbers)}", kind=kind, tool_roles=ASKS).id

        def attempt(self, allowed, command, *arguments, **options):
            if allowed:
                assert command(self.chat, *arguments, **options) == log.state(self.chat)
            else:
                with pytest.raises(Refused):
                    command(self.chat, *arguments, **options)
            return allowed

        @rule(kind=st.sampled_from(["text", "thinking", "next", "continue"]), call_id=IDS)
        def send(self, kind, call_id):
            active, dismissed = naive.slot(self.history)
            owed = naive.needs_continuation(self.history) or dismissed is not None
            given, allowed, added = {
                "text": (text("Hi."), True, [user("Hi.")]),
                "thinking": (
                    thinking("7", call_id),
                    bool(active) and active["id"] == call_id,
                    [marker("practice-thinking")],
                ),
                "next": (
                    {"type": "next"},
                    self.kind == "practice" and not active,
                    [marker("practice-next")],
                ),
                "continue": ({"type": "continue"}, owed, []),
            }[kind]
            if self.attempt(allowed, log.send, given):
                if dismissed is not None:
                    pair_id = f"call_conc_{dismissed}"
                    self.history += [reply(conclude(pair_id)), result(pair_id, "conclude")]
                self.history += added

        @rule(message=REPLIES)
        def step(self, message):
            step = log.record_step(self.chat, message)
            self.history.append(message)
            refusals, posed = [], False
            for block in message["content"][1:] if message["stopReason"] == "toolUse" else []:
                if block["name"] in ("problem", "conclude"):
                    refusals.append(naive.gate_refuses(self.history, block, posed))
                    self.history.append(result(block["id"], block["name"], error=refusals[-1]))
                    posed |= block["name"] == "problem" and not refusals[-1]
            assert [answer.is_error for answer in step.results] == refusals

        @rule(call_id=IDS, error=st.booleans(), details=DETAILS)
        def answer(self, call_id, error, details):
            waiting = [
                c["name"]
                for c in naive.newest_calls(self.history)
                if c["id"] == call_id
                and not c["result"]
                and c["name"] not in ("problem", "conclude")
            ]
            if self.attempt(
                bool(waiting), log.record_result, call_id, "Done.", is_error=error, details=details
            ):
                self.history.append(result(call_id, waiting[0], error=error, details=details))

        @rule(call_id=IDS)
        def dismiss(self, call_id):
            active, _ = naive.slot(self.history)
            if self.attempt(bool(active) and active["id"] == call_id, log.dismiss, call_id):
                self.history.append(marker("problem-dismissed"))

        @rule(stretch=odd_stretches())
        def import_a_grown_record(self, stretch):
            grown = log.export(self.chat)
            grown["messages"] += record(*stretch)["messages"]
            assert log.import_record(grown).outcome == "updated"
            assert log.export(self.chat) == grown
            self.history += stretch

        @invariant()
        def agrees_with_the_naive_model(self):
            assert comparable(log.state(self.chat)) == naive.state(self.history, self.kind)
            statements = [attempt.statement for attempt in log.attempts(self.chat)]
            assert statements == naive.clean_poses(self.history)

        @invariant()
        def stored_rows_equal_a_full_replay(self):
            state = log.state(self.chat)
            assert log.state(self.chat, at=state.version) == state
            assert not log.heal([self.chat], dry_run=True).chats

        def teardown(self):
            if not hasattr(self, "chat"):
                return
            fold, attempts = ChatFold(self.chat), {}
            for entry in log.events(self.chat):
                fold = ChatFold.loads(fold.dumps())
                attempts |= {attempt.position: attempt for attempt in fold.apply(entry.as_event())}
            assert fold.state == log.state(self.chat)
            assert [attempts[key] for key in sorted(attempts)] == log.attempts(self.chat).items

    return Machine


def run(log, examples, **options):
    chosen = settings(max_examples=examples, stateful_step_count=25, **options)
    run_state_machine_as_test(machine_on(log), settings=chosen)


def test_commands_and_imports_agree_with_a_naive_model(db, log):
    run(log, 25 if db.startswith("postgres") else 120)


def test_the_machine_catches_a_gate_that_reads_a_stale_record(sqlite_log, monkeypatch):
    record_step, answer = commands.record_step, gate.answer
    stale = {}

    def remember_the_slot_at_the_start(chat, *arguments):
        stale["active"] = chat.slot.active
        return record_step(chat, *arguments)

    def answer_from_it(chat, call, **options):
        current, chat.slot.active = chat.slot.active, stale["active"]
        try:
            return answer(chat, call, **options)
        finally:
            chat.slot.active = current

    monkeypatch.setattr(commands, "record_step", remember_the_slot_at_the_start)
    monkeypatch.setattr(gate, "answer", answer_from_it)
    with pytest.raises(AssertionError):
        run(sqlite_log, 120, phases=[Phase.generate], report_multiple_bugs=False)


def test_the_machine_catches_a_problem_that_counts_without_its_ack(sqlite_log, monkeypatch):
    called = chat_rules._RULES[ToolCalled]

    def count_at_once(chat, event, at):
        effect = called(chat, event, at)
        chat_rules._count_acked_call(chat, effect.call, {})
        return effect

    monkeypatch.setitem(chat_rules._RULES, ToolCalled, count_at_once)
    with pytest.raises(AssertionError):
        run(sqlite_log, 120, phases=[Phase.generate], report_multiple_bugs=False)
