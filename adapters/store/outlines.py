"""Events without the bytes of their photos, which then never leave the database."""

from msgspec import DecodeError, json

from ...domain.photos import PHOTOS
from .database import Row, Rows
from .recorder import ChatRecorder

_START = f'{{"{PHOTOS}":'
_HEAD = 8000
_IMAGE = '{"type":"image",'
OUTLINE = (
    f"CASE WHEN type IN ('LearnerWrote', 'ThinkingMarked') AND substr(data, 1, {len(_START)}) = "
    f"'{_START}' THEN substr(data, 1, {_HEAD}) ELSE data END AS data"
)


def closed(recorder: ChatRecorder, chat_id: str, rows: Rows) -> Rows:
    """Rows that were read as `OUTLINE`, each as whole JSON again."""
    return [_closed(recorder, chat_id, row) if len(row[2]) == _HEAD else row for row in rows]


def _closed(recorder: ChatRecorder, chat_id: str, row: Row) -> Row:
    version, kind, head = row
    if not head.startswith(_START):
        return row
    data = head.partition(_IMAGE)[0].removesuffix(",") + "]}"
    try:
        if list(json.decode(data))[-2:] == ["timestamp", "content"]:
            return version, kind, data
    except DecodeError:
        pass
    # Its text is long, or it was imported in another order. After an erasure it is gone.
    whole = recorder.select_rows(chat_id, gt=version - 1, lte=version, desc=False, limit=None)
    return whole[0] if whole else (version, kind, "{}")
