"""Builds a database beside its path, so that it appears there whole or not at all."""

import glob
import os
import shutil
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from ....domain.errors import StoreError


@contextmanager
def staged(path: Path) -> Generator[Path]:
    """The path at which to build. The database must be closed by the end of the block."""
    prefix = f"{path.name}.partial-"
    try:
        # What a killed process left.
        for stale in path.parent.glob(f"{glob.escape(prefix)}*/{glob.escape(path.name)}"):
            shutil.rmtree(stale.parent)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=path.parent) as folder:
            built = Path(folder, path.name)
            yield built
            _move(built, path)
    except OSError as error:
        raise StoreError(f"{path}: cannot make the database: {error.strerror}") from None


def _move(built: Path, path: Path) -> None:
    # Closing moves the write-ahead log into the file, and says nothing if it cannot.
    if Path(f"{built}-wal").exists():
        raise StoreError(f"{path}: the disk is full, over its quota or failing")
    if path.exists():
        raise StoreError(f"{path}: another process made this file meanwhile")
    # SQLite would play a deleted database's journals into the new one.
    for suffix in ("-wal", "-shm", "-journal"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    built.rename(path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
