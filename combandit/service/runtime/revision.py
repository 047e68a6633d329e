"""One revision of a session, built and ready to choose from, without what the session has learned."""

from collections.abc import Collection, Iterable

from combandit.service.domain.state import Definition
from combandit.service.quotas.book import QuotaBook
from combandit.service.runtime.engine import Engine
from combandit.solvers.model.catalogue import ItemChanges

READ_BY_REQUESTS = ("mode", "holdout", "sticky", "time_limit")
"""The settings that no engine, quota or fit is built from."""


class SessionRevision:
    """Any thread may read it. Only the counts of its quotas ever change."""

    def __init__(
        self, key: str, revision: int, definition: Definition, engine: Engine, quotas: QuotaBook | None = None
    ) -> None:
        self.key, self.id, self.revision = key, str(definition.document.id), revision
        self.definition, self.document = definition, definition.document
        self.engine, self.actions = engine, engine.actions
        if quotas is None and self.document.quotas:
            quotas = QuotaBook(self.document.quotas, definition.quota_records, self.actions.catalogue)
        self.quotas = quotas

    def names(self, items: Iterable[int]) -> list[str]:
        ids = self.actions.ids
        return [ids[item] for item in items]

    def precedes(self, later: Definition) -> bool:
        """False for the same session after it was deleted and imported again."""
        return self.definition.first_revision == later.first_revision

    def small_changes(self, later: Definition, but: Collection[str] = ()) -> ItemChanges | None:
        """None unless few enough items differ to patch what is built, and no setting `but` those named."""
        if not (self.precedes(later) and later.document.has_settings_of(self.document, but)):
            return None
        if later.quota_records != self.definition.quota_records:  # A quota was removed, and added again.
            return None
        changes = later.document.listed.changes_since(self.document.listed)
        return changes if changes.before.is_few(changes.items) else None

    def revised(self, revision: int, definition: Definition, *, stored: bool = False) -> "SessionRevision":
        """A later revision, be it one that a caller asks for or one that the store has. It may be slow."""
        changes = self.small_changes(definition, but=READ_BY_REQUESTS)
        engine = changes and self.engine.changed(changes)
        engine = engine or Engine(definition.document, fresh=False, stored=stored)
        quotas = changes and self.quotas and self.quotas.changed(changes.after, changes.items)
        return SessionRevision(self.key, revision, definition, engine, quotas)
