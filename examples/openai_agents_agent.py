"""python examples/openai_agents_agent.py, with OPENAI_API_KEY set."""

import asyncio

from agents import Agent

from tutorlog import AsyncTutorLog
from tutorlog.adapters.frameworks.openai_agents import run

agent = Agent("Tutor", model="gpt-5.5", instructions="Teach fractions, one problem at a time.")


async def main():
    async with AsyncTutorLog("chats.db") as log:
        chat = (await log.start_chat(title="Fractions")).id
        for words in ("Quiz me.", "Is it 7/12?"):
            print((await run(log, chat, agent, words)).final_output)
            if problem := await log.active_problem(chat):
                print(problem.statement)


if __name__ == "__main__":
    asyncio.run(main())
