"""What Anthropic refuses in a history whose calls and results are already paired."""

import re
from collections import defaultdict, deque
from itertools import count, groupby, pairwise
from typing import Any

from ...domain import wording
from ...domain.messages import ASSISTANT, USER
from ...domain.parts import part_of, text
from ...domain.values import JsonObject, as_list, as_object, as_text, spelled_out
from ...projections.transcript.repair import as_arguments
from ...projections.transcript.words import as_words
from .base import Note
from .openai_repair import mended_ids

_is_call_id = re.compile(r"[A-Za-z0-9_-]+").fullmatch
_DECLINED = ("tool_use", "thinking", "redacted_thinking", "connector_text")


def declined(blocks: list[Any]) -> list[Any]:
    """What a model began before it handed the turn to another: not to be run, nor sent back."""
    kinds = [as_object(block).get("type") for block in blocks]
    end = len(kinds) - kinds[::-1].index("fallback") if "fallback" in kinds else 0
    return [block for block, kind in zip(blocks[:end], kinds, strict=False) if kind in _DECLINED]


def mended(items: list[JsonObject], note: Note) -> list[JsonObject]:
    for item in items:
        _mend_blocks(item, note)
    items = _without_empty_messages(items, note)
    # Dropping a message joins the turns around it, which can call for more.
    while True:
        _without_last_thinking(items, note)
        if len(kept := _without_empty_messages(items, note)) == len(items):
            break
        items = kept
    _mend_ids(items, note)
    _mend_server_tools(items, note)
    return items


def _blocks(item: JsonObject) -> list[JsonObject]:
    return [as_object(block) for block in as_list(item.get("content"))]


def _is_blank(block: JsonObject) -> bool:
    return block.get("type") == "text" and not as_text(block.get("text")).strip()


def _mend_blocks(item: JsonObject, note: Note) -> None:
    given = as_list(item.get("content"))
    dropped = set(map(id, declined(given)))
    # Signed blocks that a text parted must stay apart.
    for before, (block, after) in zip(_blocks(item), pairwise(_blocks(item)[1:]), strict=False):
        if _is_blank(block) and before.get("signature") and after.get("signature"):
            block["text"] = wording.FILLER
            note(item, "filled the blank text between two thinking blocks")
    for block in _blocks(item):
        kind = block.get("type")
        if _is_blank(block) or (kind == "thinking" and not block.get("signature")):
            dropped.add(id(block))
        elif kind == "tool_use" and type(block.get("input")) is not dict:
            block["input"] = as_arguments(block.get("input"))
            note(item, "made a call's input an object")
        elif kind == "tool_result" and (content := _result_content(block)) != block.get("content"):
            block["content"] = content
            note(item, "mended a result's content")
    if dropped:
        item["content"] = [block for block in given if id(block) not in dropped]
        note(item, "dropped blank text, unsigned thinking or what came before a fallback")


def _result_content(result: JsonObject) -> Any:
    content = result.get("content")
    if type(content) is list and all("type" in block for block in _blocks(result)):
        content = [block for block in _blocks(result) if not _is_blank(block)]
        if result.get("is_error"):
            content = [
                b if b["type"] == "text" else text(as_words(part_of(b))).block for b in content
            ]
    elif content is not None:
        content = spelled_out(content)
    return content if content or not result.get("is_error") else wording.FAILED_SILENTLY


def _without_empty_messages(items: list[JsonObject], note: Note) -> list[JsonObject]:
    kept: list[JsonObject] = []
    for item in items:
        content = item.get("content")
        if content.strip() if type(content) is str else content:
            kept.append(item)
        elif item["role"] == USER and not (kept and kept[-1]["role"] == USER):
            # It still parts two replies.
            item["content"] = wording.BLANK_INPUT
            kept.append(item)
            note(item, "filled the empty message")
        else:
            note(item, "dropped the empty message")
    return kept


def _without_last_thinking(items: list[JsonObject], note: Note) -> None:
    for role, turn in groupby(items, key=lambda item: item["role"]):
        *_, last = turn
        while role == ASSISTANT and _blocks(last) and _blocks(last)[-1].get("type") == "thinking":
            last["content"].pop()
            note(last, "dropped the thinking that ended the reply")


def _mend_ids(items: list[JsonObject], note: Note) -> None:
    numbers = count(1)
    waiting: defaultdict[str, deque[str]] = defaultdict(deque)
    for _, turn in groupby(items, key=lambda item: item["role"] == ASSISTANT):
        blocks = [(item, block) for item in turn for block in _blocks(item)]
        calls = [(item, block) for item, block in blocks if block.get("type") == "tool_use"]
        for was, now in mended_ids(calls, note, numbers, _is_call_id):
            waiting[was].append(now)
        for result in (block for _, block in blocks if block.get("type") == "tool_result"):
            was = as_text(result.get("tool_use_id"))
            if waiting[was] and (now := waiting[was].popleft()) != was:
                result["tool_use_id"] = now


def _mend_server_tools(items: list[JsonObject], note: Note) -> None:
    """A use may wait for its result while the turn goes on with the results of calls."""
    waiting: dict[str, tuple[JsonObject, JsonObject]] = {}
    lone: list[tuple[JsonObject, JsonObject]] = []
    for item in items:
        blocks = _blocks(item)
        if item["role"] == USER and {b.get("type") == "tool_result" for b in blocks} != {True}:
            lone += waiting.values()
            waiting.clear()
        for block in blocks:
            kind, use_id = as_text(block.get("type")), as_text(block.get("tool_use_id"))
            if kind.endswith("_tool_use"):
                if earlier := waiting.get(as_text(block.get("id"))):
                    lone.append(earlier)
                waiting[as_text(block.get("id"))] = item, block
            elif kind.endswith("_tool_result") and not waiting.pop(use_id, None):
                lone.append((item, block))
    if items and items[-1]["role"] == ASSISTANT:
        lone += waiting.values()
    gone = {as_text(block.get("id")) for _, block in lone} - {""}
    for item, block in lone:
        note(item, f"turned the lone {block['type']} block into text")
        words = text(as_words(part_of(block))).block
        block.clear()
        block.update(words)
    for block in (block for item in items for block in _blocks(item)) if gone else ():
        if as_text(as_object(block.get("caller")).get("tool_id")) in gone:
            del block["caller"]
