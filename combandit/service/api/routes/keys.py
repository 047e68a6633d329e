"""API keys, and the audit log."""

from combandit.service.api.routing import Router
from combandit.service.domain.session import PathId
from combandit.service.facade import Service
from combandit.service.messages.audit import AuditPage, AuditQuery
from combandit.service.messages.keys import KeyRequest, Keys, KeyView

router = Router(tags=["keys"])


@router.get("/keys")
async def list_keys(service: Service) -> Keys:
    """The name, role and sessions of each stored key that is no wider than the caller's."""
    return await service.list_keys()


@router.put("/keys/{name}")
async def make_key(name: PathId, body: KeyRequest, service: Service) -> KeyView:
    """Make a key, in place of any with this name. It is shown this once."""
    return await service.make_key(name, body)


@router.delete("/keys/{name}", status_code=204)
async def revoke_key(name: PathId, service: Service) -> None:
    """Revoke a key."""
    await service.revoke_key(name)


@router.get("/audit")
async def list_audit(query: AuditQuery, service: Service) -> AuditPage:
    """Who changed a key or deleted a session, and when. The newest come first."""
    return await service.list_audit(query)
