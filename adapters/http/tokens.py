"""Who a bearer token stands for.

Minted tokens are JSON Web Tokens, signed with the service token and stored nowhere, so every
process accepts them, and changing the service token ends them all.
"""

import hashlib
import hmac
import json
import os
import re
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, TypeAlias

import jwt

from ...domain.errors import InvalidInput
from ..store.revocations import learner_subject, token_subject

Scope: TypeAlias = Literal["learner", "read", "admin"]

_ID = re.compile("(([0-9a-f]+)-[0-9a-f]{16})-([0-9a-f]{8})([0-9a-f]{8})")


@dataclass(frozen=True)
class Holder:
    scope: Scope
    learner: str | None = None
    tenant: str | None = None
    # Epoch seconds.
    expires_at: int | None = None
    # The ids of the tokens that it came from, then its own.
    lineage: tuple[str, ...] = ()
    # The newest revocation when it was minted.
    since: int = 0

    @property
    def is_service(self) -> bool:
        """It may do all that the service does, within its tenant if it has one."""
        return self.scope == "admin"

    @property
    def is_learner(self) -> bool:
        return self.scope == "learner"

    @cached_property
    def is_confined(self) -> bool:
        return self.is_learner or self.tenant is not None

    @cached_property
    def subjects(self) -> list[str]:
        """Revoking any of these ends it."""
        own = [] if self.learner is None else [learner_subject(self.tenant, self.learner)]
        return [*map(token_subject, self.lineage), *own]

    @cached_property
    def viewer(self) -> str:
        """Whom a page is drawn for: the same for all of one person's tokens, and no secret."""
        person = json.dumps([self.scope, self.tenant, self.learner])
        return hashlib.sha256(person.encode()).hexdigest()[:32]

    def speaks_for(self, learner: str | None) -> bool:
        """On the page, an operator takes part only in chats that have no learner."""
        return self.scope != "read" and self.learner == learner


SERVICE = Holder("admin")


class Tokens:
    def __init__(self, service_token: str) -> None:
        self._service_token = service_token.encode()
        # Only good tokens are kept, since a bad one raises.
        self._signed_holder = lru_cache(maxsize=10_000)(self._verify)

    def mint(self, holder: Holder) -> str:
        claims = {
            "scope": holder.scope,
            "learner": holder.learner,
            "tenant": holder.tenant,
            "exp": holder.expires_at,
            "lineage": holder.lineage,
            "since": holder.since,
        }
        return jwt.encode(claims, self._signing_key, "HS256")

    def holder_of(self, token: str) -> Holder | None:
        """None for a token that is not ours. One that is may have expired, or been revoked."""
        given = token.encode(errors="replace")
        if hmac.compare_digest(given, self._service_token):
            return SERVICE
        try:
            return self._signed_holder(given)
        except jwt.InvalidTokenError:
            return None

    def new_id(self, tenant: str | None, expires_at: int) -> str:
        """It vouches for itself and its tenant, so that revoking a mistyped one fails."""
        stem = f"{expires_at:x}-{secrets.token_hex(8)}"
        stem += f"-{self._check(stem, tenant)}"
        return stem + self._check(stem, None)

    def expiry_of(self, token_id: str, tenant: str | None) -> int | None:
        """None unless it is a token's id and, with a tenant, one of that tenant's."""
        if not (found := _ID.fullmatch(token_id)):
            return None
        stem, expires_at, of_tenant, of_all = found.groups()
        is_ours = hmac.compare_digest(of_all, self._check(f"{stem}-{of_tenant}", None))
        is_theirs = tenant is None or hmac.compare_digest(of_tenant, self._check(stem, tenant))
        return int(expires_at, 16) if is_ours and is_theirs else None

    def mark(self, place: str) -> str:
        """It differs from place to place, and between services, and gives neither away."""
        return self._check("place", place)

    def _check(self, stem: str, tenant: str | None) -> str:
        return hmac.digest(self._signing_key, f"{stem} {tenant or ''}".encode(), "sha256").hex()[:8]

    def _verify(self, token: bytes) -> Holder:
        # The answer is kept, so the guard looks at the expiry for each request.
        claims = jwt.decode(token, self._signing_key, ["HS256"], {"verify_exp": False})
        names = claims["scope"], claims["learner"], claims["tenant"]
        return Holder(*names, claims["exp"], tuple(claims["lineage"]), claims["since"])

    @cached_property
    def _signing_key(self) -> bytes:
        # Slow to derive, so that a learner's token is of little use for guessing the service's.
        return hashlib.scrypt(self._service_token, salt=b"tutorlog tokens", n=2**14, r=8, p=1)


def token_kept_in(path: Path) -> str:
    """The token in this file, which is made on first use and readable by its owner only."""
    try:
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                draft.write(secrets.token_urlsafe(32) + "\n")
                draft.flush()
                os.fsync(draft.fileno())
                # Whole or not at all, and the first of several processes wins.
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)
        token = path.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        cause = f"{error.strerror}; set TUTORLOG_TOKEN instead"
        raise InvalidInput(f"{path}: cannot keep the service token here: {cause}") from None
    if not token:
        raise InvalidInput(f"{path}: the token file is empty; delete it to get a new token")
    return token
