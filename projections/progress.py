"""What a learner has practised and when to review it: a pure function of concluded attempts."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from ..domain.values import moment_of
from .model import ReadModel

_RETEST_WITHIN = timedelta(days=1)
# A record can name any time, and the longest interval must still fit in the calendar.
_LATEST_REVIEW = datetime(9800, 1, 1, tzinfo=UTC)


class SkillProgress(ReadModel):
    skill: str
    attempts: int
    solved: int
    last_outcome: str
    last_solved: bool
    last_miss_class: str | None
    last_at: datetime
    # The chance that the learner still knows it.
    recall: float
    due_at: datetime


class SkillResults(ReadModel):
    """A skill across learners. `miss_classes` counts the attempts that named each."""

    skill: str
    learners: int
    attempts: int
    solved: int
    miss_classes: dict[str, int]


class Review(Struct, gc=False):
    """A concluded attempt, for one of its skills."""

    skill: str
    at: int
    outcome: str
    solved: bool
    needed_hints: bool
    miss_class: str | None
    retest: bool


def progress_of(oldest_first: Iterable[Review], at: datetime) -> list[SkillProgress]:
    """Soonest due first."""
    by_skill = defaultdict[str, list[Review]](list)
    for review in oldest_first:
        by_skill[review.skill].append(review)
    skills = [_scheduled(reviews, at) for reviews in by_skill.values()]
    return sorted(skills, key=lambda each: (each.due_at, each.skill))


def _scheduled(reviews: list[Review], at: datetime) -> SkillProgress:
    from fsrs import Card, Rating, Scheduler

    scheduler = Scheduler(learning_steps=(), relearning_steps=(), enable_fuzzing=False)
    # Without an id, a card sleeps for a millisecond to make one.
    card, reviewed_at = Card(card_id=0), at
    for review in reviews:
        passed = Rating.Hard if review.needed_hints else Rating.Good
        reviewed_at = min(moment_of(review.at), _LATEST_REVIEW)
        card, _ = scheduler.review_card(
            card, passed if review.solved else Rating.Again, reviewed_at
        )
    last = reviews[-1]
    return SkillProgress(
        skill=last.skill,
        attempts=len(reviews),
        solved=sum(review.solved for review in reviews),
        last_outcome=last.outcome,
        last_solved=last.solved,
        last_miss_class=last.miss_class,
        last_at=reviewed_at,
        recall=scheduler.get_card_retrievability(card, at),
        due_at=min(card.due, reviewed_at + _RETEST_WITHIN) if last.retest else card.due,
    )
