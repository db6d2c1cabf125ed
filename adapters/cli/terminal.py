"""Output. Whatever users and models wrote stays text: it cannot move a cursor or fake a line."""

import os
import re
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager

import typer

# Controls, line separators, direction overrides and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_CHARACTERS_AT_ONCE = 100_000


def safe(text: str) -> str:
    return _UNSAFE.sub(lambda found: repr(found[0])[1:-1], text)


def brief(text: str, width: int) -> str:
    """On one line, and no longer than `width`."""
    line = safe(" ".join(text[: 4 * width].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def say(*lines: str) -> None:
    """For lines whose foreign parts went through `safe` or `brief`."""
    typer.echo("\n".join(lines), file=sys.stdout)


def say_json(text: str) -> None:
    _write_json(text)
    sys.stdout.buffer.write(b"\n")


def say_json_pieces(pieces: Iterable[bytes]) -> None:
    for piece in pieces:
        _write_json(piece.decode())
    sys.stdout.buffer.write(b"\n")


def _write_json(text: str) -> None:
    """JSON is UTF-8, whatever the terminal's encoding."""
    for start in range(0, len(text), _CHARACTERS_AT_ONCE):
        part = text[start : start + _CHARACTERS_AT_ONCE]
        escaped = _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", part)
        sys.stdout.buffer.write(escaped.encode())


def drop_output() -> None:
    """From now on it goes nowhere, with whatever is still buffered."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def note(text: str) -> None:
    typer.echo(safe(text), file=sys.stderr)


def complain(text: str) -> None:
    typer.echo(f"{typer.style('error:', fg='red', bold=True)} {safe(text)}", file=sys.stderr)


@contextmanager
def outliving_the_reader() -> Generator[None]:
    """Once the pipe is closed, the rest of the output goes nowhere and the work goes on."""
    try:
        yield
    except BrokenPipeError:
        drop_output()


@contextmanager
def progress_bar(
    label: str, *, prints_json: bool = False
) -> Generator[Callable[[float, int], None]]:
    """Gives a function to call with the work done and the total. Only a terminal shows it."""
    if not sys.stderr.isatty() or (prints_json and sys.stdout.isatty()):
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
