"""The names of the tables, which `migrations` makes."""

# With the format that added each. A command takes their locks in this order.
FIRST_FORMAT_OF = {
    "tutorlog_chats": 1,
    "tutorlog_events": 1,
    "tutorlog_attempts": 1,
    "tutorlog_attempt_skills": 1,
    "tutorlog_steps": 2,
    "tutorlog_answers": 1,
    "tutorlog_imports": 2,
    "tutorlog_feed": 1,
    "tutorlog_revocations": 2,
    "tutorlog_summed": 2,
    "tutorlog_sums": 2,
    "tutorlog_shares": 2,
}
DATA_TABLES = tuple(FIRST_FORMAT_OF)
# Those that Citus distributes by chat id. The feed and all after it stay on the coordinator.
CHAT_TABLES = DATA_TABLES[: DATA_TABLES.index("tutorlog_feed")]

PUT_DIGEST = "INSERT INTO tutorlog_imports VALUES (?, ?) ON CONFLICT DO NOTHING"


def tables_in(stored_format: int) -> list[str]:
    return [table for table, first in FIRST_FORMAT_OF.items() if first <= stored_format]
