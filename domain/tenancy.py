"""Chat ids are global, so a tenant that chooses its own gets them in a space of its own."""

from hashlib import sha256

from .limits import MAX_NAME_LENGTH


def id_within(tenant: str, given: str) -> str:
    """An id that was made here stays as it is, so that an export imports to the same chat."""
    prefix = f"{_digest(tenant)[:12]}-"
    if given.startswith(prefix):
        return given
    return prefix + (given if len(prefix + given) <= MAX_NAME_LENGTH else _digest(given))


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()
