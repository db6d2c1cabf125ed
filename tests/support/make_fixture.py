"""Writes the unreleased format's databases into tests/fixtures."""

import json
import re
import shutil
import subprocess
import tempfile

from tutorlog import TutorLog
from tutorlog.adapters.cli.databases import copy
from tutorlog.adapters.store.migrations import FORMAT_VERSION

from .chats import call, reply, text, user
from .needs import ROOT
from .own_tools import ROLES, show
from .pictures import picture
from .postgres import bare_database, binary, postgres_server
from .whole_log import contents, fill

# Comments name the server's version, and the commands hold a random key.
_NOT_SCHEMA = re.compile(r"^(--\n(-- .*\n)+--\n|-- Dumped .*\n|\\(un)?restrict .*\n)", re.M)


def add_a_hosts_chats(log):
    whose = {"learner": "l-3", "tenant": "north"}
    spent = {"model": "example-1", "usage": {"input": 9, "output": 4}}
    photo = {"data": picture()["data"], "mimeType": "image/png"}
    log.import_record([user("Hi."), {"role": "assistant", "content": "Hello."}], **whose)
    log.start_chat(id="hosted", metadata={"class": "7b"}, tool_roles=ROLES, **whose)
    log.send("hosted", {**text("Look."), "images": [photo]})
    log.record_step("hosted", reply(text("Taken back."), **spent))
    log.retract_step("hosted")
    log.record_step("hosted", reply(show(), **spent))
    log.record_result("hosted", "q", "Shown.")
    log.send("hosted", text("Four."))
    log.recover("hosted", "prompt is too long: 900 tokens > 800 maximum", status=400)
    log.record_step("hosted", reply(call("book_room", "b"), **spent))
    log.await_approval("hosted", "b")
    log.erase(learner="l-9")
    log.maintain()


def main():
    fixture = ROOT / f"tests/fixtures/format-{FORMAT_VERSION}"
    with tempfile.TemporaryDirectory() as folder:
        with TutorLog(path := f"{folder}/chats.db") as log:
            fill(log)
            add_a_hosts_chats(log)
            expected = json.dumps(contents(log), ensure_ascii=False, separators=(",", ":"))
        fixture.with_suffix(".json").write_text(f"{expected}\n")
        shutil.copyfile(path, fixture.with_suffix(".sqlite"))
        with postgres_server() as server, bare_database(server.url) as url:
            copy(path, url)
            dump = subprocess.check_output([binary("pg_dump"), "-O", url], text=True)
    dump = re.sub(r"\n{3,}", "\n\n", _NOT_SCHEMA.sub("", dump)).strip()
    fixture.with_suffix(".sql").write_text(f"{dump}\n")


if __name__ == "__main__":
    main()
