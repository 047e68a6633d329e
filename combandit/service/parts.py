"""The parts of a running service, wired together."""

from collections.abc import Callable

from combandit.service.access.keyring import Keyring
from combandit.service.catalogue.history import History
from combandit.service.catalogue.sessions import Catalogue
from combandit.service.decisions.choosing import Chooser
from combandit.service.decisions.observing import Observer
from combandit.service.decisions.selecting import Selector
from combandit.service.exports.transfer import Transfers
from combandit.service.imports.importer import Importer
from combandit.service.repairs.erasing import Eraser
from combandit.service.repairs.retractions import Retractions
from combandit.service.reports.lift import LiftReports
from combandit.service.reports.log import Log
from combandit.service.reports.reports import Reports
from combandit.service.reports.what_if import Advisor
from combandit.service.runtime.committer import Committer
from combandit.service.runtime.registry import Registry
from combandit.service.runtime.solving import Solving
from combandit.service.runtime.threads import WorkerPool
from combandit.service.runtime.upkeep import Upkeep
from combandit.service.store.interface import Store


class Parts:
    def __init__(self, store: Store, retention: float, idle_memory: int, clock: Callable[[], float]) -> None:
        self.store, self.clock = store, clock
        self.committer = committer = Committer(store, clock)
        self.registry = registry = Registry(store, committer)
        self.solving = Solving()
        self.builds = WorkerPool("changes to sessions", 4, 512)
        self.one_off_solves = WorkerPool("calls to /solve", 8, 128)
        self.parsers = WorkerPool("large requests", 4, 8_192)
        self.history = History(store, registry, self.builds)
        self.catalogue = Catalogue(store, committer, registry, self.history, self.builds, retention, clock)
        self.selector = Selector(store, committer, registry, Chooser(self.solving, clock), clock)
        self.observer = Observer(store, committer, registry, retention, clock)
        self.advisor = Advisor(self.solving)
        self.reports = Reports(store, registry, self.advisor, clock)
        self.importer = Importer(store, committer, registry, self.observer, clock)
        self.retractions = Retractions(store, committer, registry, retention, clock)
        self.eraser = Eraser(store, committer, registry, self.retractions)
        self.log = Log(store, registry)
        self.transfers = Transfers(store, committer, registry, self.builds, clock)
        self.upkeep = Upkeep(store, committer, registry, retention, idle_memory, clock)
        self.lift = LiftReports(store, registry, self.upkeep.counter, retention, clock)
        self.keyring = Keyring(store, committer, clock)

    async def close(self) -> None:
        """Commits what was submitted first."""
        await self.catalogue.finish()
        await self.committer.finish()
        for part in (self.advisor, self.solving, self.builds, self.one_off_solves, self.parsers, self.store):
            part.close()
