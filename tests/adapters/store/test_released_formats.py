"""Databases as format 1 wrote them. Every later release must open them: never remake the files."""

import json
import shutil
import subprocess

import pytest

from support.chats import text
from support.needs import ROOT, need
from support.postgres import bare_database, binary
from support.whole_log import contents
from tutorlog import ErasedChat, TutorLog

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(params=["sqlite", "postgres"])
def old_db(request, tmp_path):
    if request.param == "sqlite":
        yield shutil.copy(FIXTURES / "format-1.sqlite", tmp_path)
        return
    need(binary("psql"), "psql")
    with bare_database(request.getfixturevalue("postgres_admin_url")) as url:
        restore = [binary("psql"), "-X", "-v", "ON_ERROR_STOP=1", "-f", FIXTURES / "format-1.sql"]
        subprocess.run([*restore, url], check=True, capture_output=True)
        yield url


def known_fields(found, expected):
    """A later release may add fields to its read models."""
    return [{key: new[key] for key in old} for new, old in zip(found, expected, strict=True)]


def test_format_1_reads_as_it_was_written_and_takes_commands(old_db):
    expected = json.loads((FIXTURES / "format-1.json").read_text())
    with TutorLog(old_db, create=False) as log:
        log.maintain()
        found = contents(log)
        for name in ("states", "attempts", "feed"):
            found[name] = known_fields(found[name], expected[name])
        assert found == expected
        with pytest.raises(ErasedChat):
            log.state("erased")
        head = log.feed_head()
        assert log.send("live", text("Another.")).pending_dismissal is None
        added = [entry.type for entry in log.feed(head).items]
        assert added == ["ModelReplied", "ToolCalled", "ToolAcked", "LearnerWrote"]
        assert log.heal(dry_run=True).chats == []
