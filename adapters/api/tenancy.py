"""Puts what a caller starts or imports into a tenant."""

from msgspec.structs import replace

from ...domain.errors import Contradiction, InvalidInput
from ...domain.records import Record
from ...domain.tenancy import id_within
from ..importing.documents import checked_name
from ..store.database import Database
from ..store.tenants import tenant_of


def derived_id(database: Database, tenant: str, given: str) -> str:
    """The id of a chat that the tenant already has names that chat, whoever chose it."""
    return given if tenant_of(database, given) == tenant else id_within(tenant, given)


def in_tenant(database: Database, record: Record, given: str | None, *, derive_id: bool) -> Record:
    """A caller can add the tenant that a record lacks, but not overrule the one that it names."""
    tenant = record.tenant if given is None else checked_name(given, "tenant")
    if tenant is None:
        if given is not None:
            raise InvalidInput("invalid tenant: must not be empty")
        return record
    if record.tenant not in (None, tenant):
        raise Contradiction(f"the record names the tenant {record.tenant!r}, not {tenant!r}")
    # An id made from a file's place or its content would be the same for every tenant.
    if derive_id or not record.has_own_id:
        chat_id = derived_id(database, tenant, record.id)
        record = replace(record, id=chat_id, fields={**record.fields, "id": chat_id})
    return replace(record, tenant=tenant)
