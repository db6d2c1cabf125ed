"""Reads the log's table with none of tutorlog's code, and finds what each command left there."""

import json
from collections import Counter, defaultdict, namedtuple

from support.databases import sql

from .commands import HOSTED, STEPS

Stored = namedtuple("Stored", "version type data")

_CYCLE = ["LearnerWrote", *["ModelReplied", "ToolCalled", "result"] * 2]
# The events that a command adds, from the one that holds its mark.
_SHAPES = {
    "start": ["ChatStarted", "PicksMarked"],
    "import": ["ChatStarted", *_CYCLE * 20, "RecordImported"],
    **{
        kind: ["ModelReplied", *["ToolCalled"] * len(calls), *["result"] * len(calls)]
        for kind, calls in STEPS.items()
    },
}


def stored_events(db):
    chats = defaultdict(list)
    for chat, version, kind, data in sql(db, "SELECT * FROM tutorlog_events ORDER BY 1, 2"):
        chats[chat].append(Stored(version, kind, json.loads(data)))
    return chats


def mark_of(command):
    subjects = {"dismiss": "problem", "approval": "call", "retraction": "chat"}
    subject = subjects.get(command["kind"])
    return f"{command['kind']}-{command[subject]}" if subject else command["key"]


def marks_in(chats):
    return Counter(mark for c, events in chats.items() for e in events for mark in _marks(c, e))


def _marks(chat, event):
    match event.type, event.data:
        case "ChatErased", _:
            return [chat, f"erase-{chat}"]
        case "DismissalMarked", {"details": {"problemCallId": problem}}:
            return [f"dismiss-{problem}"]
        case "ApprovalMarked", {"details": {"toolCallId": call}}:
            return [f"approval-{call}"]
        case "RetractionMarked", _:
            return [f"retraction-{chat}"]
        case (
            ("ToolAcked" | "ToolErrored", {"details": {"key": key}})
            | ("ChatStarted", {"title": key})
            | ("LearnerWrote", {"content": key})
            | ("ThinkingMarked", {"details": {"text": key}})
            | ("ModelReplied", {"content": [{"text": key}]})
        ):
            return [key]
    return []


def partial_commands(commands, chats):
    shapes = {c["key"]: _SHAPES[c["kind"]] for c in commands if c["kind"] in _SHAPES}
    for chat, events in chats.items():
        if events[-1].type == "ChatErased":
            if len(events) > 1:
                yield f"partial: the erasure of {chat}"
            continue
        if [event.version for event in events] != list(range(1, len(events) + 1)):
            yield f"gap: the versions of chat {chat}"
        types = ["result" if e.type in ("ToolAcked", "ToolErrored") else e.type for e in events]
        for index, event in enumerate(events):
            for mark in shapes.keys() & _marks(chat, event):
                # A host's results come later, if at all.
                shape = [each for each in shapes[mark] if chat != HOSTED or each != "result"]
                if types[index : index + len(shape)] != shape:
                    yield f"partial: {mark}"


def broken_rules(chats):
    """For chats that have had an input since their last dismissal."""
    for chat, events in chats.items():
        active, dismissed, settled = None, [], []
        for event in events:
            match event.type, event.data:
                case "ToolAcked", {"toolName": "problem" | "show", "toolCallId": call_id}:
                    if active:
                        yield f"two problems: {active} and {call_id} in chat {chat}"
                    active = call_id
                case "ToolAcked", {"toolName": "conclude" | "grade", "toolCallId": call_id}:
                    if call_id.startswith("call_conc_"):
                        settled.append(call_id.removeprefix("call_conc_"))
                    active = None
                case "DismissalMarked", _:
                    dismissed.append(active)
                    active = None
        if dismissed != settled:
            yield f"pairs: {len(settled)} for {len(dismissed)} dismissals in chat {chat}"
