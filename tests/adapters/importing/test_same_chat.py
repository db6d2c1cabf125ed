"""A chat without an id imports once, wherever its file lies."""

import hashlib
import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest

from support.chats import cli, json_lines, user
from support.databases import sql
from support.needs import ROOT
from support.server import serving
from tutorlog import Contradiction, ErasedChat, TutorLog
from tutorlog.adapters.cli.databases import copy
from tutorlog.adapters.importing.documents import read_document
from tutorlog.adapters.importing.files import read_file, read_upload
from tutorlog.adapters.importing.learners import with_learner
from tutorlog.adapters.store.imports import Imports
from tutorlog.domain.digests import digest_of

FIXTURES = ROOT / "tests" / "fixtures"


def talk(words, *more):
    return [user(words), {"role": "assistant", "content": "Go on."}, *map(user, more)]


A, B, NEW = talk("Apples."), talk("Beans."), talk("New.")


@pytest.fixture
def imported(tmp_path):
    """The outcomes and ids of importing a file of these chats."""

    def imported(log, *chats, name="old.jsonl", learner=None):
        path = tmp_path / name
        path.write_text("".join(json.dumps(chat) + "\n" for chat in chats))
        pairs = []
        for found in read_file(path, with_learner=lambda r: with_learner(r, None, learner)):
            try:
                report = log.import_record(found)
                pairs.append((report.outcome, report.id))
            except (Contradiction, ErasedChat) as error:
                pairs.append((type(error).__name__, None))
        return tuple(map(list, zip(*pairs, strict=True)))

    return imported


def test_a_file_can_be_renamed_uploaded_or_gain_a_chat_in_front(log, imported):
    _, ids = imported(log, A, B)
    assert imported(log, A, B, name="old (1).jsonl") == (["unchanged"] * 2, ids)
    assert log.import_record(*read_upload(json.dumps(B).encode(), "b.json")).id == ids[1]
    assert log.import_record({"messages": A}).id == ids[0]
    outcomes, (new, *same) = imported(log, NEW, A, B)
    assert (outcomes, same) == (["created", "unchanged", "unchanged"], ids)
    outcomes, again = imported(log, talk("New.", "More."), A, B)
    assert (outcomes, again) == (["updated", "unchanged", "unchanged"], [new, *ids])
    assert [log.state(chat).source for chat in again] == [f"old.jsonl:{n}" for n in (1, 1, 2)]


def test_two_imports_of_one_file_at_the_same_moment_store_it_once(log, tmp_path, monkeypatch):
    path = tmp_path / "chat.json"
    path.write_text(json.dumps(A))
    both, look_up = Barrier(2, timeout=30), Imports.look_up

    def look_up_together(*given):
        found = look_up(*given)
        both.wait()
        return found

    monkeypatch.setattr(Imports, "look_up", look_up_together)
    with ThreadPoolExecutor(2) as pool:
        reports = pool.map(log.import_record, [*read_file(path), *read_file(path)])
        assert sorted(report.outcome for report in reports) == ["created", "unchanged"]


def test_equal_chats_of_one_file_stay_apart(sqlite_log, imported):
    outcomes, ids = imported(sqlite_log, A, A)
    assert outcomes == ["created"] * 2
    assert imported(sqlite_log, A, A) == (["unchanged"] * 2, ids)
    assert sorted(imported(sqlite_log, A, A, name="moved.jsonl")[1]) == sorted(ids)
    assert imported(sqlite_log, NEW, A, A)[0] == ["created", "unchanged", "unchanged"]
    assert imported(sqlite_log, A, A, A, name="three.jsonl")[0].count("created") == 1


def test_one_of_two_equal_chats_can_grow(sqlite_log, imported):
    _, ids = imported(sqlite_log, A, A)
    assert imported(sqlite_log, talk("Apples.", "More."), A) == (["updated", "unchanged"], ids)


def test_a_new_chat_that_starts_like_the_one_it_pushed_down_is_not_its_growth(sqlite_log, imported):
    imported(sqlite_log, A)
    assert imported(sqlite_log, talk("Apples.", "More."), A)[0] == ["created", "unchanged"]


def test_an_edited_chat_is_still_a_contradiction(sqlite_log, imported):
    imported(sqlite_log, A, B)
    assert imported(sqlite_log, NEW, B)[0] == ["Contradiction", "unchanged"]


def test_another_learners_chat_and_one_without_a_reply_are_not_matched(sqlite_log, imported):
    chats = A, [user("Hi.")]
    imported(sqlite_log, *chats, learner="l")
    assert imported(sqlite_log, *chats, learner="l")[0] == ["unchanged"] * 2
    assert imported(sqlite_log, *chats, name="b.jsonl", learner="l")[0] == ["unchanged", "created"]
    assert imported(sqlite_log, *chats, name="c.jsonl", learner="m")[0] == ["created"] * 2


def test_an_erased_chat_stays_erased_even_in_a_copy(log, db, imported, tmp_path):
    _, (erased, _) = imported(log, A, B)
    log.erase(erased)
    assert log.heal().chats == []
    copy(db, str(tmp_path / "copy.db"))
    with TutorLog(tmp_path / "copy.db") as copied:
        for each in (log, copied):
            assert imported(each, A, B, name="moved.jsonl")[0] == ["ErasedChat", "unchanged"]
            assert imported(each, NEW, A, B)[0] == ["created", "ErasedChat", "unchanged"]


def test_heal_restores_a_lost_digest(log, db, imported):
    _, ids = imported(log, A)
    sql(db, "DELETE FROM tutorlog_imports")
    assert log.heal(dry_run=True).chats == log.heal().chats != []
    assert imported(log, A, name="moved.jsonl") == (["unchanged"], ids)


def test_a_digest_never_changes():
    assert digest_of(A, "l") == "7ca324dedb16a42f27092c906e4abc70"


@pytest.fixture
def released(db, tmp_path):
    """A log into which 0.1.0 imported old.jsonl, as if that had lain in `tmp_path`."""
    rows = (FIXTURES / "format-1-imports.sql").read_text()
    ids = []
    for line, written in enumerate(rows.splitlines()[1].split()[3:], 1):
        place = f"{tmp_path.resolve() / 'old.jsonl'}:{line}"
        ids.append("old-" + hashlib.sha256(place.encode()).hexdigest()[:12])
        rows = rows.replace(written, ids[-1])
    old = shutil.copy(FIXTURES / "format-1.sqlite", tmp_path)
    with closing(sqlite3.connect(old)) as connection:
        connection.executescript(rows)
    copy(old, db)
    with TutorLog(db) as log:
        yield log, json_lines((FIXTURES / "format-1-imports.jsonl").read_text()), ids


def test_chats_that_the_released_version_imported_are_known(released, imported):
    log, chats, ids = released
    for name in ("moved.jsonl", "old.jsonl"):
        assert imported(log, *chats, name=name, learner="l") == (["unchanged"] * 3, ids)
    # With no learner, only their old ids can tell.
    assert imported(log, *chats) == (["unchanged"] * 3, ids)
    for words in ("More.", "And more."):
        chats[1]["messages"].append(user(words))
        assert imported(log, *chats, learner="l") == (["unchanged", "updated", "unchanged"], ids)
    assert log.export(ids[1])["request"] == {"system": "Be kind."}
    log.maintain()
    assert log.heal().chats == []


def test_they_stay_erased_too(released, imported):
    log, chats, ids = released
    log.erase(ids[0])
    log.erase(learner="l")
    assert imported(log, *chats, name="moved.jsonl", learner="l")[0] == ["ErasedChat"] * 3


def test_a_learners_token_never_gets_the_source(sqlite_db):
    cli("import", FIXTURES / "format-1-imports.jsonl", "--learner", "l", "--db", sqlite_db)
    with serving(sqlite_db) as api:
        (state,) = api.get("/v1/chats?pending_problem=true").json()["items"]
        assert state["source"] == "format-1-imports.jsonl:1"
        chat, headers = f"/v1/chats/{state['id']}", api.learner("l")
        words = {"type": "text", "text": "Hm."}
        for method, path, body in [
            ("GET", "/v1/chats", None),
            ("GET", chat, None),
            ("GET", f"{chat}/turn", None),
            ("POST", f"{chat}/dismissal", {"problem_call_id": "p"}),
            ("POST", f"{chat}/inputs", words),
            ("POST", f"{chat}/turns", words),
        ]:
            answer = api.request(method, path, json=body, headers=headers).raise_for_status().text
            assert ("message_count" in answer, ".jsonl" in answer) == (True, False), path


@pytest.mark.parametrize("length", [1, 100, 101, 250])
def test_an_id_from_the_content_is_the_one_that_the_first_release_gave(length):
    history = [{"role": "user", "content": f"Très {number}."} for number in range(length)]
    read = read_document(history, learner="l-1")
    whole = json.dumps(["l-1", read.messages], ensure_ascii=False, separators=(",", ":"))
    assert read.id == "import-" + hashlib.sha256(whole.encode()).hexdigest()[:20]
