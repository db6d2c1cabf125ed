"""PostgreSQL's own part of the schema: the guards on the log, and the write as one function."""

from ..database import ON_SAME_ATTEMPT, ON_SAME_KEY
from ..rows import ATTEMPT_COLUMNS, CHAT_COLUMNS
from ..schema import TABLES

_GUARD_FUNCTIONS = """
CREATE FUNCTION tutorlog_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'tutorlog events cannot be changed: % is refused', TG_OP;
END $$;

-- The table is named at run time because, on Citus, the trigger fires on a shard.
CREATE FUNCTION tutorlog_require_erasure() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    newest text;
BEGIN
    EXECUTE format('SELECT type FROM %s WHERE chat_id = $1 ORDER BY version DESC LIMIT 1',
                   TG_RELID::regclass) INTO newest USING OLD.chat_id;
    IF OLD.type = 'ChatErased' OR newest <> 'ChatErased' THEN
        RAISE EXCEPTION 'tutorlog events can be deleted only by erasure';
    END IF;
    RETURN OLD;
END $$;
"""

GUARD_TRIGGERS = {
    name: f"CREATE TRIGGER {name} BEFORE {change} ON tutorlog_events "
    f"FOR EACH {unit} EXECUTE FUNCTION {function}();"
    for name, change, unit, function in (
        ("tutorlog_events_never_change", "UPDATE", "ROW", "tutorlog_refuse"),
        ("tutorlog_events_are_never_truncated", "TRUNCATE", "STATEMENT", "tutorlog_refuse"),
        ("tutorlog_events_go_only_by_erasure", "DELETE", "ROW", "tutorlog_require_erasure"),
    )
}


def _fields(record: str, columns: tuple[str, ...]) -> str:
    return ", ".join(f"{record}.{column}" for column in columns)


# A function makes a command one round trip, and its plans are cached even behind PgBouncer,
# where prepared statements are not. `lines` holds an event a line: its type, a space, its JSON.
_WRITE_FUNCTIONS = f"""
CREATE FUNCTION tutorlog_write(
    chat text, replaces bigint, chat_row json, first_version integer, lines text,
    replaces_attempts boolean, attempts json, skills json, new_answer json
) RETURNS boolean LANGUAGE plpgsql SET lock_timeout = '15s' AS $$
DECLARE
    c tutorlog_chats := json_populate_record(NULL::tutorlog_chats, chat_row);
    a tutorlog_attempts;
    s tutorlog_attempt_skills;
    k tutorlog_answers;
BEGIN
    IF replaces IS NULL THEN
        INSERT INTO tutorlog_chats ({", ".join(CHAT_COLUMNS)})
        VALUES ({_fields("c", CHAT_COLUMNS)}) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE tutorlog_chats
        SET {", ".join(f"{column} = c.{column}" for column in CHAT_COLUMNS[1:])}
        WHERE chat_id = chat AND revision = replaces;
    END IF;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    IF lines <> '' THEN
        INSERT INTO tutorlog_events
        SELECT chat, first_version + number - 1, split_part(line, ' ', 1),
               substr(line, strpos(line, ' ') + 1)
        FROM string_to_table(lines, E'\\n') WITH ORDINALITY AS given(line, number);
    END IF;
    IF replaces_attempts THEN
        DELETE FROM tutorlog_attempts WHERE chat_id = chat;
        DELETE FROM tutorlog_attempt_skills WHERE chat_id = chat;
    END IF;
    IF attempts IS NOT NULL THEN
        FOR a IN SELECT * FROM json_populate_recordset(NULL::tutorlog_attempts, attempts) LOOP
            INSERT INTO tutorlog_attempts VALUES ({_fields("a", ATTEMPT_COLUMNS)})
            {ON_SAME_ATTEMPT};
        END LOOP;
        FOR s IN SELECT * FROM json_populate_recordset(NULL::tutorlog_attempt_skills, skills) LOOP
            INSERT INTO tutorlog_attempt_skills VALUES (chat, s.position, s.skill)
            ON CONFLICT DO NOTHING;
        END LOOP;
    END IF;
    IF new_answer IS NOT NULL THEN
        k := json_populate_record(NULL::tutorlog_answers, new_answer);
        INSERT INTO tutorlog_answers VALUES (chat, k.key, k.request, k.answer, k.expires_at)
        {ON_SAME_KEY};
    END IF;
    IF c.erased THEN
        DELETE FROM tutorlog_events WHERE chat_id = chat AND version < c.version;
        UPDATE tutorlog_answers SET request = '', answer = '' WHERE chat_id = chat;
    END IF;
    RETURN true;
END $$;

CREATE FUNCTION tutorlog_mark_published(chats text[], versions integer[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    chat text;
    reached integer;
BEGIN
    FOR chat, reached IN SELECT * FROM unnest(chats, versions) LOOP
        PERFORM FROM tutorlog_chats WHERE chat_id = chat FOR UPDATE SKIP LOCKED;
        IF FOUND THEN
            UPDATE tutorlog_chats SET published = reached WHERE chat_id = chat;
        END IF;
    END LOOP;
END $$;
"""

_TYPES = {"key": 'TEXT COLLATE "C"', "flag": "BOOLEAN", "long": "BIGINT", "real": "FLOAT8"}
_TABLES = TABLES.format(**_TYPES, wide="", narrow="")

STEPS = {1: _TABLES + _GUARD_FUNCTIONS + "".join(GUARD_TRIGGERS.values()) + _WRITE_FUNCTIONS}
