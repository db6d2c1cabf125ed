"""Files that the frameworks' own stores wrote."""

import asyncio
import shutil
import sqlite3
from contextlib import closing
from typing import Annotated, TypedDict

import pytest

from support.frameworks import die, killed
from tutorlog import InvalidInput, repair
from tutorlog.adapters.importing.databases import ForeignDatabase, histories_in

THREAD = {"configurable": {"thread_id": "t"}}


def said_in(path):
    return {
        name: [each["content"] for each in history.get("messages") or history["input"]]
        for name, history in histories_in(path)
    }


def files_in(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def session_with(path, name, *texts, **options):
    from agents import SQLiteSession

    session = SQLiteSession(name, path, **options)
    asyncio.run(session.add_items([{"role": "user", "content": each} for each in texts]))
    return session


@pytest.mark.parametrize("state", ["closed", "killed", "copied"])
def test_nothing_is_written_to_the_file_or_beside_it(state, tmp_path):
    path = tmp_path / "odd ?#% name"

    def write():
        session_with(path, "b", "One.", "Two.", messages_table="mine").close()
        session = session_with(path, "a", "Three.", messages_table="mine")
        session.close() if state == "closed" else die()

    write() if state == "closed" else killed(write)
    if state == "copied":
        path.with_name(f"{path.name}-shm").unlink()
    before = files_in(tmp_path)
    assert len(before) == {"closed": 1, "killed": 3, "copied": 2}[state]
    for mode in (0o555, 0o755):
        tmp_path.chmod(mode)
        assert said_in(path) == {"a": ["Three."], "b": ["One.", "Two."]}
        assert files_in(tmp_path) == before


def test_a_running_program_goes_on_writing_and_a_bad_row_spoils_one_session(tmp_path):
    path = tmp_path / "db"
    with closing(session_with(path, "a", "One.")), closing(session_with(path, "b", "Two.")):
        reading = histories_in(path)
        next(reading)
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("UPDATE agent_messages SET message_data = '{' WHERE session_id = 'b'")
        assert next(reading)[1]["input"][0]["content"] == "Two."
        good, bad = dict(histories_in(path)).values()
        assert (len(good["input"]), str(bad)) == (1, "row 2: its message_data is not JSON")


def graph_of(node, channel=None):
    from langgraph.graph import START, StateGraph, add_messages

    state = TypedDict("state", {"messages": Annotated[list, channel or add_messages]})  # noqa: UP013
    return StateGraph(state).add_node("node", node).add_edge(START, "node")


def saver_at(path):
    from langgraph.checkpoint.sqlite import SqliteSaver

    return SqliteSaver.from_conn_string(str(path))


@pytest.mark.parametrize("frequency", [None, 3, 100])
def test_a_thread_reads_as_langgraph_reads_it(frequency, tmp_path):
    from functools import reduce

    from langchain_core.messages import AIMessage, RemoveMessage
    from langgraph.channels import DeltaChannel
    from langgraph.graph import add_messages
    from langgraph.types import Overwrite

    answers = iter(
        [
            [AIMessage("Gone.")],
            Overwrite([AIMessage("Fresh.", id="a")]),
            [AIMessage("Draft.", id="b"), AIMessage("Wrong.", id="c")],
            [AIMessage("Final.", id="b"), RemoveMessage(id="c")],
            AIMessage("Last."),
        ]
    )
    channel = frequency and DeltaChannel(
        lambda state, writes: reduce(add_messages, writes, state), snapshot_frequency=frequency
    )
    with saver_at(tmp_path / "db") as saver:
        graph = graph_of(lambda _: {"messages": next(answers)}, channel).compile(saver)
        for turn in range(5):
            state = graph.invoke({"messages": [("user", f"Turn {turn}.")]}, THREAD)
            assert said_in(tmp_path / "db") == {"t": [each.content for each in state["messages"]]}


def test_a_thread_stopped_inside_a_subgraph_has_its_messages(tmp_path):
    from langgraph.types import interrupt

    inner = graph_of(lambda _: {"messages": [("ai", "Inside.")]})
    inner.add_node("wait", lambda _: interrupt("Go on?")).add_edge("node", "wait")
    with saver_at(tmp_path / "db") as saver:
        graph_of(inner.compile()).compile(saver).invoke({"messages": "Hi."}, THREAD)
    assert said_in(tmp_path / "db") == {"t": ["Hi.", "Inside."]}


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_call_behind_an_interrupt_waits_until_the_learner_writes_again(is_nested, tmp_path):
    from langchain_core.messages import AIMessage
    from langgraph.types import interrupt

    def repaired():
        return repair(dict(histories_in(tmp_path / "db"))["t"])

    calling = AIMessage("", id="a", tool_calls=[{"id": "c", "name": "pay", "args": {}}])
    graph = graph_of(lambda _: {"messages": [calling]})
    graph.add_node("wait", lambda _: interrupt("Go on?")).add_edge("node", "wait")
    with saver_at(tmp_path / "db") as saver:
        agent = (graph_of(graph.compile()) if is_nested else graph).compile(saver)
        agent.invoke({"messages": "Hi."}, THREAD)
        assert (repaired().changes, repaired().findings) == ([], [])
        agent.update_state(THREAD, {"messages": [calling, ("user", "Well?")]})
        assert len(repaired().changes) == 1


def test_what_a_checkpoint_names_is_never_run(tmp_path):
    from msgspec import msgpack

    path, made = tmp_path / "db", tmp_path / "made"
    named = msgpack.Ext(0, msgpack.encode(["os", "mkdir", str(made)]))
    stored = {"channel_values": {"messages": [{"type": "human", "content": named}]}}
    with saver_at(path) as saver, saver.cursor() as cursor:
        cursor.executemany(
            "INSERT INTO checkpoints VALUES (?, '', '1', NULL, ?, ?, '{}')",
            [
                ("a", "msgpack", msgpack.encode(stored)),
                ("b", "pickle", f"cos\nmkdir\n(V{made}\ntR.".encode()),
                ("c", "msgpack", msgpack.encode(stored)[:-9]),
            ],
        )
    plain, pickled, torn = dict(histories_in(path)).values()
    assert (plain["messages"][0]["content"], made.exists()) == (str(made), False)
    assert "pickle" in str(pickled)
    assert "damaged" in str(torn)


def test_any_other_sqlite_file_is_refused_with_what_it_seems_to_be(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as db:
        db.execute("CREATE TABLE invoices (total)")
    with pytest.raises(ForeignDatabase, match="its tables include 'invoices'"):
        list(histories_in(tmp_path / "db"))
    torn = shutil.copy(tmp_path / "db", tmp_path / "torn")
    torn.write_bytes(torn.read_bytes()[:200])
    with pytest.raises(InvalidInput, match="SQLite file that cannot be read"):
        list(histories_in(torn))


def test_each_branch_of_an_advanced_session_is_a_chat(tmp_path):
    from agents.extensions.memory import AdvancedSQLiteSession

    async def write():
        session = AdvancedSQLiteSession(session_id="s", db_path=tmp_path / "db", create_tables=True)
        for words in ("One.", "Two."):
            await session.add_items([{"role": "user", "content": words}])
        await session.create_branch_from_turn(2, "other")
        await session.add_items([{"role": "user", "content": "Instead."}])
        session.close()

    asyncio.run(write())
    assert said_in(tmp_path / "db") == {"s": ["One.", "Two."], "s:other": ["One.", "Instead."]}
