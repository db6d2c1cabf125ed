-- Unreleased: every change to the schema goes here, and in postgres/2.sql.

-- 0 until it is counted.
ALTER TABLE tutorlog_chats ADD COLUMN size INTEGER NOT NULL DEFAULT 0;

ALTER TABLE tutorlog_attempts ADD COLUMN kind TEXT NOT NULL DEFAULT 'problem';
ALTER TABLE tutorlog_attempts ADD COLUMN shown TEXT NOT NULL DEFAULT '{}';
ALTER TABLE tutorlog_attempts ADD COLUMN solved INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tutorlog_attempts ADD COLUMN arguments TEXT;
UPDATE tutorlog_attempts SET solved = TRUE WHERE outcome IN ('solved', 'solvedWithHints');

ALTER TABLE tutorlog_chats ADD COLUMN tenant TEXT;
ALTER TABLE tutorlog_attempts ADD COLUMN tenant TEXT;
CREATE INDEX tutorlog_chats_by_tenant ON tutorlog_chats (tenant, activity, chat_id)
    WHERE tenant IS NOT NULL;
CREATE INDEX tutorlog_attempts_by_tenant ON tutorlog_attempts (tenant, chat_id, position)
    WHERE tenant IS NOT NULL;
ALTER TABLE tutorlog_feed ADD COLUMN tenant TEXT;
CREATE INDEX tutorlog_feed_by_tenant ON tutorlog_feed (tenant, last_position)
    WHERE tenant IS NOT NULL;

-- `subject` is a digest of a token's id or of a learner's. Numbers rise in order of commit.
CREATE TABLE tutorlog_revocations (
    number INTEGER NOT NULL PRIMARY KEY,
    subject TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

-- The file is due for a sweep while `swept` is behind `erasures`.
ALTER TABLE tutorlog_meta ADD COLUMN erasures INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tutorlog_meta ADD COLUMN swept INTEGER NOT NULL DEFAULT 0;
UPDATE tutorlog_meta SET erasures = (SELECT count(*) FROM tutorlog_chats WHERE erased);

-- Opening the database fills these, by refolding each chat that is under older rules.
CREATE INDEX tutorlog_chats_under_older_rules ON tutorlog_chats (chat_id) WHERE rules < 2;
ALTER TABLE tutorlog_chats ADD COLUMN search TEXT NOT NULL DEFAULT '';
ALTER TABLE tutorlog_chats ADD COLUMN finding_counts TEXT NOT NULL DEFAULT '{}';
ALTER TABLE tutorlog_chats ADD COLUMN attention_at INTEGER;
-- With the tenant in them, other tenants' chats are passed over without reading their rows.
CREATE INDEX tutorlog_chats_needing_attention ON tutorlog_chats (activity, chat_id, tenant)
    WHERE attention_at IS NOT NULL;
CREATE INDEX tutorlog_chats_with_question ON tutorlog_chats (activity, chat_id, tenant)
    WHERE pending_question;
CREATE INDEX tutorlog_chats_with_phantom_problem ON tutorlog_chats (activity, chat_id, tenant)
    WHERE finding_counts LIKE '%phantom_problem%';
CREATE INDEX tutorlog_chats_with_false_conclusion ON tutorlog_chats (activity, chat_id, tenant)
    WHERE finding_counts LIKE '%false_conclusion%';
CREATE INDEX tutorlog_chats_with_frozen_gate ON tutorlog_chats (activity, chat_id, tenant)
    WHERE finding_counts LIKE '%frozen_gate%';
CREATE INDEX tutorlog_chats_with_dangling_call ON tutorlog_chats (activity, chat_id, tenant)
    WHERE finding_counts LIKE '%dangling_call%';
CREATE INDEX tutorlog_chats_with_stray_result ON tutorlog_chats (activity, chat_id, tenant)
    WHERE finding_counts LIKE '%stray_result%';
CREATE INDEX tutorlog_chats_with_reused_call_id ON tutorlog_chats (activity, chat_id, tenant)
    WHERE finding_counts LIKE '%reused_call_id%';
CREATE INDEX tutorlog_chats_with_unanswered_input ON tutorlog_chats (activity, chat_id, tenant)
    WHERE finding_counts LIKE '%unanswered_input%';
CREATE INDEX tutorlog_chats_with_bad_media ON tutorlog_chats (activity, chat_id, tenant)
    WHERE finding_counts LIKE '%bad_media%';

CREATE TABLE tutorlog_steps (
    chat_id TEXT NOT NULL,
    position INTEGER NOT NULL,
    made_at INTEGER NOT NULL,
    provider TEXT,
    model TEXT,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    PRIMARY KEY (chat_id, position)
) STRICT, WITHOUT ROWID;

-- The digests by which an imported chat is known again. They hold no text, and outlive erasure.
-- An empty one stands for those of a chat from format 1, until they are first needed.
CREATE TABLE tutorlog_imports (
    chat_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (chat_id, digest)
) STRICT, WITHOUT ROWID;
CREATE INDEX tutorlog_imports_by_digest ON tutorlog_imports (digest);
INSERT INTO tutorlog_imports
SELECT DISTINCT chat_id, '' FROM tutorlog_events WHERE type = 'RecordImported';

-- Erasure finds a learner by the log. It is read as text, since a damaged event is no JSON.
-- For an IN of three, SQLite would build a table at each insert.
CREATE INDEX tutorlog_events_by_learner
ON tutorlog_events (substr(data, instr(data, '"learner":"'), 200))
WHERE (type = 'ChatStarted' OR type = 'ChatChanged' OR type = 'RecordImported')
    AND instr(data, '"learner":"') > 0;

-- Two changes are let through: null in place of a learner's id, and a briefing emptied.
DROP TRIGGER tutorlog_events_never_change;
CREATE TRIGGER tutorlog_events_never_change BEFORE UPDATE ON tutorlog_events
WHEN NOT EXISTS (
    SELECT 1 FROM (
        SELECT start, substr(OLD.data, start + 10, length(OLD.data) - length(NEW.data) + 4) AS id
        FROM (SELECT instr(OLD.data, '"learner":"') AS start))
    WHERE start > 0 AND json_valid(id)
        AND OLD.type IN ('ChatStarted', 'ChatChanged', 'RecordImported')
        AND (NEW.chat_id, NEW.version, NEW.type) = (OLD.chat_id, OLD.version, OLD.type)
        AND NEW.data
            = substr(OLD.data, 1, start + 9) || 'null' || substr(OLD.data, start + 10 + length(id)))
AND NOT (
    (NEW.chat_id, NEW.version, NEW.type, OLD.type)
        = (OLD.chat_id, OLD.version, 'MessageNoted', 'MessageNoted')
    AND substr(OLD.data, 1, 60) = '{"role":"custom","customType":"learner-progress","content":"'
    AND instr(OLD.data, '","display":') > 61
    AND NEW.data = substr(OLD.data, 1, 60) || substr(OLD.data, instr(OLD.data, '","display":')))
BEGIN SELECT RAISE(ABORT, 'tutorlog events cannot be updated'); END;

-- Sums that their readers keep, as far as this position in the feed. It has one row, or none.
CREATE TABLE tutorlog_summed (basis TEXT NOT NULL, position INTEGER NOT NULL) STRICT;
-- `digest` stands for all that comes before the five counts.
CREATE TABLE tutorlog_sums (
    digest TEXT NOT NULL PRIMARY KEY,
    scope TEXT NOT NULL,
    name TEXT,
    detail TEXT,
    period INTEGER NOT NULL,
    tier INTEGER,
    n1 INTEGER NOT NULL,
    n2 INTEGER NOT NULL,
    n3 INTEGER NOT NULL,
    n4 INTEGER NOT NULL,
    n5 INTEGER NOT NULL
) STRICT;
CREATE INDEX tutorlog_sums_by_scope ON tutorlog_sums (scope, period);
-- What each chat added to them, when the feed ended at `position`.
CREATE TABLE tutorlog_shares (
    chat_id TEXT NOT NULL PRIMARY KEY,
    position INTEGER NOT NULL,
    share TEXT NOT NULL
) STRICT;
