"""One learner's skills, as the home and progress views draw them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fastapi import Request

from ...domain.inputs import Pick
from ...domain.limits import MAX_NAME_LENGTH
from ...projections.progress import SkillProgress
from ..http.context import log_of, services_of


@dataclass(frozen=True, slots=True)
class SkillCard:
    progress: SkillProgress
    # None if the tutor cannot set a problem on it.
    pick: Pick | None
    due_in: timedelta

    @property
    def name(self) -> str:
        return self.pick.name if self.pick else self.progress.skill

    @property
    def is_due(self) -> bool:
        return self.due_in <= timedelta()


async def skill_cards(request: Request, learner: str, tenant: str | None = None) -> list[SkillCard]:
    """Soonest due first."""
    tutor, now = services_of(request).hub.tutor, datetime.now(UTC)
    offered = {pick.id: pick for pick in tutor.picks}

    def pick_of(skill: str) -> Pick | None:
        if skill in offered or tutor.is_deck or not 0 < len(skill) <= MAX_NAME_LENGTH:
            return offered.get(skill)
        return Pick(id=skill, name=skill)

    skills = await log_of(request).progress(learner, tenant=tenant, at=now)
    return [SkillCard(each, pick_of(each.skill), each.due_at - now) for each in skills]
