"""Input past each stated limit, in a process with little memory and processor time."""

import json
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from support.chats import call, record, reply, text, user
from tutorlog import InvalidInput, TutorLog
from tutorlog.adapters.importing.files import Unreadable, read_file
from tutorlog.domain import limits

from .stage import PROCESSES

MEMORY_MIB = 1536
PROCESSOR_SECONDS = 10


def _import(log, path):
    for found in read_file(path):
        if isinstance(found, Unreadable):
            raise InvalidInput(found.cause)
        log.import_record(found.record)


def _file_of(*pieces):
    """From pairs of a text and how often it stands there."""

    def attempt(log, path):
        with path.open("w") as file:
            for piece, times in pieces:
                file.writelines([piece] * times)
        _import(log, path)

    return attempt


def _huge_file(log, path):
    with path.open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    _import(log, path)


def _cases():
    """By name: what to try, and the limit that the refusal must state."""
    chat, message = (n // limits.MIB for n in (limits.MAX_CHAT_BYTES, limits.MAX_MESSAGE_BYTES))
    mebibyte = "x" * limits.MIB
    said = json.dumps(user(mebibyte))
    entry = json.dumps({"type": "message", "message": user(mebibyte)})
    opening, closing = ('[{"role": "user", "content": ', 1), ("}]", 1)
    calls = reply(*[call("search", "s")] * (limits.MAX_CALLS_PER_MESSAGE + 1))
    name, deep = "x" * (limits.MAX_NAME_LENGTH + 1), limits.MAX_NESTING
    picks = [{"id": "s", "name": "A skill"}] * (limits.MAX_PICKS + 1)
    return {
        "file": (_huge_file, limits.MAX_FILE_BYTES // limits.MIB),
        "chat on one line": (_file_of(("[", 1), (f"{said},", chat), (f"{said}]", 1)), chat),
        "chat on many lines": (_file_of(("[\n", 1), (f"{said},\n", chat), (f"{said}]", 1)), chat),
        "pi session": (_file_of(('{"type": "session"}\n', 1), (f"{entry}\n", chat)), chat),
        "imported message": (_file_of(opening, ('"', 1), (mebibyte, message), ('"}]', 1)), message),
        "input": (lambda log, _: log.send("c", text(mebibyte * message)), message),
        "nesting": (_file_of(opening, ("[", deep + 1), ("]", deep + 1), closing), deep),
        "endless nesting": (_file_of(opening, ("[" * 1000, 1000)), deep),
        "calls": (lambda log, _: log.record_step("c", calls), limits.MAX_CALLS_PER_MESSAGE),
        "imported id": (lambda log, _: log.import_record(record(id=name)), limits.MAX_NAME_LENGTH),
        "learner": (lambda log, _: log.start_chat(learner=name), limits.MAX_NAME_LENGTH),
        "title": (lambda log, _: log.update("c", title=mebibyte), limits.MAX_TITLE_LENGTH),
        "picks": (lambda log, _: log.start_chat(picks=picks), limits.MAX_PICKS),
        "page": (lambda log, _: log.feed(limit=limits.MAX_PAGE_SIZE + 1), limits.MAX_PAGE_SIZE),
        "lease": (
            lambda log, _: log.take_lease("c", text("Hi."), seconds=limits.MAX_LEASE_SECONDS + 1),
            limits.MAX_LEASE_SECONDS,
        ),
    }


def _violation_in(name):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_MIB * limits.MIB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS,) * 2)
    attempt, limit = _cases()[name]
    with tempfile.TemporaryDirectory() as folder, TutorLog(Path(folder, "chats.db")) as log:
        log.start_chat(id="c")
        try:
            attempt(log, Path(folder, "input.json"))
        except InvalidInput as error:
            if str(limit) not in str(error) or "\n" in str(error):
                return f"unclear: {name}: {error}"
        except MemoryError:
            return f"out of memory: {name}"
        else:
            return f"accepted: {name}"
        return None if log.feed_head() == 1 else f"stored: {name}"


def past_the_limits(leave_out=()):
    names = [name for name in _cases() if name not in leave_out]
    with ProcessPoolExecutor(1, PROCESSES, max_tasks_per_child=1) as pool:
        return {"inputs refused": len(names)}, list(filter(None, pool.map(_violation_in, names)))
