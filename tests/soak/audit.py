"""What must hold after any campaign. Each violation starts with its kind."""

import time
from collections import Counter, defaultdict

from support.chats import text
from support.databases import sql
from support.provider_rules import check
from support.server import serving
from support.whole_log import whole_feed
from tutorlog import TutorLog, TutorLogError

from .actors import DAMAGED, consumer
from .commands import LEASE_SECONDS, outcome_of, outcome_over_http
from .journal import ACKNOWLEDGED, UNKNOWN, commands_in, entries
from .traces import broken_rules, mark_of, marks_in, partial_commands, stored_events


def audit(stage):
    """Stops the processes, and adds to the stage's counts and violations."""
    stage.kill_all()
    commands = commands_in(stage.folder)
    unknown = [command for command in commands if command["outcome"] == UNKNOWN]
    stage.counts.update(command["outcome"] for command in commands)
    with TutorLog(stage.db) as log:
        chats = stored_events(stage.db)
        marks = marks_in(chats)
        stage.counts["unknown but stored"] += len({mark_of(c) for c in unknown} & marks.keys())
        found = [*_miscounted(commands, marks), *partial_commands(commands, chats)]
        log.heal([DAMAGED] if any(stage.folder.glob("healer*")) else [])
        found += _damage(log)
        _repeat(unknown, log, stage.db)
        found += [f"unanswered: {c}" for c in unknown if c["outcome"] == UNKNOWN]
        time.sleep(LEASE_SECONDS)
        found += _stuck_chats(log, stored_events(stage.db))
        chats = stored_events(stage.db)
        found += [*_miscounted(commands, marks_in(chats)), *partial_commands(commands, chats)]
        found += [*broken_rules(chats), *_damage(log), *_feed_faults(log, chats, stage)]
    stage.counts["events"] += sql(stage.db, "SELECT count(*) FROM tutorlog_events")[0][0]
    types = Counter(event.type for events in chats.values() for event in events)
    stage.counts.update(approvals=types["ApprovalMarked"], retractions=types["RetractionMarked"])
    for look in entries(stage.folder / "caches"):
        if look["finding"].startswith("stale"):
            found.append(f"{look['finding']}: chat {look['chat']}")
        else:
            stage.counts[look["finding"]] += 1
    stage.violations += dict.fromkeys(found)


def _repeat(commands, log, db):
    """Each by the way that it first went, because the server keeps its callers' keys apart."""
    over_http = [command for command in commands if command["key"].startswith("http_client")]
    for command in commands:
        if command not in over_http:
            command.update(outcome_of(log, command))
    if over_http:
        with serving(db) as client:
            for command in over_http:
                command.update(outcome_over_http(client, client.url, command))


def _miscounted(commands, marks):
    # Several clients can dismiss one problem, so several commands can share a mark.
    outcomes = defaultdict(Counter)
    for command in commands:
        outcomes[mark_of(command)][command["outcome"]] += 1
        if command["kind"] == "turn":
            outcomes[f"{command['key']}-reply"][command["outcome"]] += 1
    for mark, seen in outcomes.items():
        if mark.startswith("approval-"):
            # A call that already waits is acknowledged again, and nothing is added.
            seen[ACKNOWLEDGED] = min(seen[ACKNOWLEDGED], 1)
        # A retraction has no place for a key, so a chat's are only counted.
        if marks[mark] > 1 and not mark.startswith("retraction-"):
            yield f"repeated: {mark} is in the log {marks[mark]} times"
        elif marks[mark] < seen[ACKNOWLEDGED]:
            yield f"lost: {mark} was acknowledged"
        elif marks[mark] > seen[ACKNOWLEDGED] + seen[UNKNOWN]:
            yield f"stored: {mark} was refused"


def _damage(log):
    return [f"damaged: {str(chat)[:300]}" for chat in log.heal(dry_run=True).chats]


def _stuck_chats(log, chats):
    for chat, events in chats.items():
        if events[-1].type != "ChatErased":
            try:
                log.send(chat, text("Still there?"))
                for provider in ("openai", "anthropic"):
                    check(provider, log.transcript(chat, provider))
            except (TutorLogError, AssertionError) as error:
                yield f"unusable: chat {chat}: {error}"


def _feed_faults(log, chats, stage):
    feed = whole_feed(log)
    fed = defaultdict(list)
    for entry in feed:
        fed[entry.chat_id].append((entry.version, entry.type, entry.data))
    if fed != chats:
        yield "feed: it differs from the log"
    if not any(stage.folder.glob("consumer*")):
        return

    def seen():
        return [tuple(entry) for page in entries(stage.folder / "consumer.feed") for entry in page]

    stage.start(consumer)
    stage.wait_for("the consumer", lambda: any(at == feed[-1].position for at, *_ in seen()[-1:]))
    stage.kill_all()
    # The consumer also saw what has been erased since.
    first_kept = {chat: events[0].version for chat, events in chats.items()}
    kept = [entry for entry in seen() if entry[2] >= first_kept.get(entry[1], 0)]
    if kept != [(entry.position, entry.chat_id, entry.version) for entry in feed]:
        yield "feed: the consumer skipped or repeated an event, or a position changed"
