"""`--tool-roles FILE`."""

import io
import tomllib
from pathlib import Path
from typing import Annotated

import typer

from ...domain.declarations import TOOL_ROLES, ToolRoles
from ...domain.errors import InvalidInput
from ..importing.json_files import read_document_in
from ..plain_json import checked
from ..tutor.text_files import read_text

RolesFile = Annotated[
    Path | None,
    typer.Option(
        "--tool-roles",
        metavar="FILE",
        readable=False,
        help="Which of your tools pose, close and ask, in JSON or TOML.",
    ),
]


def read_roles(path: Path | None) -> ToolRoles | None:
    if path is None:
        return None
    text = read_text(path, "tool roles")
    # No TOML document starts with a brace, so the file's name need not say which it is.
    is_json = text.lstrip().startswith("{") or path.suffix.lower() == ".json"
    try:
        found = read_document_in(io.BytesIO(text.encode())) if is_json else tomllib.loads(text)
        if not found:
            raise InvalidInput("it declares nothing: give `problems` or `questions`")
        return checked(TOOL_ROLES, found, "tool roles")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(f"{path}: not valid TOML: {error}") from None
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
