"""`inspect` and `import`: the commands that read files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ...domain.errors import ErasedChat, StoreError, TutorLogError, UnreadableLog
from ...domain.records import Record, events_to_import
from ...projections.replay import Replay, Report
from ..api.answers import Imported
from ..api.arguments import compiled, roles_of
from ..api.log import TutorLog
from ..clock import now_ms
from ..importing.documents import ReadFormatName
from ..importing.files import Found, Unreadable, files_under, read_file
from ..importing.learners import read_learner_map, with_learner
from .options import DB, Database, Json
from .report import Totals, chat_lines
from .terminal import brief, complain, note, outliving_the_reader, progress_bar, say, say_json
from .tool_roles import RolesFile, read_roles

_MOST_OF_A_KIND = 3

# Unreadable paths are ours to report, so that the others are still read.
Paths = Annotated[
    list[Path],
    typer.Argument(metavar="PATH...", readable=False, help="Files, or folders to search."),
]
FormatOption = Annotated[
    ReadFormatName | None,
    typer.Option("--format", help="The histories' format. By default, their messages show it."),
]
ErrorPattern = Annotated[
    str | None,
    typer.Option(
        metavar="REGEX",
        help="A result with no error flag counts as errored if this is found in its text. By "
        'default: it starts with the word "error", or is a JSON object with a truthy "error".',
    ),
]


def inspect(
    paths: Paths,
    json: Json = False,
    format_name: FormatOption = None,
    error_pattern: ErrorPattern = None,
    roles_file: RolesFile = None,
) -> None:
    """Replay files, with no database, and show what was wrong and what is true."""
    roles = roles_of(read_roles(roles_file))

    def replay(found: Found) -> Report:
        record = found.record.under(roles)
        return Replay(record.id, events_to_import(record, [], now_ms())).report()

    read = partial(read_file, error_pattern=compiled(error_pattern), format_name=format_name)
    if not report_on(paths, replay, json=json, read=read, skip=[roles_file]):
        raise typer.Exit(1)


def import_(
    paths: Paths,
    db: Database = DB,
    json: Json = False,
    learner: Annotated[
        str | None, typer.Option(metavar="ID", help="The learner of the chats that name none.")
    ] = None,
    learner_map: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A JSON object of chat id to learner. It wins over --learner."
        ),
    ] = None,
    tenant: Annotated[str | None, typer.Option(metavar="ID", help="The chats' tenant.")] = None,
    format_name: FormatOption = None,
    error_pattern: ErrorPattern = None,
    roles_file: RolesFile = None,
) -> None:
    """Replay files as `inspect` does, and store them. Importing again changes nothing."""
    pattern, roles = compiled(error_pattern), read_roles(roles_file)
    learners = read_learner_map(learner_map) if learner_map else {}
    unused = dict(learners)

    def assign(record: Record) -> Record:
        unused.pop(record.id, None)
        return with_learner(record, learners.get(record.id), learner)

    read = partial(read_file, error_pattern=pattern, format_name=format_name, with_learner=assign)
    with TutorLog(db) as log:
        store = partial(log.import_record, tenant=tenant, tool_roles=roles)
        is_clean = report_on(paths, store, json=json, read=read, skip=[learner_map, roles_file])
    if unused:
        first = next(iter(unused))
        note(f"{learner_map}: {len(unused)} of its ids matched no chat, such as {first!r:.200}")
    if not is_clean:
        raise typer.Exit(1)


def report_on(
    paths: list[Path],
    take: Callable[[Found], Report],
    *,
    json: bool = False,
    read: Callable[[Path], Iterator[Found | Unreadable]] = read_file,
    skip: Sequence[Path | None] = (),
) -> bool:
    """Hand every chat under the paths to `take` and print the result. False if any failed."""
    totals = Totals()
    files = [file for file in files_under(paths) if not is_among(file, skip)]
    with progress_bar("Replaying", prints_json=json) as advance:
        for done, file in enumerate(files):
            for found in [file] if isinstance(file, Unreadable) else read(file):
                if isinstance(found, Unreadable):
                    complain(f"{found.source}: {found.cause}")
                    totals.failures += 1
                    continue
                advance(done + found.share_read, len(files))
                if found.note:
                    note(f"{found.source}: {found.note}")
                try:
                    report = take(found)
                except ErasedChat as error:
                    note(f"{found.source}: skipped, because {error}")
                    totals.outcomes["skipped as erased"] += 1
                except TutorLogError as error:
                    # The database would fail every other chat in the same way.
                    if isinstance(error, StoreError) and not isinstance(error, UnreadableLog):
                        raise
                    complain(f"{found.source}: {error}")
                    totals.failures += 1
                else:
                    # `import … | head` must still store every chat.
                    with outliving_the_reader() if isinstance(report, Imported) else nullcontext():
                        _print(report, found.source, totals, json=json)
    if not json and not totals.is_empty:
        say(*totals.lines())
    return not totals.failures


def _print(report: Report, source: str, totals: Totals, *, json: bool) -> None:
    if json:
        say_json(report.model_dump_json())
        return
    totals.add(report)
    remark = f"from {brief(source, 200)}"
    if isinstance(report, Imported):
        totals.outcomes[report.outcome] += 1
        remark = f"{report.outcome} {remark}"
    say(*chat_lines(report, remark, _MOST_OF_A_KIND), "")


def is_among(file: Path | Unreadable, others: Sequence[Path | None]) -> bool:
    """An option's file may lie in the folder of chats."""
    return isinstance(file, Path) and any(file.resolve() == o.resolve() for o in others if o)
