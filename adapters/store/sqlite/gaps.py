"""Zeroes the unused middle of SQLite's pages, where moved rows leave copies of themselves.

`secure_delete` misses those copies, and VACUUM stops all writers while it rewrites the whole file.
The layout is that of https://sqlite.org/fileformat2.html#b_tree_pages.
"""

import os
import struct
import threading
from collections.abc import Iterator
from pathlib import Path

# By a page's first byte: the interior pages of an index and of a table, then their leaves.
_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
# Overflow and free pages start with a page number, whose first byte is 0 or 1 below this.
MAX_PAGES = 2**25

_opening = threading.Lock()
_descriptors: dict[tuple[int, int], int] = {}


def descriptor_of(path: Path) -> int:
    """Open until the file is deleted: closing it would drop this process's SQLite locks."""
    with _opening:
        for identity, descriptor in list(_descriptors.items()):
            if not os.fstat(descriptor).st_nlink:
                os.close(_descriptors.pop(identity))
        found = path.stat()
        identity = (found.st_dev, found.st_ino)
        if identity not in _descriptors:
            _descriptors[identity] = os.open(path, os.O_RDWR)
        return _descriptors[identity]


def used_gaps(descriptor: int, page_size: int, pages: range) -> Iterator[tuple[int, int]]:
    """The offset and length of each gap that is not all zeros. Pages count from 0."""
    offset = pages.start * page_size
    data = os.pread(descriptor, len(pages) * page_size, offset)
    for page in range(0, len(data) - page_size + 1, page_size):
        # The file's first page, which holds only the schema, starts with a letter.
        if header_size := _HEADER_SIZES.get(data[page]):
            cells, content = struct.unpack_from(">HH", data, page + 3)
            start, end = page + header_size + 2 * cells, page + (content or 2**16)
            if start < end <= page + page_size and data[start:end] != bytes(end - start):
                yield offset + start, end - start


def zero_gaps(descriptor: int, page_size: int, pages: range) -> None:
    """Nobody may write the file meanwhile. No byte in use changes, so a crash does no harm."""
    for offset, length in used_gaps(descriptor, page_size, pages):
        os.pwrite(descriptor, bytes(length), offset)
