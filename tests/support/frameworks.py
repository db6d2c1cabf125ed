"""The real agent frameworks on the scripted provider, with tracing off, and ways to break them."""

import multiprocessing
import os
import re
import signal

from .needs import ROOT

os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def killed(work):
    """Run `work`, which calls `die`, in a fork: a new process would take seconds to import."""
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    assert child.exitcode == -signal.SIGKILL


def recipe(heading):
    """What the guide's code under that heading defines."""
    guide = (ROOT / "docs/guides/histories.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(rf"### Unstick {heading}\n.*?```py\n(.*?)```", guide, re.DOTALL)[1], names)
    return names


def langchain_model(api, provider, **options):
    options |= {"api_key": "x", "max_retries": 0}
    if api == "openai":
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(model="scripted", base_url=provider.openai_url, **options)
    from langchain_anthropic import ChatAnthropic

    return ChatAnthropic(model="claude-scripted", base_url=provider.anthropic_url, **options)


def pydantic_ai_model(api, provider):
    if api == "openai":
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        served = OpenAIProvider(base_url=provider.openai_url, api_key="x")
        return OpenAIChatModel("scripted", provider=served)
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    served = AnthropicProvider(base_url=provider.anthropic_url, api_key="x")
    return AnthropicModel("claude-scripted", provider=served)


def agents_model(provider):
    from agents import OpenAIChatCompletionsModel
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=provider.openai_url, api_key="x", max_retries=0)
    return OpenAIChatCompletionsModel("scripted", client)
