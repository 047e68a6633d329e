"""Reading what a session has learned and how it is doing."""

import asyncio
from collections.abc import Callable

from pydantic import ValidationError

from combandit.service.catalogue.views import session_summary, session_view
from combandit.service.domain.features import Context
from combandit.service.domain.problems import Problem
from combandit.service.domain.rewards import RewardSettings
from combandit.service.domain.state import SessionState
from combandit.service.messages.fields import instant
from combandit.service.messages.queries import ItemQuery
from combandit.service.messages.quotas import QuotaList, QuotaQuery
from combandit.service.messages.reports import (
    Best,
    EffectsReport,
    FeatureList,
    FeatureValues,
    ItemPage,
    Trend,
    TrendPoint,
    WhatIf,
)
from combandit.service.messages.sessions import Notice, SessionPage, SessionView
from combandit.service.reports.estimating import estimates_of
from combandit.service.reports.items import item_page
from combandit.service.reports.lift import holdout_notices
from combandit.service.reports.notices import notices, traffic_notices
from combandit.service.reports.quotas import quota_list, quota_notices
from combandit.service.reports.what_if import Advisor, WhatIfRequest
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.registry import Registry
from combandit.service.store import documents, sessions
from combandit.service.store.interface import Store

MOST_VALUES = 200


class Reports:
    def __init__(
        self, store: Store, registry: Registry, advisor: Advisor, clock: Callable[[], float]
    ) -> None:
        self._store, self._registry, self._advisor, self._clock = store, registry, advisor, clock
        self._reward_settings: dict[str, tuple[int, RewardSettings]] = {}

    async def sessions(self, cursor: str, limit: int) -> SessionPage:
        states = await self._registry.page(cursor, limit + 1)
        return SessionPage(
            sessions=[session_summary(state, await self._notices(state)) for state in states[:limit]],
            next=states[limit - 1].id if len(states) > limit else None,
        )

    async def session(self, session_id: str, *, with_items: bool) -> SessionView:
        session, state = await self._up_to_date(session_id)
        view, model = session_view(session, state), session.learner.model
        fit = (await estimates_of(session)).fit if model.is_small else model.fit
        warnings = notices(session.document.rewards, state, self._clock()) + traffic_notices(session, fit)
        warnings += await holdout_notices(self._store, session)
        warnings += await quota_notices(session.quotas, self._clock())
        return view.model_copy(update={"notices": warnings, "items": view.items if with_items else None})

    async def _notices(self, state: SessionState) -> list[Notice]:
        """Listing sessions must not load them all, so only the reward settings of an idle one are kept."""
        if not state.decisions:
            return []
        if (session := self._registry.in_memory(state.key)) and not session.is_stale:
            found = notices(session.document.rewards, state, self._clock())
            found += await holdout_notices(self._store, session)
            found += await quota_notices(session.quotas, self._clock())
            return found + traffic_notices(session, session.learner.model.fit)
        revision, rewards = self._reward_settings.get(state.key, (None, None))
        if rewards is None or revision != state.revision:
            try:
                stored = await self._store.read(
                    lambda db: documents.read_settings(db, state.key), brief=False
                )
            except ValidationError:  # One damaged session must not hide the others.
                stored = None
            if stored is None:
                return []
            rewards = stored.rewards
            self._reward_settings[state.key] = state.revision, rewards
        return notices(rewards, state, self._clock())

    async def totals(self) -> tuple[int, int, int]:
        """How many sessions, open decisions and decisions with a late reward there are."""
        return await self._store.read(sessions.totals)

    async def _up_to_date(self, session_id: str) -> tuple[LiveSession, SessionState]:
        session, state = await self._registry.current(session_id)
        if state.version > session.version:
            await self._registry.catch_up(session)
        session.advance(self._clock())
        return session, state

    async def items(self, session_id: str, query: ItemQuery) -> ItemPage:
        session, state = await self._up_to_date(session_id)
        return await item_page(session, state.decisions, query)

    async def best(self, session_id: str, context: Context | None) -> Best:
        session, _ = await self._up_to_date(session_id)
        return await self._advisor.best(session, context)

    async def effects(self, session_id: str, context: Context | None) -> EffectsReport:
        session, _ = await self._up_to_date(session_id)
        return await self._advisor.effects(session, context)

    async def what_if(self, session_id: str, request: WhatIfRequest) -> WhatIf:
        session, _ = await self._up_to_date(session_id)
        return await self._advisor.what_if(session, request)

    async def quotas(self, session_id: str, query: QuotaQuery) -> QuotaList:
        session, _ = await self._up_to_date(session_id)
        return await quota_list(session.quotas, self._clock(), query)

    async def trend(self, session_id: str, item: str | None) -> Trend:
        session, _ = await self._up_to_date(session_id)
        if item is not None and item not in session.actions.index:
            raise Problem("invalid_request", f"item: there is no item {item!r}")
        estimates = await estimates_of(session)
        points = await asyncio.to_thread(
            estimates.trend, None if item is None else session.actions.index[item]
        )
        return Trend(
            points=[
                TrendPoint(at=instant(time), level=level, estimate=estimate, estimate_interval=interval)
                for time, level, estimate, interval in points
            ]
        )

    async def features(self, session_id: str) -> FeatureList:
        session, _ = await self._up_to_date(session_id)
        estimates, features = await estimates_of(session), []
        for name, kind in session.document.features.items():
            values = estimates.categories(name) if kind == "categorical" else []
            complete = len(values) <= MOST_VALUES
            features.append(
                FeatureValues(name=name, kind=kind, values=values[:MOST_VALUES], complete=complete)
            )
        return FeatureList(features=features)
