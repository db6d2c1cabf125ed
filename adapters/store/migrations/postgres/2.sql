-- Unreleased: every change to the schema goes here, and in sqlite/2.sql.

-- ANALYZE copies samples of a column into pg_stats, out of erasure's reach, so none are taken of
-- text. Giving a column the type that it has drops those it already has, and rewrites no rows.
-- This comes first: Citus passes no SET STATISTICS on, so shards are reached over other
-- connections, which would wait for this transaction's locks. Opening the database does the same
-- for the columns that are added below.
DO $$
DECLARE
    is_sharded boolean := false;
    t text;
    forget text;
    stop text;
    failure text;
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
        is_sharded := EXISTS (
            SELECT FROM pg_dist_shard WHERE logicalrelid = 'tutorlog_events'::regclass);
    END IF;
    FOREACH t IN ARRAY '{tutorlog_chats, tutorlog_events, tutorlog_attempts,
                         tutorlog_attempt_skills, tutorlog_answers}'::text[] LOOP
        SELECT string_agg(format('ALTER %I TYPE text COLLATE %s',
                                 attname, attcollation::regcollation), ', '),
               string_agg(format('ALTER %I SET STATISTICS 0', attname), ', ')
        INTO forget, stop FROM pg_attribute
        WHERE attrelid = t::regclass AND atttypid = 'text'::regtype
            AND attname NOT IN ('chat_id', 'type');
        IF is_sharded THEN
            SELECT result INTO failure
            FROM run_command_on_shards(t::regclass, 'ALTER TABLE %s ' || forget || ', ' || stop)
            WHERE NOT success;
            IF FOUND THEN
                RAISE EXCEPTION 'a shard of % cannot be migrated: %', t, failure;
            END IF;
            SET LOCAL citus.enable_ddl_propagation = off;
        END IF;
        BEGIN
            EXECUTE format('ALTER TABLE %I %s', t, forget);
        EXCEPTION WHEN feature_not_supported THEN
            -- A host's view or policy names a column. That must not keep the database shut.
            IF has_table_privilege('pg_statistic', 'DELETE') THEN
                DELETE FROM pg_statistic WHERE starelid = t::regclass;
            END IF;
        END;
        EXECUTE format('ALTER TABLE %I %s', t, stop);
        IF is_sharded THEN
            SET LOCAL citus.enable_ddl_propagation = on;
        END IF;
    END LOOP;
END $$;

-- 0 until it is counted.
ALTER TABLE tutorlog_chats ADD COLUMN size BIGINT NOT NULL DEFAULT 0;

ALTER TABLE tutorlog_attempts ADD COLUMN kind TEXT NOT NULL DEFAULT 'problem';
ALTER TABLE tutorlog_attempts ADD COLUMN shown TEXT NOT NULL DEFAULT '{}';
ALTER TABLE tutorlog_attempts ADD COLUMN solved BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE tutorlog_attempts ADD COLUMN arguments TEXT;
UPDATE tutorlog_attempts SET solved = TRUE WHERE outcome IN ('solved', 'solvedWithHints');

-- Opening the database fills these, by refolding each chat that is under older rules.
CREATE INDEX tutorlog_chats_under_older_rules ON tutorlog_chats (chat_id) WHERE rules < 2;
ALTER TABLE tutorlog_chats ADD COLUMN search TEXT COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE tutorlog_chats ADD COLUMN finding_counts TEXT COLLATE "C" NOT NULL DEFAULT '{}';
ALTER TABLE tutorlog_chats ADD COLUMN attention_at BIGINT;

-- Numbers come first, so that none is padded.
CREATE TABLE tutorlog_steps (
    made_at BIGINT NOT NULL,
    position INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    chat_id TEXT COLLATE "C" NOT NULL,
    provider TEXT COLLATE "C",
    model TEXT COLLATE "C",
    PRIMARY KEY (chat_id, position)
);

-- The digests by which an imported chat is known again. They hold no text, and outlive erasure.
-- An empty one stands for those of a chat from format 1, until they are first needed.
CREATE TABLE tutorlog_imports (
    chat_id TEXT COLLATE "C" NOT NULL,
    digest TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (chat_id, digest)
);
CREATE INDEX tutorlog_imports_by_digest ON tutorlog_imports (digest);
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
        IF EXISTS (SELECT FROM pg_dist_shard WHERE logicalrelid = 'tutorlog_events'::regclass) THEN
            PERFORM create_distributed_table(
                'tutorlog_steps', 'chat_id', colocate_with => 'tutorlog_chats');
            PERFORM create_distributed_table(
                'tutorlog_imports', 'chat_id', colocate_with => 'tutorlog_chats');
        END IF;
    END IF;
END $$;
INSERT INTO tutorlog_imports
SELECT DISTINCT chat_id, '' FROM tutorlog_events WHERE type = 'RecordImported';

ALTER TABLE tutorlog_chats ADD COLUMN tenant TEXT COLLATE "C";
ALTER TABLE tutorlog_attempts ADD COLUMN tenant TEXT COLLATE "C";
CREATE INDEX tutorlog_chats_by_tenant ON tutorlog_chats (tenant, activity, chat_id)
    WHERE tenant IS NOT NULL;
CREATE INDEX tutorlog_attempts_by_tenant ON tutorlog_attempts (tenant, chat_id, position)
    WHERE tenant IS NOT NULL;
ALTER TABLE tutorlog_feed ADD COLUMN tenant TEXT COLLATE "C";
CREATE INDEX tutorlog_feed_by_tenant ON tutorlog_feed (tenant, last_position)
    WHERE tenant IS NOT NULL;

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

-- `subject` is a digest of a token's id or of a learner's. Numbers rise in order of commit.
CREATE TABLE tutorlog_revocations (
    number BIGINT NOT NULL PRIMARY KEY,
    subject TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- It runs as its owner, so that a feed's reader needs no right to change chats. Whoever calls it
-- can hide no event, since it marks nothing that the feed has not numbered. Its plans are
-- cached, and one made while the feed was empty would scan the feed for every chat.
CREATE OR REPLACE FUNCTION tutorlog_mark_published(chats text[], versions integer[])
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET enable_seqscan = off AS $$
DECLARE
    chat text;
    reached integer;
BEGIN
    FOR chat, reached IN SELECT * FROM unnest(chats, versions) LOOP
        SELECT least(reached, coalesce(max(last_version), 0)) INTO reached
        FROM tutorlog_feed WHERE chat_id = chat;
        PERFORM FROM tutorlog_chats WHERE chat_id = chat FOR UPDATE SKIP LOCKED;
        IF FOUND THEN
            UPDATE tutorlog_chats SET published = reached WHERE chat_id = chat;
        END IF;
    END LOOP;
END $$;
DO $$
BEGIN
    EXECUTE format('ALTER FUNCTION tutorlog_mark_published SET search_path = %s, pg_temp',
        (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'tutorlog_chats'::regclass));
END $$;

-- Erasure finds a learner by the log. It is read as text, since a damaged event is no JSON.
CREATE INDEX tutorlog_events_by_learner
ON tutorlog_events ((substr(data, strpos(data, '"learner":"'), 200)) COLLATE "C")
WHERE (type = 'ChatStarted' OR type = 'ChatChanged' OR type = 'RecordImported')
    AND strpos(data, '"learner":"') > 0;
ALTER INDEX tutorlog_events_by_learner ALTER COLUMN 1 SET STATISTICS 0;

-- Two changes are let through: null in place of a learner's id, and a briefing emptied.
CREATE OR REPLACE FUNCTION tutorlog_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'UPDATE'
        AND (NEW.chat_id, NEW.version, NEW.type) = (OLD.chat_id, OLD.version, OLD.type)
        AND NEW.data <> OLD.data
        AND NEW.data = (CASE
            WHEN OLD.type IN ('ChatStarted', 'ChatChanged', 'RecordImported')
            THEN regexp_replace(OLD.data, '"learner":"([^"\\]|\\.)*"', '"learner":null')
            WHEN OLD.type = 'MessageNoted' AND strpos(OLD.data, '","display":') > 61
                AND left(OLD.data, 60) = '{"role":"custom","customType":"learner-progress","content":"'
            THEN left(OLD.data, 60) || substr(OLD.data, strpos(OLD.data, '","display":'))
        END)
    THEN
        RETURN NEW;
    END IF;
    RAISE EXCEPTION 'tutorlog events cannot be changed: % is refused', TG_OP;
END $$;

-- Whether another chat holds this idempotency key. Its rivals wait until the transaction ends.
CREATE FUNCTION tutorlog_key_is_taken(wanted text, chat text, at bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(wanted, 0));
    RETURN EXISTS (
        SELECT FROM tutorlog_answers WHERE key = wanted AND chat_id <> chat AND expires_at > at);
END $$;

-- A function makes a command one round trip, and its plans are cached even behind PgBouncer,
-- where prepared statements are not. `lines` holds an event a line: its type, a space, its JSON.
-- The state and the fold come apart from their row, since JSON in JSON is slow to parse.
-- With `sole_key_at`, no other chat may hold the answer's key at that time.
DROP FUNCTION tutorlog_write;
CREATE FUNCTION tutorlog_write(
    chat text, replaces bigint, chat_row json, new_state text, new_fold text,
    first_version integer, lines text, replaces_attempts boolean, attempts json, skills json,
    new_answer json, sole_key_at bigint, import_digest text, steps json
) RETURNS boolean LANGUAGE plpgsql SET lock_timeout = '15s' AS $$
DECLARE
    c tutorlog_chats := json_populate_record(NULL::tutorlog_chats, chat_row);
    a tutorlog_attempts;
    s tutorlog_attempt_skills;
    k tutorlog_answers;
BEGIN
    IF sole_key_at IS NOT NULL AND current_setting('transaction_isolation') <> 'read committed' THEN
        -- A rival's key would be out of sight. The next try names its own isolation level.
        RETURN false;
    END IF;
    IF replaces IS NULL THEN
        c.published := 0;
        c.state := new_state;
        c.fold := new_fold;
        INSERT INTO tutorlog_chats VALUES (c.*) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE tutorlog_chats SET
            version = c.version, rules = c.rules, erased = c.erased, kind = c.kind,
            title = c.title, tenant = c.tenant, learner = c.learner, created_at = c.created_at,
            updated_at = c.updated_at, message_count = c.message_count,
            problem_position = c.problem_position, pending_problem = c.pending_problem,
            pending_dismissal = c.pending_dismissal, pending_question = c.pending_question,
            needs_continuation = c.needs_continuation, phase = c.phase, coverage = c.coverage,
            calls_acked = c.calls_acked, calls_errored = c.calls_errored,
            calls_dangling = c.calls_dangling, stray_results = c.stray_results, state = new_state,
            fold = new_fold, activity = c.activity, findings = c.findings,
            findings_version = c.findings_version, turn_id = c.turn_id,
            turn_expires_at = c.turn_expires_at, revision = c.revision, size = c.size,
            search = c.search, finding_counts = c.finding_counts, attention_at = c.attention_at
        WHERE chat_id = chat AND revision = replaces;
    END IF;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    IF lines <> '' THEN
        INSERT INTO tutorlog_events
        SELECT chat, first_version + number - 1, split_part(line, ' ', 1),
               substr(line, strpos(line, ' ') + 1)
        FROM string_to_table(lines, E'\n') WITH ORDINALITY AS given(line, number);
    END IF;
    IF replaces_attempts THEN
        DELETE FROM tutorlog_attempts WHERE chat_id = chat;
        DELETE FROM tutorlog_attempt_skills WHERE chat_id = chat;
        DELETE FROM tutorlog_steps WHERE chat_id = chat;
    END IF;
    IF attempts IS NOT NULL THEN
        FOR a IN SELECT * FROM json_populate_recordset(NULL::tutorlog_attempts, attempts) LOOP
            INSERT INTO tutorlog_attempts VALUES (a.*)
            ON CONFLICT (chat_id, position) DO UPDATE SET
                call_id = excluded.call_id, learner = excluded.learner,
                statement = excluded.statement, mode = excluded.mode, targets = excluded.targets,
                outcome = excluded.outcome, rung = excluded.rung, miss_class = excluded.miss_class,
                retest = excluded.retest, submissions = excluded.submissions,
                commits = excluded.commits, posed_at = excluded.posed_at,
                closed_at = excluded.closed_at, closed_position = excluded.closed_position,
                kind = excluded.kind, shown = excluded.shown, solved = excluded.solved,
                arguments = excluded.arguments, tenant = excluded.tenant;
        END LOOP;
    END IF;
    IF skills IS NOT NULL THEN
        FOR s IN SELECT * FROM json_populate_recordset(NULL::tutorlog_attempt_skills, skills) LOOP
            INSERT INTO tutorlog_attempt_skills VALUES (chat, s.position, s.skill)
            ON CONFLICT DO NOTHING;
        END LOOP;
    END IF;
    IF steps IS NOT NULL THEN
        INSERT INTO tutorlog_steps
        SELECT made_at, position, input_tokens, output_tokens, cache_read_tokens,
               cache_write_tokens, chat, provider, model
        FROM json_populate_recordset(NULL::tutorlog_steps, steps);
    END IF;
    IF new_answer IS NOT NULL THEN
        k := json_populate_record(NULL::tutorlog_answers, new_answer);
        IF sole_key_at IS NOT NULL THEN
            IF tutorlog_key_is_taken(k.key, chat, sole_key_at) THEN
                RAISE unique_violation USING MESSAGE = 'another chat took this idempotency key';
            END IF;
        END IF;
        INSERT INTO tutorlog_answers VALUES (chat, k.key, k.request, k.answer, k.expires_at)
        ON CONFLICT (chat_id, key) DO UPDATE SET
            request = excluded.request, answer = excluded.answer, expires_at = excluded.expires_at;
    END IF;
    IF import_digest IS NOT NULL THEN
        INSERT INTO tutorlog_imports VALUES (chat, import_digest) ON CONFLICT DO NOTHING;
    END IF;
    IF c.erased THEN
        DELETE FROM tutorlog_events WHERE chat_id = chat AND version < c.version;
        UPDATE tutorlog_answers SET request = '', answer = '' WHERE chat_id = chat;
    END IF;
    RETURN true;
END $$;

-- Sums that their readers keep, as far as this position in the feed. It has one row, or none.
CREATE TABLE tutorlog_summed (basis TEXT NOT NULL, position BIGINT NOT NULL);
-- `digest` stands for all that comes before the five counts.
CREATE TABLE tutorlog_sums (
    digest TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    scope TEXT COLLATE "C" NOT NULL,
    name TEXT,
    detail TEXT,
    period BIGINT NOT NULL,
    tier INTEGER,
    n1 BIGINT NOT NULL,
    n2 BIGINT NOT NULL,
    n3 BIGINT NOT NULL,
    n4 BIGINT NOT NULL,
    n5 BIGINT NOT NULL
);
CREATE INDEX tutorlog_sums_by_scope ON tutorlog_sums (scope, period);
-- What each chat added to them, when the feed ended at `position`.
CREATE TABLE tutorlog_shares (
    chat_id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    position BIGINT NOT NULL,
    share TEXT NOT NULL
);
