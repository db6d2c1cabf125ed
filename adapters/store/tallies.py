"""What counts as a result or a step, for a direct answer and for a chat's share of the sums."""

from ...domain.roles import DISMISSED

CONCLUDED = (
    "tutorlog_attempts a JOIN tutorlog_attempt_skills s USING (chat_id, position) "
    f"WHERE a.closed_position IS NOT NULL AND a.outcome <> '{DISMISSED}'"
)
_GIVEN = "input_tokens + cache_read_tokens + cache_write_tokens"
_TOKENS = "sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens)"


def results_by(groups: str, where: list[str]) -> str:
    """Rows of the groups, then `attempts` and `solved`."""
    return (
        f"SELECT {groups}, count(*) AS attempts, sum(CASE WHEN a.solved THEN 1 ELSE 0 END) "
        f"AS solved FROM {' AND '.join([CONCLUDED, *where])} GROUP BY {groups}"
    )


def steps_by(owner: list[str], where: list[str], *, with_chats: bool) -> str:
    """Rows of provider, model, price period, tier, steps, four counts of tokens, and `owner`."""
    from ..prices import PRICE_PERIOD_MS, tier_starts

    starts = tier_starts()
    below = " ".join(f"WHEN {_GIVEN} <= {start} THEN {n}" for n, start in enumerate(starts))
    # A step that reported no tokens has no tier, and no known price.
    tier = f"CASE WHEN {_GIVEN} + output_tokens = 0 THEN NULL {below} ELSE {len(starts)} END"
    priced_alike = f"provider, model, made_at / {PRICE_PERIOD_MS}, {tier}"
    # A step's row names no learner, so that a commit has no index of it to keep.
    chats = "JOIN tutorlog_chats c USING (chat_id)" if with_chats else ""
    return (
        f"SELECT {', '.join([priced_alike, 'count(*)', _TOKENS, *owner])} "
        f"FROM tutorlog_steps s {chats} WHERE {' AND '.join(where) or 'TRUE'} "
        f"GROUP BY {', '.join([priced_alike, *owner])}"
    )
