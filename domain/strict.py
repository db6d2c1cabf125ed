"""The base of all that callers hand in."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from .limits import MAX_NAME_LENGTH

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class Strict(BaseModel):
    """A misspelt field is an error, because ignoring it would lose what the caller meant."""

    model_config = ConfigDict(frozen=True, extra="forbid")
