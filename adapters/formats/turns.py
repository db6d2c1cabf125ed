"""What both Gemini and Bedrock demand of a history's turns, for `repair`."""

from collections.abc import Callable
from typing import Any

from ...domain import wording
from ...domain.messages import USER
from ...domain.values import JsonObject, as_list, as_object
from .base import Format, Note


def mended_turns(
    written_in: Format, items: list[JsonObject], note: Note, is_blank: Callable[[Any], bool]
) -> list[JsonObject]:
    """The user's first, none empty, and all the results of one reply in one turn."""
    key, turns = written_in.blocks_key, list[JsonObject]()
    answers: list[Any] = []
    for item in items:
        blocks = as_list(item.get(key))
        if any(map(is_blank, blocks)):
            blocks = item[key] = [block for block in blocks if not is_blank(block)]
            note(item, "dropped a blank text")
        if not item.get(key):
            note(item, "dropped the empty message")
        elif not (blocks and written_in.is_result(as_object(blocks[0]))):
            turns.append(item)
            answers = []
        elif answers:
            answers += blocks
            note(item, "joined its results to those before it")
        else:
            turns.append(item)
            answers = blocks
    first = next((turn for turn in turns if turn.get("role") != "system"), None)
    if first and first.get("role") in ("assistant", "model"):
        turns.insert(turns.index(first), {"role": USER, key: [{"text": wording.OPENING}]})
        note(first, "put a user message before it")
    return turns
