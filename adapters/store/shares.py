"""What each chat adds to the sums, and the exchange of its old share for a new one."""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from itertools import chain
from operator import add
from typing import Literal, NamedTuple, cast

from msgspec import json

from .database import Execute, marks, value_rows
from .tallies import results_by, steps_by

# A row of `learners` has one learner's attempts at a skill, which say when they begin to count.
Topic = Literal["steps", "skills", "learners"]
# Steps and the four kinds of token; or attempts, solved, learners and two zeros.
Counts = tuple[int, int, int, int, int]

_NOTHING = (0, 0, 0, 0, 0)
_COUNTS = ("n1", "n2", "n3", "n4", "n5")
_ROWS_AT_ONCE = 500


class _Key(NamedTuple):
    topic: Topic
    tenant: str | None
    # A provider and a model, a skill and a miss class, or a skill and a learner.
    name: str | None
    detail: str | None
    period: int = 0
    tier: int | None = None


Share = list[tuple[_Key, Counts]]
_decode_share = json.Decoder(Share).decode


def scope_of(topic: Topic, tenant: str | None) -> str:
    return topic if tenant is None else f"{topic} of {tenant}"


def shares_of(execute: Execute, chat_ids: list[str]) -> dict[str, Share]:
    from ..prices import PriceList

    def among(*tables: str) -> list[str]:
        # On both sides of a join, or PostgreSQL may scan one of them whole.
        return [f"{table}.chat_id IN ({marks(len(chat_ids))})" for table in tables]

    prices, shares = PriceList(), {chat_id: Share() for chat_id in chat_ids}
    steps = steps_by(["c.tenant", "c.chat_id"], among("s", "c"), with_chats=True)
    for provider, model, period, tier, *counts, tenant, chat_id in execute(steps, chat_ids * 2):
        first = prices.first_alike(provider, model, period)
        key = _Key("steps", tenant, provider, model, first, tier)
        shares[chat_id].append((key, cast("Counts", tuple(map(int, counts)))))
    results = results_by("a.chat_id, a.tenant, a.learner, s.skill, a.miss_class", among("a", "s"))
    for chat_id, tenant, learner, skill, miss, attempts, solved in execute(results, chat_ids * 2):
        keys = [_Key("skills", tenant, skill, None)]
        if miss is not None:
            keys.append(_Key("skills", tenant, skill, miss))
        if learner is not None:
            keys.append(_Key("learners", tenant, skill, learner))
        shares[chat_id] += [(key, (attempts, solved, 0, 0, 0)) for key in keys]
    return shares


def exchange(execute: Execute, chat_ids: list[str], new: dict[str, Share], position: int) -> None:
    """`new` holds at least what the feed has up to `position`. Raises `DecodeError` on damage."""
    theirs = f"FROM tutorlog_shares WHERE chat_id IN ({marks(len(chat_ids))})"
    old = [_decode_share(share) for (share,) in execute(f"SELECT share {theirs}", chat_ids)]
    changes = defaultdict[_Key, tuple[int, ...]](lambda: _NOTHING)

    def note(key: _Key, counts: tuple[int, ...]) -> None:
        for each in {key} if key.topic == "learners" else {key, key._replace(tenant=None)}:
            changes[each] = tuple(map(add, changes[each], counts))

    for key, counts in chain(*old):
        note(key, tuple(-count for count in counts))
    for key, counts in chain(*new.values()):
        note(key, counts)
    learners = {key: changes.pop(key) for key in list(changes) if key.topic == "learners"}
    for key, attempts in _add(execute, learners):
        joined = (attempts > 0) - (attempts - learners[key][0] > 0)
        note(_Key("skills", key.tenant, key.name, None), (0, 0, joined, 0, 0))
    _add(execute, changes)
    execute(f"DELETE {theirs}", chat_ids)
    if rows := [(chat_id, position, json.encode(s).decode()) for chat_id, s in new.items()]:
        execute(f"INSERT INTO tutorlog_shares {value_rows(len(rows), 3)}", list(chain(*rows)))


def _add(execute: Execute, changes: dict[_Key, tuple[int, ...]]) -> list[tuple[_Key, int]]:
    """Answers with the first count of each changed row. A row goes when that reaches zero."""
    keys = {_digest(key): key for key, counts in changes.items() if any(counts)}
    adding = ", ".join(f"{count} = tutorlog_sums.{count} + excluded.{count}" for count in _COUNTS)
    firsts: dict[str, int] = {}
    for digests in _in_batches(sorted(keys)):
        rows = [(d, scope_of(*keys[d][:2]), *keys[d][2:], *changes[keys[d]]) for d in digests]
        firsts.update(
            execute(
                f"INSERT INTO tutorlog_sums {value_rows(len(rows), len(rows[0]))} "
                f"ON CONFLICT (digest) DO UPDATE SET {adding} RETURNING digest, n1",
                list(chain(*rows)),
            )
        )
    for digests in _in_batches([digest for digest, first in firsts.items() if first <= 0]):
        execute(f"DELETE FROM tutorlog_sums WHERE digest IN ({marks(len(digests))})", digests)
    return [(keys[digest], first) for digest, first in firsts.items()]


def _digest(key: _Key) -> str:
    """A model can write a miss class of any length, and an index cannot hold that."""
    return blake2b(json.encode(key), digest_size=16).hexdigest()


def _in_batches(digests: list[str]) -> Iterator[list[str]]:
    return (digests[n : n + _ROWS_AT_ONCE] for n in range(0, len(digests), _ROWS_AT_ONCE))
