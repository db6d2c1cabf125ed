"""A host's agent in each framework, behind one face, on the scripted provider's real wire."""

import asyncio
import inspect
from importlib import import_module

import pydantic

from tutorlog import AsyncTutorLog

from .frameworks import agents_model, langchain_model, pydantic_ai_model
from .other_providers import OtherProvider
from .provider import Provider

PROMPT = "You teach fractions."
FEEDBACK = "Do not say that."


class Grade(pydantic.BaseModel):
    score: int


class Host:
    """`tools` are plain functions. Those in `approved` need approval, and `forbids` is a word."""

    def __init__(self, api):
        self.api = api
        self.provider = OtherProvider() if api == "responses" else Provider()
        self.module = import_module(f"tutorlog.adapters.frameworks.{self.name}")

    def script(self, *answers):
        self.provider.answers.extend(answers)

    def run(self, log, chat, agent, learner_input, *answers, **options):
        self.script(*answers)
        if self.api == "responses":
            # That server only streams.
            options["on_event"] = options.get("on_event") or (lambda event: None)
        return self.module.run_sync(log, chat, agent, learner_input, **options)

    @property
    def sent(self):
        return str(self.provider.requests[-1])


class PydanticAI(Host):
    name = "pydantic_ai"

    def agent(self, *tools, approved=(), forbids=None, structured=False):
        from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, Tool, ToolFailed

        self.error = ToolFailed
        agent = Agent(
            pydantic_ai_model(self.api, self.provider),
            system_prompt=PROMPT,
            tools=[Tool(tool, requires_approval=tool in approved) for tool in tools],
            output_type=Grade if structured else [str, DeferredToolRequests] if approved else str,
        )
        if forbids:

            @agent.output_validator
            def check(output: str) -> str:
                if forbids in output:
                    raise ModelRetry(FEEDBACK)
                return output

        return agent

    def output(self, result):
        return result.output


class OpenAIAgents(Host):
    name = "openai_agents"
    error = ValueError

    def model(self):
        from agents import OpenAIResponsesModel
        from openai import AsyncOpenAI

        if self.api != "responses":
            return agents_model(self.provider)
        client = AsyncOpenAI(base_url=self.provider.url, api_key="x", max_retries=0)
        return OpenAIResponsesModel("gpt-5.5", client)

    def agent(self, *tools, approved=(), forbids=None, structured=False, **more):
        from agents import Agent, GuardrailFunctionOutput, function_tool, output_guardrail

        @output_guardrail
        def check(context, agent, output):
            return GuardrailFunctionOutput(None, forbids in output)

        return Agent(
            more.pop("name", "Tutor"),
            instructions=PROMPT,
            model=self.model(),
            tools=[function_tool(tool, needs_approval=tool in approved) for tool in tools],
            output_guardrails=[check] if forbids else [],
            output_type=Grade if structured else None,
            **more,
        )

    def output(self, result):
        return result.final_output


class LangChain(Host):
    """Its synchronous hooks are apart from its async ones, so `api` also picks between them."""

    name = "langchain"

    def agent(self, *tools, approved=(), forbids=None, structured=False, middleware=(), **more):
        from langchain.agents import create_agent
        from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model
        from langchain.agents.structured_output import ToolStrategy
        from langchain_core.messages import HumanMessage
        from langchain_core.tools import StructuredTool, ToolException

        @after_model(can_jump_to=["model"])
        def check(state, runtime):
            if forbids in state["messages"][-1].text:
                return {"messages": [HumanMessage(FEEDBACK)], "jump_to": "model"}
            return None

        self.error = ToolException
        middleware = [self.module.TutorLogMiddleware(), *middleware, *([check] if forbids else [])]
        if approved:
            middleware.append(HumanInTheLoopMiddleware({tool.__name__: True for tool in approved}))
        made = [
            StructuredTool.from_function(
                **{"coroutine" if inspect.iscoroutinefunction(tool) else "func": tool},
                description=tool.__name__,
                handle_tool_error=True,
            )
            for tool in tools
        ]
        return create_agent(
            langchain_model(self.api, self.provider),
            made,
            system_prompt=PROMPT,
            middleware=middleware,
            response_format=ToolStrategy(Grade) if structured else None,
            **more,
        )

    def run(self, log, chat, agent, learner_input, *answers, **options):
        if self.api == "anthropic" or "on_event" in options:
            return super().run(log, chat, agent, learner_input, *answers, **options)
        from tutorlog.adapters.tutor.run_turn import waited_for

        self.script(*answers)
        work = self.module.run(AsyncTutorLog(log), chat, agent, learner_input, **options)
        return waited_for(lambda emit: work, print)

    def output(self, result):
        return result.get("structured_response") or result["messages"][-1].text


HOSTS = {
    "pydantic-ai": (PydanticAI, "openai"),
    "pydantic-ai on Anthropic": (PydanticAI, "anthropic"),
    "Agents SDK": (OpenAIAgents, "openai"),
    "Agents SDK on Responses": (OpenAIAgents, "responses"),
    "LangChain": (LangChain, "openai"),
    "LangChain on Anthropic": (LangChain, "anthropic"),
}
FRAMEWORKS = ["pydantic-ai", "Agents SDK", "LangChain"]


def on_a_loop(work):
    return asyncio.run(asyncio.wait_for(work, 30))
