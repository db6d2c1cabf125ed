"""Each framework three ways: on tutorlog, on its own store, and with its history in memory.

A turn is the learner's answer, a conclusion and a pose. Without tutorlog, the two tools do nothing.
"""

from contextlib import closing
from sqlite3 import connect

import agents
import langsmith
import psycopg
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.messages import messages_from_dict
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from openai import AsyncOpenAI
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tutorlog import AsyncTutorLog
from tutorlog.adapters.frameworks import langchain as our_langchain
from tutorlog.adapters.frameworks import openai_agents as our_agents
from tutorlog.adapters.frameworks import pydantic_ai as our_pydantic_ai
from tutorlog.adapters.store.connect import is_postgres
from tutorlog.domain import wording

from .openai_agents import Sessions


async def problem(statement: str, modelSolution: str, mode: str) -> str:
    """Pose a problem."""
    return wording.POSED


async def conclude(outcome: str, verdict: str) -> str:
    """Close the problem."""
    return wording.CONCLUDED


class PydanticAI:
    name, format = "pydantic-ai", "pydantic-ai"

    async def open(self, url, log, db, stack):
        model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="x"))
        self._log, self._bare = AsyncTutorLog(log), pydantic_ai.Agent(model)
        pose = pydantic_ai.ToolOutput(problem, name="problem")
        self._agent = pydantic_ai.Agent(model, tools=[conclude], output_type=[str, pose])
        if is_postgres(db):
            self._db, self._mark = stack.enter_context(psycopg.connect(db, autocommit=True)), "%s"
        else:
            self._db, self._mark = (
                stack.enter_context(closing(connect(db, isolation_level=None))),
                "?",
            )
            self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("CREATE TABLE chats (id text PRIMARY KEY, messages text)")

    def _sql(self, statement, *values):
        return self._db.execute(statement.replace("?", self._mark), values)

    async def load(self, chat, transcript):
        self._history = ModelMessagesTypeAdapter.validate_python(transcript["messages"])
        stored = ModelMessagesTypeAdapter.dump_json(self._history).decode()
        self._sql("INSERT INTO chats VALUES (?, ?)", chat, stored)

    async def on_tutorlog(self, chat, words):
        await our_pydantic_ai.run(self._log, chat, self._bare, words)

    async def on_its_store(self, chat, words):
        ((stored,),) = self._sql("SELECT messages FROM chats WHERE id = ?", chat).fetchall()
        history = ModelMessagesTypeAdapter.validate_json(stored)
        grown = (await self._agent.run(words, message_history=history)).all_messages_json()
        self._sql("UPDATE chats SET messages = ? WHERE id = ?", grown.decode(), chat)

    async def on_none(self, chat, words):
        self._history = (await self._agent.run(words, message_history=self._history)).all_messages()


class AgentsSDK:
    name, format = "the Agents SDK", "responses"

    async def open(self, url, log, db, stack):
        model = agents.OpenAIChatCompletionsModel("m", AsyncOpenAI(base_url=url, api_key="x"))
        self._log, self._bare = AsyncTutorLog(log), agents.Agent("Tutor", model=model)
        self._agent = self._bare.clone(
            tools=[agents.function_tool(problem), agents.function_tool(conclude)],
            tool_use_behavior={"stop_at_tool_names": ["problem"]},
        )
        self._sessions = await stack.enter_async_context(Sessions(self.name, db))

    async def load(self, chat, transcript):
        self._history = list(map(our_agents._as_output, transcript["input"]))
        await self._sessions.append(chat, self._history)

    async def on_tutorlog(self, chat, words):
        await our_agents.run(self._log, chat, self._bare, words)

    async def on_its_store(self, chat, words):
        await agents.Runner.run(self._agent, words, session=self._sessions._session_of(chat))

    async def on_none(self, chat, words):
        given = [*self._history, {"role": "user", "content": words}]
        result = await agents.Runner.run(self._agent, given)
        self._history = given + [item.to_input_item() for item in result.new_items]


class LangChain:
    """Synchronous, as its checkpointers are."""

    name, format = "LangChain", "langchain"

    async def open(self, url, log, db, stack):
        @tool(return_direct=True)
        def problem(statement: str, modelSolution: str, mode: str) -> str:
            """Pose a problem."""
            return wording.POSED

        @tool
        def conclude(outcome: str, verdict: str) -> str:
            """Close the problem."""
            return wording.CONCLUDED

        langsmith.configure(enabled=False)
        kind = PostgresSaver if is_postgres(db) else SqliteSaver
        saver = stack.enter_context(kind.from_conn_string(db))
        saver.setup()
        model, self._log = ChatOpenAI(model="m", base_url=url, api_key="x"), log
        self._bare = create_agent(model, middleware=[our_langchain.TutorLogMiddleware()])
        self._agent = create_agent(model, [problem, conclude])
        self._saved = create_agent(model, [problem, conclude], checkpointer=saver)

    async def load(self, chat, transcript):
        self._history = messages_from_dict(transcript["messages"])
        self._saved.update_state(_thread(chat), {"messages": self._history}, as_node="tools")

    async def on_tutorlog(self, chat, words):
        our_langchain.run_sync(self._log, chat, self._bare, words)

    async def on_its_store(self, chat, words):
        self._saved.invoke({"messages": [words]}, _thread(chat))

    async def on_none(self, chat, words):
        self._history = self._agent.invoke({"messages": [*self._history, words]})["messages"]


def _thread(chat):
    return {"configurable": {"thread_id": chat}}


FRAMEWORKS = [PydanticAI, AgentsSDK, LangChain]
