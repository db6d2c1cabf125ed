"""The server outlives its database."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg

from support.chats import text
from support.databases import sql
from support.needs import need
from support.postgres import binary, postgres_server
from support.server import serving


def test_it_answers_503_while_the_database_is_away_and_then_carries_on():
    need(binary("initdb"), "PostgreSQL")
    with postgres_server() as postgres, serving(postgres.url) as api:
        inputs = f"/v1/chats/{api.start_chat()}/inputs"
        postgres.stop()
        refused = api.post(inputs, json=text("Lost?"))
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert str(postgres.port) not in refused.text
        assert api.get("/healthz").status_code == 503
        postgres.start()
        for _ in range(10):
            if api.get("/healthz").status_code == 200:
                break
            time.sleep(0.5)
        assert api.post(inputs, json=text("Back.")).json()["message_count"] == 1


def test_a_read_that_hangs_holds_up_no_later_one(postgres_db):
    with serving(postgres_db) as api, ThreadPoolExecutor(1) as pool:
        stuck, other = api.start_chat(), api.start_chat()
        # A row under older rules is refolded when it is read, and that write waits for this lock.
        sql(postgres_db, f"UPDATE tutorlog_chats SET rules = 0 WHERE chat_id = '{stuck}'")
        with psycopg.connect(postgres_db) as holder:
            holder.execute("SELECT FROM tutorlog_chats WHERE chat_id = %s FOR UPDATE", [stuck])
            waiting = pool.submit(api.get, f"/v1/chats/{stuck}")
            time.sleep(0.2)
            assert api.get(f"/v1/chats/{other}").status_code == 200
            assert not waiting.done()
        assert waiting.result().status_code == 200
