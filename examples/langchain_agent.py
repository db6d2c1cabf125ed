"""python examples/langchain_agent.py, with OPENAI_API_KEY set."""

import asyncio

from langchain.agents import create_agent

from tutorlog import AsyncTutorLog
from tutorlog.adapters.frameworks.langchain import TutorLogMiddleware, run

agent = create_agent(
    "openai:gpt-5.5",
    system_prompt="Teach fractions, one problem at a time.",
    middleware=[TutorLogMiddleware()],
)


async def main():
    async with AsyncTutorLog("chats.db") as log:
        chat = (await log.start_chat(title="Fractions")).id
        for words in ("Quiz me.", "Is it 7/12?"):
            await run(log, chat, agent, words)
            print((await log.messages(chat)).items[-1].text)


if __name__ == "__main__":
    asyncio.run(main())
