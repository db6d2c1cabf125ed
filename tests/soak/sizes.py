"""The bytes that docs/guides/operations.md uses: `PYTHONPATH=tests python -m soak.sizes`."""

import random
import tempfile

from support.chats import conclude, pose, reply, text, thinking
from support.databases import sql
from support.postgres import postgres_server
from tutorlog import TutorLog
from tutorlog.adapters.store.schema import DATA_TABLES

CHATS, PROBLEMS = 500, 5
_USAGE = {"input": 210, "output": 95, "cacheRead": 2400, "cacheWrite": 0, "totalTokens": 2705}
_SIZE = {
    "sqlite": "SELECT sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) "
    "WHERE tbl_name = '{}'",
    "postgres": "SELECT pg_total_relation_size('{}')",
}


def practise(log, chance):
    """Each problem is nine messages in seven commands, and the feed is read after each round."""

    def words(length):
        return chance.randbytes(length // 2).hex()

    def step(chat, *blocks):
        message = reply(*blocks, model="a-model", usage=_USAGE)
        log.record_step(chat, message, idempotency_key=words(32))

    chats = [log.start_chat(title=words(30), learner=words(16)).id for _ in range(CHATS)]
    for _ in range(PROBLEMS):
        for chat in chats:
            call_id, skills = words(24), [words(12), words(12)]
            log.send(chat, {"type": "next"})
            step(chat, pose(call_id, statement=words(300), modelSolution=words(500), target=skills))
            log.send(chat, thinking(words(200), call_id))
            step(chat, text(words(400)))
            log.send(chat, thinking(words(200), call_id, commit=True))
            step(chat, conclude(words(24), verdict=words(200)))
            step(chat, text(words(400)))
        log.feed_head()


def measure(store, db):
    with TutorLog(db) as log:
        practise(log, random.Random(1))
    print(f"{store}: {sql(db, 'SELECT sum(message_count) FROM tutorlog_chats')[0][0]:,} messages")
    for table in DATA_TABLES:
        ((size,),), ((rows,),) = (
            sql(db, query.format(table)) for query in (_SIZE[store], "SELECT count(*) FROM {}")
        )
        print(f"  {table}: {size:,} bytes, {rows:,} rows, {size // (rows or 1):,} bytes a row")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure("sqlite", f"{folder}/chats.db")
    with postgres_server(autovacuum_naptime=1) as server:
        measure("postgres", server.url)
