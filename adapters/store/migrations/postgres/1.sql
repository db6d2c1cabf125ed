-- Released: never change this file.

CREATE TABLE tutorlog_events (
    chat_id TEXT COLLATE "C" NOT NULL,
    version INTEGER NOT NULL,
    type TEXT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (chat_id, version)
);

CREATE TABLE tutorlog_chats (
    chat_id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    version INTEGER NOT NULL,
    rules INTEGER NOT NULL,
    erased BOOLEAN NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    title TEXT NOT NULL,
    learner TEXT COLLATE "C",
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    message_count INTEGER NOT NULL,
    problem_position INTEGER,
    pending_problem BOOLEAN NOT NULL,
    pending_dismissal TEXT,
    pending_question BOOLEAN NOT NULL,
    needs_continuation BOOLEAN NOT NULL,
    phase TEXT,
    coverage FLOAT8,
    calls_acked INTEGER NOT NULL,
    calls_errored INTEGER NOT NULL,
    calls_dangling INTEGER NOT NULL,
    stray_results INTEGER NOT NULL,
    activity BIGINT NOT NULL,
    findings INTEGER NOT NULL,
    findings_version INTEGER NOT NULL,
    turn_id TEXT,
    turn_expires_at BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    published INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL,
    fold TEXT NOT NULL
);
CREATE INDEX tutorlog_chats_recent ON tutorlog_chats (activity, chat_id);
CREATE INDEX tutorlog_chats_by_kind ON tutorlog_chats (kind, activity, chat_id);
CREATE INDEX tutorlog_chats_by_learner ON tutorlog_chats (learner, activity, chat_id)
    WHERE learner IS NOT NULL;
CREATE INDEX tutorlog_chats_with_problem ON tutorlog_chats (activity, chat_id)
    WHERE pending_problem;
CREATE INDEX tutorlog_chats_owing ON tutorlog_chats (activity, chat_id) WHERE needs_continuation;
CREATE INDEX tutorlog_chats_with_findings ON tutorlog_chats (activity, chat_id) WHERE findings > 0;
CREATE INDEX tutorlog_chats_unpublished ON tutorlog_chats (chat_id) WHERE published <> version;

CREATE TABLE tutorlog_attempts (
    chat_id TEXT COLLATE "C" NOT NULL,
    position INTEGER NOT NULL,
    call_id TEXT NOT NULL,
    learner TEXT COLLATE "C",
    statement TEXT NOT NULL,
    mode TEXT,
    targets TEXT NOT NULL,
    outcome TEXT,
    rung TEXT,
    miss_class TEXT,
    retest BOOLEAN,
    submissions INTEGER NOT NULL,
    commits INTEGER NOT NULL,
    posed_at BIGINT,
    closed_at BIGINT,
    closed_position INTEGER,
    PRIMARY KEY (chat_id, position)
);
CREATE INDEX tutorlog_attempts_by_learner ON tutorlog_attempts (learner, chat_id, position)
    WHERE learner IS NOT NULL;

CREATE TABLE tutorlog_attempt_skills (
    chat_id TEXT COLLATE "C" NOT NULL,
    position INTEGER NOT NULL,
    skill TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (chat_id, position, skill)
);
CREATE INDEX tutorlog_attempt_skills_by_skill ON tutorlog_attempt_skills (skill, chat_id, position);

CREATE TABLE tutorlog_answers (
    chat_id TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    request TEXT NOT NULL,
    answer TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (chat_id, key)
);
CREATE INDEX tutorlog_answers_by_key ON tutorlog_answers (key);
CREATE INDEX tutorlog_answers_by_expiry ON tutorlog_answers (expires_at);

CREATE TABLE tutorlog_feed (
    last_position BIGINT NOT NULL PRIMARY KEY,
    chat_id TEXT COLLATE "C" NOT NULL,
    first_version INTEGER NOT NULL,
    last_version INTEGER NOT NULL
);
CREATE INDEX tutorlog_feed_by_chat ON tutorlog_feed (chat_id, last_version);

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
CREATE TRIGGER tutorlog_events_never_change BEFORE UPDATE ON tutorlog_events FOR EACH ROW EXECUTE FUNCTION tutorlog_refuse();
CREATE TRIGGER tutorlog_events_are_never_truncated BEFORE TRUNCATE ON tutorlog_events FOR EACH STATEMENT EXECUTE FUNCTION tutorlog_refuse();
CREATE TRIGGER tutorlog_events_go_only_by_erasure BEFORE DELETE ON tutorlog_events FOR EACH ROW EXECUTE FUNCTION tutorlog_require_erasure();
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
        INSERT INTO tutorlog_chats (chat_id, version, rules, erased, kind, title, learner, created_at, updated_at, message_count, problem_position, pending_problem, pending_dismissal, pending_question, needs_continuation, phase, coverage, calls_acked, calls_errored, calls_dangling, stray_results, state, fold, activity, findings, findings_version, turn_id, turn_expires_at, revision)
        VALUES (c.chat_id, c.version, c.rules, c.erased, c.kind, c.title, c.learner, c.created_at, c.updated_at, c.message_count, c.problem_position, c.pending_problem, c.pending_dismissal, c.pending_question, c.needs_continuation, c.phase, c.coverage, c.calls_acked, c.calls_errored, c.calls_dangling, c.stray_results, c.state, c.fold, c.activity, c.findings, c.findings_version, c.turn_id, c.turn_expires_at, c.revision) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE tutorlog_chats
        SET version = c.version, rules = c.rules, erased = c.erased, kind = c.kind, title = c.title, learner = c.learner, created_at = c.created_at, updated_at = c.updated_at, message_count = c.message_count, problem_position = c.problem_position, pending_problem = c.pending_problem, pending_dismissal = c.pending_dismissal, pending_question = c.pending_question, needs_continuation = c.needs_continuation, phase = c.phase, coverage = c.coverage, calls_acked = c.calls_acked, calls_errored = c.calls_errored, calls_dangling = c.calls_dangling, stray_results = c.stray_results, state = c.state, fold = c.fold, activity = c.activity, findings = c.findings, findings_version = c.findings_version, turn_id = c.turn_id, turn_expires_at = c.turn_expires_at, revision = c.revision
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
    END IF;
    IF attempts IS NOT NULL THEN
        FOR a IN SELECT * FROM json_populate_recordset(NULL::tutorlog_attempts, attempts) LOOP
            INSERT INTO tutorlog_attempts VALUES (a.chat_id, a.position, a.call_id, a.learner, a.statement, a.mode, a.targets, a.outcome, a.rung, a.miss_class, a.retest, a.submissions, a.commits, a.posed_at, a.closed_at, a.closed_position)
            ON CONFLICT (chat_id, position) DO UPDATE SET call_id = excluded.call_id, learner = excluded.learner, statement = excluded.statement, mode = excluded.mode, targets = excluded.targets, outcome = excluded.outcome, rung = excluded.rung, miss_class = excluded.miss_class, retest = excluded.retest, submissions = excluded.submissions, commits = excluded.commits, posed_at = excluded.posed_at, closed_at = excluded.closed_at, closed_position = excluded.closed_position;
        END LOOP;
        FOR s IN SELECT * FROM json_populate_recordset(NULL::tutorlog_attempt_skills, skills) LOOP
            INSERT INTO tutorlog_attempt_skills VALUES (chat, s.position, s.skill)
            ON CONFLICT DO NOTHING;
        END LOOP;
    END IF;
    IF new_answer IS NOT NULL THEN
        k := json_populate_record(NULL::tutorlog_answers, new_answer);
        INSERT INTO tutorlog_answers VALUES (chat, k.key, k.request, k.answer, k.expires_at)
        ON CONFLICT (chat_id, key) DO UPDATE SET request = excluded.request, answer = excluded.answer, expires_at = excluded.expires_at;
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
