"""pi's edits and prompt sections, and its sessions through `repair`."""

import pytest

from support.chats import call, json_lines, reply, result, text, user
from support.needs import public_data
from tutorlog import Contradiction, InvalidInput, repair
from tutorlog.adapters.importing.documents import read_document


def session(*messages, version=3):
    entries = [{"type": "message", "message": message} for message in messages]
    for number, entry in enumerate(entries if version > 1 else ()):
        entry |= {"id": f"e{number}", "parentId": f"e{number - 1}" if number else None}
    return [{"type": "session", "version": version, "id": "s"}, *entries]


def test_the_model_gets_sections_and_edited_messages(sqlite_log):
    system = {"role": "system", "content": "Teach.", "sections": {"tone": "Be kind."}}
    lines = session(system, user("Long."), reply(text("Wrong.")), user("Next."))
    edit = {"type": "context_edit", "id": "x", "parentId": "e3"}
    lines.append({**edit, "targetId": "e1", "replacement": {"content": "Short."}})
    lines.append({**edit, "id": "y", "parentId": "x", "targetId": "e2", "replacement": None})
    chat = sqlite_log.import_record(lines).id
    sent = [message["content"] for message in sqlite_log.transcript(chat, "openai")["messages"]]
    assert sent == ["Teach.\n\nBe kind.", "Short.", "Next."]
    assert all(words in str(sqlite_log.export(chat)) for words in ("Long.", "Wrong."))


def test_an_edit_of_a_message_that_is_imported_already_is_refused(sqlite_log):
    lines = session(user("Long."), reply(text("Well.")))
    chat = sqlite_log.import_record(lines).id
    edit = {"type": "context_edit", "id": "x", "parentId": "e1", "targetId": "e0"}
    with pytest.raises(Contradiction, match="message 0"):
        sqlite_log.import_record([*lines, {**edit, "replacement": {"content": "Short."}}])
    assert sqlite_log.export(chat)["messages"][0]["content"] == "Long."


def test_an_entry_whose_parent_was_torn_follows_the_line_before():
    lines = session(user("One."), user("Two."), user("Three."))
    del lines[2]
    assert [m["content"] for m in read_document(lines).messages] == ["One.", "Three."]


def test_a_message_in_an_entry_of_an_unknown_type_is_refused():
    header, entry = session(user("One."))
    with pytest.raises(InvalidInput, match="'Message' would go unread"):
        read_document([header, {**entry, "type": "Message"}])


@pytest.mark.parametrize("version", [1, 3])
def test_results_are_added_moved_and_set_aside(version):
    calling = reply(call("read", "a"), call("read", "b"), call("read", "c"))
    answers = [result("a", "read"), user("Wait."), result("b", "read"), result("x", "read")]
    lines = session(user("Hi."), calling, *answers, version=version)
    kept = {"firstKeptEntryId": "e3", "id": "k", "parentId": "e5"}
    lines.append({"type": "compaction", "summary": "S", **kept, "firstKeptEntryIndex": 4})
    fixed = repair(lines)
    *messages, compaction = read_document(fixed.history).messages
    assert [m.get("toolCallId") for m in messages] == [None, None, "a", "b", "c", None]
    assert compaction["details"]["firstKeptMessageId"] == messages[-1]["id"]
    assert (fixed.format, fixed.history[:4]) == ("pi", lines[:4])
    assert repair(fixed.history).history == fixed.history


def test_a_real_session_gains_only_results():
    lines = json_lines(public_data("pi-large.jsonl").read_text())
    fixed = repair(lines)
    assert len(fixed.history) == len(lines) + len(fixed.changes)
    assert repair(fixed.history).changes == []
