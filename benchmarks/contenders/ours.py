"""tutorlog, through its public API."""

from tutorlog import AsyncTutorLog, TutorLog

from .base import Contender


class Ours(Contender):
    async def open(self):
        self.log = self.resources.enter_context(TutorLog(self.db))

    async def load(self, chat):
        self.log.import_record(chat.record)

    async def append(self, chat_id, messages):
        if messages[0]["role"] == "user":
            self.log.send(chat_id, _input(messages))
        else:
            # The gate decides the result and stores it with the step.
            self.log.record_step(chat_id, messages[0], format="openai")

    async def transcript(self, chat_id):
        return self.log.transcript(chat_id, "openai")["messages"]

    async def active_problem(self, chat_id):
        return _statement(self.log.active_problem(chat_id))

    async def newest(self, count, *, only_pending):
        page = self.log.summaries(limit=count, pending_problem=only_pending or None)
        return [(state.id, _statement(state.active_problem)) for state in page.items]


class Sharing(Ours):
    """As the README's loop does: the messages are the cache's own."""

    async def transcript(self, chat_id):
        return self.log.request(chat_id, "openai")["extra_body"]["messages"]


class Leased(Ours):
    async def serve(self, chat_id, turn):
        with self.log.turn(chat_id, _input(turn.learner)) as held:
            first = held.transcript("openai")["messages"]
            held.record_step(turn.step[0], format="openai")
            second = held.transcript("openai")["messages"]
            held.record_step(turn.reply[0], format="openai")
        return first, second, await self.active_problem(chat_id)


class Awaited(Ours):
    """Off the loop, as the Agents SDK's sessions are: each call pays for a thread."""

    async def serve(self, chat_id, turn):
        log = AsyncTutorLog(self.log)
        await log.send(chat_id, _input(turn.learner))
        first = (await log.transcript(chat_id, "openai"))["messages"]
        await log.record_step(chat_id, turn.step[0], format="openai")
        second = (await log.transcript(chat_id, "openai"))["messages"]
        await log.record_step(chat_id, turn.reply[0], format="openai")
        return first, second, _statement(await log.active_problem(chat_id))


def _input(messages):
    return {"type": "text", "text": messages[0]["content"]}


def _statement(problem):
    return problem.statement if problem else ""
