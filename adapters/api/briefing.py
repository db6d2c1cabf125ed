"""What a model is told of its learner's other chats.

It goes on the log, before an input. In the system prompt it would change with every attempt, and
take the prompt cache and every signed thinking block with it. Erasure empties it.
"""

from ...domain import wording
from ...domain.chat import Chat
from ...domain.inputs import Input, NextInput, TextInput
from ...domain.messages import BRIEFING, marker
from ...domain.values import moment_of
from ..store import totals
from ..store.database import Database

_BREAK_MS = 6 * 3600 * 1000
_MOST_SKILLS = 10


def add_briefing(database: Database, chat: Chat, given: Input) -> None:
    """Only at the start of a sitting: after that, the model has seen what happened."""
    is_new_sitting = chat.input_index < 0 or chat.now - chat.updated_at >= _BREAK_MS
    is_free = not (chat.slot.active or chat.reply.open_calls)
    is_request = isinstance(given, TextInput | NextInput)
    if chat.learner is None or not (is_new_sitting and is_free and is_request):
        return
    now, picked = moment_of(chat.now), set(chat.pick_ids.values())
    skills = [
        (known.skill, known.due_at <= now, known.last_outcome, known.last_miss_class)
        for known in totals.progress(database, chat.learner, chat.tenant, now)
        if known.due_at <= now or known.last_miss_class or not known.last_solved
    ]
    # The learner's picks must not lose their place to skills that this chat is not about.
    skills.sort(key=lambda skill: skill[0] not in picked)
    if skills:
        note = wording.briefing(skills[:_MOST_SKILLS])
        chat.add_message(marker(BRIEFING, note, {}, display=False))
