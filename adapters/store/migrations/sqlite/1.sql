-- Released: never change this file.

CREATE TABLE tutorlog_events (
    chat_id TEXT NOT NULL,
    version INTEGER NOT NULL,
    type TEXT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (chat_id, version)
) STRICT;

CREATE TABLE tutorlog_chats (
    chat_id TEXT NOT NULL PRIMARY KEY,
    version INTEGER NOT NULL,
    rules INTEGER NOT NULL,
    erased INTEGER NOT NULL,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    learner TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    message_count INTEGER NOT NULL,
    problem_position INTEGER,
    pending_problem INTEGER NOT NULL,
    pending_dismissal TEXT,
    pending_question INTEGER NOT NULL,
    needs_continuation INTEGER NOT NULL,
    phase TEXT,
    coverage REAL,
    calls_acked INTEGER NOT NULL,
    calls_errored INTEGER NOT NULL,
    calls_dangling INTEGER NOT NULL,
    stray_results INTEGER NOT NULL,
    activity INTEGER NOT NULL,
    findings INTEGER NOT NULL,
    findings_version INTEGER NOT NULL,
    turn_id TEXT,
    turn_expires_at INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    published INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL,
    fold TEXT NOT NULL
) STRICT;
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
    chat_id TEXT NOT NULL,
    position INTEGER NOT NULL,
    call_id TEXT NOT NULL,
    learner TEXT,
    statement TEXT NOT NULL,
    mode TEXT,
    targets TEXT NOT NULL,
    outcome TEXT,
    rung TEXT,
    miss_class TEXT,
    retest INTEGER,
    submissions INTEGER NOT NULL,
    commits INTEGER NOT NULL,
    posed_at INTEGER,
    closed_at INTEGER,
    closed_position INTEGER,
    PRIMARY KEY (chat_id, position)
) STRICT;
CREATE INDEX tutorlog_attempts_by_learner ON tutorlog_attempts (learner, chat_id, position)
    WHERE learner IS NOT NULL;

CREATE TABLE tutorlog_attempt_skills (
    chat_id TEXT NOT NULL,
    position INTEGER NOT NULL,
    skill TEXT NOT NULL,
    PRIMARY KEY (chat_id, position, skill)
) STRICT, WITHOUT ROWID;
CREATE INDEX tutorlog_attempt_skills_by_skill ON tutorlog_attempt_skills (skill, chat_id, position);

CREATE TABLE tutorlog_answers (
    chat_id TEXT NOT NULL,
    key TEXT NOT NULL,
    request TEXT NOT NULL,
    answer TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (chat_id, key)
) STRICT;
CREATE INDEX tutorlog_answers_by_key ON tutorlog_answers (key);
CREATE INDEX tutorlog_answers_by_expiry ON tutorlog_answers (expires_at);

CREATE TABLE tutorlog_feed (
    last_position INTEGER NOT NULL PRIMARY KEY,
    chat_id TEXT NOT NULL,
    first_version INTEGER NOT NULL,
    last_version INTEGER NOT NULL
) STRICT;
CREATE INDEX tutorlog_feed_by_chat ON tutorlog_feed (chat_id, last_version);

CREATE TRIGGER tutorlog_events_never_change BEFORE UPDATE ON tutorlog_events
BEGIN SELECT RAISE(ABORT, 'tutorlog events cannot be updated'); END;

CREATE TRIGGER tutorlog_events_are_never_replaced BEFORE INSERT ON tutorlog_events
WHEN EXISTS (SELECT 1 FROM tutorlog_events WHERE chat_id = NEW.chat_id AND version = NEW.version)
BEGIN SELECT RAISE(ABORT, 'tutorlog events cannot be replaced'); END;

CREATE TRIGGER tutorlog_events_go_only_by_erasure BEFORE DELETE ON tutorlog_events
WHEN OLD.type = 'ChatErased' OR 'ChatErased' <> (
    SELECT type FROM tutorlog_events WHERE chat_id = OLD.chat_id ORDER BY version DESC LIMIT 1)
BEGIN SELECT RAISE(ABORT, 'tutorlog events can be deleted only by erasure'); END;
