"""Input past each stated limit, and chats just within them, in processes with little memory."""

import json
import resource
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

from support.chats import TUTORLOG, call, pose, record, reply, result, text, user
from support.server import serving
from tutorlog import InvalidInput, TutorLog
from tutorlog.adapters.importing.documents import read_document
from tutorlog.adapters.importing.files import Unreadable, read_file
from tutorlog.adapters.json_output import json_pieces
from tutorlog.adapters.store import growth
from tutorlog.adapters.store.mapper import stored_form
from tutorlog.domain import limits
from tutorlog.domain.records import events_to_import

from .stage import PROCESSES

MEMORY_MIB = 1536
PROCESSOR_SECONDS = 10
ADDRESS_SPACE = (2 * 10**9,) * 2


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
    chat, message = (n // limits.MIB for n in (limits.MAX_DOCUMENT_SIZE, limits.MAX_MESSAGE_BYTES))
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
        "chat of empty lists": (_file_of(opening, ("[", 1), ("[]," * 10**6, 20), closing), chat),
        "chat of tiny messages": (
            lambda log, _: log.import_record(record(*[user("")] * 300_000, id="d")),
            limits.MAX_CHAT_SIZE // limits.MIB,
        ),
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


def _problems(length):
    return [reply(pose(statement="\N{ABACUS}" + "x" * length)), result("p1", "problem")]


def _photo():
    image = {"type": "image", "mimeType": "image/png", "data": "AAAA" * 2**18}
    return [user([text("Is this right? \N{ABACUS}"), image])]


# Each fills memory in a way of its own. A chat repeats one until it is full.
SHAPES = {
    "photos": _photo,
    # Once it has been encoded, Python holds such a text twice.
    "accents": lambda: [user("\xe9" + "x" * 30 * 10**6)],
    "widest problems": lambda: _problems(24 * 10**6),
    "problems": lambda: [reply(pose(statement="x" * 10**6)), result("p1", "problem")],
    "dangling calls": lambda: [reply(*[{"type": "toolCall"}] * limits.MAX_CALLS_PER_MESSAGE)],
    "nested values": lambda: [reply(call("t", "c", deep=[json.loads("[" * 99 + "]" * 99)] * 99))],
}


def full_chat(shape):
    unit = SHAPES[shape]()
    events = events_to_import(read_document({**record(), "messages": unit}), [], 1)
    stored = stored_form(events[1:-1])
    copies = (limits.MAX_CHAT_SIZE - limits.MIB) // growth._size_of_events(stored)
    # The chat's row holds the open problem three times.
    copies -= 3 * shape.endswith("problems")
    return {**record(), "messages": unit * copies}


def _capped():
    resource.setrlimit(resource.RLIMIT_AS, ADDRESS_SPACE)


def _in_python(db, path):
    _capped()
    with TutorLog(db) as log:
        for _ in range(2):
            _import(log, path)
        log.transcript("c", "openai")
        assert log.state("c").message_count == len(log.export("c")["messages"])
        assert not log.heal().chats


def _through_python(db, path):
    with ProcessPoolExecutor(1, PROCESSES) as pool:
        pool.submit(_in_python, db, path).result()


def _run(db, *arguments, output=subprocess.DEVNULL):
    command = [TUTORLOG, *map(str, arguments), "--db", db]
    done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, preexec_fn=_capped)
    assert not done.returncode, (arguments, done.returncode, done.stderr[-200:])


def _through_the_command_line(db, path):
    run = partial(_run, db)
    run("import", path)
    with path.with_name("export.json").open("wb") as exported:
        run("export", "c", output=exported)
    run("import", exported.name, "--json")
    run("transcript", "c", "--format", "openai")
    run("heal", "--dry-run")


def _through_http(db, path):
    """A body cannot hold a full chat."""
    _run(db, "import", path)
    with serving(db) as served:
        resource.prlimit(served.process.pid, resource.RLIMIT_AS, ADDRESS_SPACE)
        served.get("/v1/chats/c/export").raise_for_status()
        served.get("/v1/chats/c/transcript?format=anthropic").raise_for_status()
        _read_pages(served)


def _read_pages(served):
    parts = ("report", "messages?limit=1000", "events?limit=1000")
    views = ("/v1/feed?limit=1000", "/v1/attempts", "/chats/c", "/chats/c/replay?at=3")
    for address in (*(f"/v1/chats/c/{part}" for part in parts), *views):
        served.get(address).raise_for_status()


# Each shape where it comes nearest to the cap, and each store and interface at least once.
FULL_CHATS = (
    ("sqlite", "photos", _through_the_command_line),
    ("postgres", "accents", _through_python),
    ("postgres", "problems", _through_python),
    ("postgres", "widest problems", _through_http),
    ("sqlite", "dangling calls", _through_python),
    ("sqlite", "nested values", _through_python),
)


def within_the_limits(shape, way, database):
    """`database` gives an empty one, as a context manager."""
    with tempfile.TemporaryDirectory() as folder, database() as db:
        with (path := Path(folder, "chat.json")).open("wb") as file:
            file.writelines(json_pieces(full_chat(shape)))
        try:
            way(db, path)
        except Exception as error:
            return {}, [f"{way.__name__}: {error!r:.300}"]
        return {"MiB of JSON": path.stat().st_size // limits.MIB}, []


def older_chat(database, megabytes=600):
    """One that grew past the limit under a release that had none."""
    with database() as db:
        with patch.object(growth, "MAX_CHAT_SIZE", 2**40), TutorLog(db) as log:
            log.start_chat(id="c")
            for _ in range(megabytes):
                log.send("c", text("x" * 10**6))
        try:
            for command in ("export", "show", "heal"):
                _run(db, command, "c")
            with serving(db) as served:
                resource.prlimit(served.process.pid, resource.RLIMIT_AS, ADDRESS_SPACE)
                _read_pages(served)
                with served.stream("GET", "/v1/chats/c/export") as exported:
                    assert sum(map(len, exported.iter_bytes())) > megabytes * 10**6
            _run(db, "erase", "c")
        except Exception as error:
            return {}, [f"{error!r:.300}"]
    return {"megabytes": megabytes}, []
