"""`repair`: copies of files, with each stuck history in them made valid."""

import errno
import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, BinaryIO
from uuid import uuid4

import typer
from pydantic_core import to_json

from ...domain.errors import InvalidInput, TutorLogError
from ..api.arguments import compiled
from ..api.repair import Repaired
from ..api.repair import repair as repair_history
from ..importing.files import Unreadable, files_under, is_database, saved_at
from ..importing.layouts import Layout, Saved
from ..importing.rewriting import Rewriter
from .files import ErrorPattern, FormatOption, Paths, is_among
from .options import Json
from .terminal import brief, complain, counted, note, outliving_the_reader, say, say_json
from .tool_roles import RolesFile, read_roles

_PLAIN_NAME = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,79}")


def repair(
    paths: Paths,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the copies go.")],
    json: Json = False,
    format_name: FormatOption = None,
    error_pattern: ErrorPattern = None,
    roles_file: RolesFile = None,
) -> None:
    """Write copies of files in which every history is valid again. No file is overwritten."""
    pattern, roles = compiled(error_pattern), read_roles(roles_file)
    mend = partial(repair_history, format=format_name, error_pattern=pattern, tool_roles=roles)
    run = _Run(mend, prints_json=json)
    for file, target in [t for t in _targets(paths, out) if not is_among(t[0], [roles_file])]:
        if isinstance(file, Unreadable):
            run.fail(file.source, file.cause)
            continue
        try:
            run.copy(file, target)
        except FileExistsError as error:
            run.fail(str(file), f"{error.filename2 or error.filename} exists; it was left alone")
        except OSError as error:
            where = f"{error.filename}: " if error.filename not in (None, str(file)) else ""
            run.fail(str(file), f"{where}{error.strerror}; no copy was written")
        except TutorLogError as error:
            run.fail(str(file), f"{error}; no copy was written")
    if not json:
        n = run.counts
        say(
            f"{counted(n['read'], 'chat')}: {n['repaired']:,} repaired, "
            f"{n['read'] - n['repaired']:,} valid already. "
            f"{counted(n['files'], 'file')} written to {brief(str(out), 200)}"
        )
    if run.counts["failed"]:
        raise typer.Exit(1)


def _targets(paths: list[Path], out: Path) -> Iterator[tuple[Path | Unreadable, Path]]:
    """A folder's files keep their places within it. Earlier copies are not copied again."""
    for path in paths:
        holds_copies = path.resolve() in out.resolve().parents
        for file in files_under([path]):
            if isinstance(file, Unreadable):
                yield file, out
            elif not (holds_copies and file.resolve().is_relative_to(out.resolve())):
                yield file, out / (file.name if file == path else file.relative_to(path))


class _Run:
    def __init__(self, mend: Callable[[Any], Repaired], *, prints_json: bool) -> None:
        self._mend = mend
        self._prints_json = prints_json
        self.counts: Counter[str] = Counter()

    def fail(self, source: str, cause: str) -> None:
        complain(f"{source}: {cause}")
        self.counts["failed"] += 1

    def copy(self, file: Path, target: Path) -> None:
        if is_database(file):
            self._copy_threads(file, target)
            return
        with file.open("rb") as source, _new_file(target) as copy:
            rewriter = Rewriter(source, copy)
            chats: list[Any] = []
            is_changed = is_read = False
            for saved in saved_at(file):
                fixed = self._repaired(saved, file)
                if saved.layout is Layout.ARRAY_OF_CHATS:
                    chats.append(fixed.history if fixed and fixed.changes else saved.document)
                if fixed:
                    is_read = True
                    is_changed |= bool(fixed.changes)
                    self._tell(saved, file, fixed, target)
                    if fixed.changes:
                        _replace(rewriter, saved, fixed.history)
            if not is_read:
                raise InvalidInput("it holds no chat that could be read")
            if chats and is_changed:
                rewriter.replace_all(chats)
            rewriter.finish()
        self.counts["files"] += 1

    def _copy_threads(self, file: Path, folder: Path) -> None:
        """Another program's store is never written, so each thread gets a file."""
        for saved in saved_at(file):
            if fixed := self._repaired(saved, file):
                target = folder / _file_name(str(saved.place)) if fixed.changes else None
                if target:
                    with _new_file(target) as copy:
                        copy.write(to_json(fixed.history, indent=2) + b"\n")
                    self.counts["files"] += 1
                self._tell(saved, file, fixed, target)

    def _repaired(self, saved: Saved, file: Path) -> Repaired | None:
        source = saved.source_in(str(file))
        if saved.note:
            note(f"{source}: {saved.note}")
        try:
            if saved.fault:
                raise saved.fault
            return self._mend(saved.document)
        except TutorLogError as error:
            if saved.is_whole_file:
                raise
            self.fail(source, f"{error}; it was left as it is")
            return None

    def _tell(self, saved: Saved, file: Path, fixed: Repaired, target: Path | None) -> None:
        source = saved.source_in(str(file))
        self.counts.update(read=1, repaired=bool(fixed.changes))
        with outliving_the_reader():
            if self._prints_json:
                where = {"source": _printable(source), "out": target and _printable(target)}
                say_json(to_json(where | fixed.model_dump(exclude={"history"})).decode())
            elif fixed.changes:
                heading = f"{typer.style(brief(source, 200), bold=True)}  {fixed.format}"
                say(heading, *(f"  {brief(change, 200)}" for change in fixed.changes))


def _replace(rewriter: Rewriter, saved: Saved, history: Any) -> None:
    if saved.layout is Layout.ONE_DOCUMENT:
        rewriter.replace_all(history)
    elif saved.layout is Layout.CHAT_A_LINE:
        rewriter.replace_line(int(saved.place), history)
    elif saved.layout is Layout.MESSAGE_A_LINE:
        rewriter.replace_messages(saved.lines, saved.document, history)


def _printable(path: str | Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _file_name(thread: str) -> str:
    """An id may hold a slash, or differ from another only in case."""
    if _PLAIN_NAME.fullmatch(thread):
        return f"{thread}.json"
    digest = hashlib.sha256(thread.encode(errors="replace")).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', thread)[:80]}-{digest}.json"


@contextmanager
def _new_file(path: Path) -> Generator[BinaryIO]:
    """It appears whole or not at all, and is private, as it holds what learners wrote."""
    if os.path.lexists(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".tutorlog-{uuid4().hex}")
    try:
        draft.touch(0o600, exist_ok=False)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        # Unlike a rename, a link fails if the name has been taken since.
        path.hardlink_to(draft)
    finally:
        with suppress(OSError):
            draft.unlink()
