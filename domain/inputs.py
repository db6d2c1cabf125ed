"""What callers hand in: the learner's inputs, and a chat's settings."""

from typing import Annotated, Literal, Self, TypeAlias

from msgspec import json
from pydantic import AfterValidator, AliasChoices, Field, model_validator

from .chat import PRACTICE
from .declarations import ToolRoles
from .limits import MAX_LEASE_SECONDS, MAX_METADATA_BYTES, MAX_PICKS, MAX_TITLE_LENGTH
from .strict import Name, Strict
from .values import JsonObject


def _within_limit(metadata: JsonObject) -> JsonObject:
    if len(json.encode(metadata)) > MAX_METADATA_BYTES:
        raise ValueError(f"its JSON is longer than the limit of {MAX_METADATA_BYTES} bytes")
    return metadata


Metadata = Annotated[JsonObject, AfterValidator(_within_limit)]
LeaseSeconds = Annotated[float, Field(gt=0, le=MAX_LEASE_SECONDS)]
Title = Annotated[str, Field(max_length=MAX_TITLE_LENGTH)]


class Image(Strict):
    """A JPEG, PNG, WebP or GIF file, in base64."""

    data: str = Field(repr=False)
    mime_type: Name = Field(validation_alias=AliasChoices("mimeType", "mime_type"))


MAX_IMAGES = 8
Images = Annotated[list[Image], Field(max_length=MAX_IMAGES)]


class _MayHaveImages(Strict):
    @model_validator(mode="after")
    def _has_text_or_images(self) -> Self:
        if self.model_fields_set.isdisjoint(("text", "images")):
            raise ValueError("`text` is required, unless there are `images`")
        return self


class TextInput(_MayHaveImages):
    """A message from the learner."""

    type: Literal["text"] = "text"
    text: str = ""
    images: Images = Field(default_factory=list[Image])


class ThinkingInput(_MayHaveImages):
    """Work on the active problem: in progress or, with `commit`, a final answer."""

    type: Literal["thinking"] = "thinking"
    problem_call_id: str = Field(validation_alias=AliasChoices("problem_call_id", "problemCallId"))
    text: str = ""
    commit: bool = False
    position: int | None = None
    images: Images = Field(default_factory=list[Image])


class NextInput(Strict):
    """The go-ahead for another problem."""

    type: Literal["next"] = "next"


class ContinueInput(Strict):
    """Asks for the reply that the model still owes."""

    type: Literal["continue"] = "continue"


class AnswerInput(Strict):
    """The answer to a waiting question."""

    type: Literal["answer"] = "answer"
    call_id: str = Field(validation_alias=AliasChoices("call_id", "callId"))
    text: str
    position: int | None = None


class RegenerateInput(Strict):
    """Takes back all since the learner's newest input, and asks again."""

    type: Literal["regenerate"] = "regenerate"


class EditInput(Strict):
    """Takes back the learner's newest text too, and puts this one in its place."""

    type: Literal["edit"] = "edit"
    text: str


Input: TypeAlias = Annotated[
    TextInput
    | ThinkingInput
    | NextInput
    | ContinueInput
    | AnswerInput
    | RegenerateInput
    | EditInput,
    Field(discriminator="type"),
]


class Pick(Strict):
    """A piece of material to practise."""

    id: Name
    name: Name
    statement: str = ""


class NewChat(Strict):
    id: Name | None = None
    kind: Name = PRACTICE
    title: Title = ""
    learner: Name | None = None
    picks: list[Pick] = Field(default=[], max_length=MAX_PICKS)
    tool_roles: ToolRoles | None = None
    tenant: Name | None = None
    metadata: Metadata | None = None


class ChatChanges(Strict):
    """Fields that are left out stay as they are."""

    title: Title = ""
    learner: Name | None = None
    coverage: Annotated[float, Field(ge=0, le=1)] | None = None
    metadata: Metadata | None = None
