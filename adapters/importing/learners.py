"""Learners for records that name none."""

from pathlib import Path

from msgspec.structs import replace

from ...domain.errors import InvalidInput
from ...domain.records import Record
from ...domain.values import as_object, as_text
from ..plain_json import mended
from .documents import learner_of
from .json_files import read_document_in


def read_learner_map(path: Path) -> dict[str, str]:
    try:
        with path.open("rb") as file:
            document = read_document_in(file)
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
    if not isinstance(document, dict):
        raise InvalidInput(f"{path}: expected a JSON object of chat id to learner")
    learners = as_object(document)
    for chat_id, learner in learners.items():
        # A spreadsheet's 17.0 would be another learner than 17, for good.
        if type(learner) not in (str, int) or not as_text(learner).strip():
            raise InvalidInput(
                f"{path}: the learner of chat {chat_id!r} must be a text or a whole number, "
                f"not {learner!r:.40}"
            )
    return {mended(chat_id): as_text(learner) for chat_id, learner in learners.items()}


def with_learner(record: Record, mapped: str | None, usual: str | None) -> Record:
    """`usual` is only for a record that is neither mapped nor names its own."""
    given = mapped or (None if record.learner else usual)
    return replace(record, learner=learner_of(record.learner, given))
