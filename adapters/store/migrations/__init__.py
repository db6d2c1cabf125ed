"""The schema, as one SQL file for each database and format. A released file never changes."""

from importlib.resources import files
from typing import Literal

FORMAT_VERSION = 2

Dialect = Literal["sqlite", "postgres"]

_META = (
    "CREATE TABLE tutorlog_meta (format INTEGER NOT NULL);\nINSERT INTO tutorlog_meta VALUES (0);\n"
)


def script(dialect: Dialect, stored_format: int, wanted_format: int) -> str:
    """What takes a database from one format to a later one. An empty database has format 0."""
    steps = [
        files(__name__).joinpath(dialect, f"{step}.sql").read_text("utf-8")
        + f"UPDATE tutorlog_meta SET format = {step};\n"
        for step in range(stored_format + 1, wanted_format + 1)
    ]
    return ("" if stored_format else _META) + "".join(steps)
