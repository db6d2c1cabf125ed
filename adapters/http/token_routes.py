"""Minting and revoking tokens."""

import time
from datetime import datetime
from typing import Self

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field, model_validator

from ...domain.limits import MAX_TOKEN_SECONDS
from ...domain.strict import Name, Strict
from ...domain.values import moment_of
from .access import ServiceRoute
from .context import Key, holder_of, log_of, reach_of, services_of
from .tokens import Holder, Scope

router = APIRouter(prefix="/v1", route_class=ServiceRoute, tags=["Management: service token"])

# A token names all that it came from. One more is left for a browser's session.
_MOST_GENERATIONS = 4


class TokenRequest(Strict):
    learner: Name | None = None
    tenant: Name | None = None
    scope: Scope = "learner"
    expires_in: int = Field(3600, ge=1, le=MAX_TOKEN_SECONDS, description="In seconds.")

    @model_validator(mode="after")
    def _fits_its_scope(self) -> Self:
        if (self.scope == "learner") != (self.learner is not None):
            raise ValueError("learner: the scope 'learner' needs one, and no other scope takes one")
        return self


class Grant(BaseModel):
    """With the request, this decides the token: a repeat gets the same one, yet none is stored."""

    id: str
    expires_at: int
    since: int


class Token(BaseModel):
    id: str
    token: str
    scope: Scope
    learner: str | None
    tenant: str | None
    expires_at: datetime


@router.post("/tokens", status_code=201)
async def mint_token(request: Request, wanted: TokenRequest, key: Key) -> Token:
    """A token that reaches no further, and lasts no longer, than the one that mints it."""
    services, minter = services_of(request), holder_of(request)
    tenant = reach_of(request).own("tenant", wanted.tenant)
    if len(minter.lineage) >= _MOST_GENERATIONS:
        raise HTTPException(403, "this token is too many mintings away from the service token")
    expires_at = int(time.time()) + wanted.expires_in
    expires_at = min(expires_at, minter.expires_at or expires_at)
    token_id = services.tokens.new_id(tenant, expires_at)
    grant = Grant(id=token_id, expires_at=expires_at, since=await services.revoked.newest())
    key = key and repr((tenant, minter.lineage, key))
    grant = await log_of(request).first_answer(key, wanted, grant)
    lineage = (*minter.lineage, grant.id)
    holder = Holder(wanted.scope, wanted.learner, tenant, grant.expires_at, lineage, grant.since)
    return Token(
        id=grant.id,
        token=services.tokens.mint(holder),
        scope=holder.scope,
        learner=holder.learner,
        tenant=tenant,
        expires_at=moment_of(grant.expires_at * 1000),
    )


@router.delete("/tokens/{token_id}", status_code=204)
async def revoke_token(request: Request, token_id: str) -> None:
    """End the token, its sessions and the tokens that it minted, on every server."""
    services = services_of(request)
    expires_at = services.tokens.expiry_of(token_id, holder_of(request).tenant)
    if expires_at is None:
        raise HTTPException(404, "no token has this id")
    await services.revoked.add(token_id, expires_at)
