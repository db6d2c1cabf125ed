"""A briefing tells a model of its learner's other chats, so erasing one of those empties it."""

from collections.abc import Iterable
from contextlib import suppress

from ...domain.chat import Chat
from ...domain.errors import NewerFormat, TooLarge, UnknownChat, UnreadableLog
from ...domain.messages import BRIEFING
from .database import Database
from .rows import to_column
from .writer import Writer

# What a stored briefing has before and after its words. The events' trigger names both.
_BEFORE = f'{{"role":"custom","customType":"{BRIEFING}","content":"'
_AFTER = '","display":'


def empty_briefings(database: Database, writer: Writer, chat_ids: Iterable[str]) -> None:
    end = f"{database.find_text}(data, '{_AFTER}')"
    with_words = (
        "chat_id = ? AND type = 'MessageNoted' "
        f"AND substr(data, 1, {len(_BEFORE)}) = '{_BEFORE}' AND {end} > {len(_BEFORE) + 1}"
    )
    for chat_id in chat_ids:
        key = to_column(chat_id)
        ((newest,),) = database.query(
            f"SELECT max(version) FROM tutorlog_events WHERE {with_words}", [key]
        )
        if newest is None:
            continue
        # First the fact that caches and the feed go by: after a crash, the words are found again.
        # A chat that can take no event must still lose them.
        with suppress(UnknownChat, UnreadableLog, NewerFormat, TooLarge):
            writer.transact(chat_id, Chat.withdraw_briefings)
        with database.exclusively() as execute:
            execute(
                f"UPDATE tutorlog_events SET data = '{_BEFORE}' || substr(data, {end}) "
                f"WHERE {with_words} AND version <= ?",
                [key, newest],
            )
