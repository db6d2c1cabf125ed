"""What must hold for any bytes at all: a clear refusal, or a chat that works."""

import json
from itertools import count

from msgspec.structs import replace

from tutorlog import InvalidInput
from tutorlog.adapters.importing.files import Unreadable, read_upload

_numbers = count()


def read_and_store(log, data):
    """Says how many chats were stored."""
    stored = 0
    for found in read_upload(data, "fuzz.json"):
        if isinstance(found, Unreadable):
            assert found.cause
            assert "\n" not in found.cause
            continue
        # With an id of its own, it is not taken for an equal chat that came before.
        name = f"{next(_numbers)}-{found.record.id[:100]}"
        record = replace(found.record, id=name, has_own_id=True)
        try:
            imported = log.import_record(record)
        except InvalidInput:
            continue
        chat = record.id
        assert log.export(chat)["messages"] == record.messages
        assert log.import_record(record).outcome == "unchanged"
        assert log.state(chat).version == imported.version
        assert log.heal([chat], dry_run=True).chats == []
        for answer in (imported, log.messages(chat), log.attempts(chat)):
            answer.model_dump_json()
        for provider in ("openai", "anthropic"):
            json.dumps(log.transcript(chat, provider), allow_nan=False)
        stored += 1
    return stored
