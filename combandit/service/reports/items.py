"""A page of items with their statistics: searched, sorted and cut to size."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from combandit.service.decisions.pending import checked_context
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.estimates import Estimates
from combandit.service.learning.memory.audiences import audience_of
from combandit.service.learning.memory.lessons import Audience
from combandit.service.messages.queries import Direction, ItemOrder, ItemQuery
from combandit.service.messages.reports import ItemPage, ItemStatistics
from combandit.service.reports.estimating import estimates_of, is_quick_to_report
from combandit.service.reports.search import SearchIndex, display_name
from combandit.service.runtime.footprint import session_cache
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.threads import in_thread_if

ITEMS_ON_LOOP = 100
"""A row takes some 10 µs to make."""

_indexes: WeakKeyDictionary[LiveSession, tuple[int, SearchIndex]] = session_cache()
_listings: "WeakKeyDictionary[LiveSession, tuple[object, tuple[_Figures, Indices]]]" = session_cache()


async def item_page(session: LiveSession, decisions: int, query: ItemQuery) -> ItemPage:
    """`decisions` is how many the session has made."""
    audience = audience_of(session.document.features, checked_context(session, query.context))
    estimates = await estimates_of(session)
    is_slow = not is_quick_to_report(session) or len(session.actions.ids) > ITEMS_ON_LOOP
    return await in_thread_if(is_slow, lambda: _page(session, decisions, query, estimates, audience))


def _page(
    session: LiveSession, decisions: int, query: ItemQuery, estimates: Estimates, audience: Audience | None
) -> ItemPage:
    figures, listed = _listing(session, query, estimates, audience)
    end = query.start + query.limit
    if not session.learner.frame.sizes_vary:
        # Void, retracted and frozen decisions are in the session's count, but hold no item's `selected`.
        selected = figures.sums.selected
        decisions = round(max(selected.sum() / session.learner.frame.m, selected.max()))
    elif audience:
        everyone = figures.estimates.statistics(None).selected.sum()
        decisions = round(decisions * figures.sums.selected.sum() / max(everyone, 1))
    return ItemPage(
        items=_rows(session, listed[query.start : end], figures),
        total=len(listed),
        decisions=decisions,
        observations=int(figures.sums.observed[listed].round().sum()),
        next=str(end) if end < len(listed) else None,
    )


def _listing(
    session: LiveSession, query: ItemQuery, estimates: Estimates, audience: Audience | None
) -> "tuple[_Figures, Indices]":
    """The last one is kept, so that each further page costs only its own rows."""
    asked = estimates, audience, query.search, query.order, query.direction
    if (known := _listings.get(session)) and known[0] == asked:
        return known[1]
    if (values := session.engine.values()) is not None:
        values = np.where(session.actions.active, values, np.nan)
    figures = _Figures(estimates, audience, values)
    found = _index(session).find(query.search) if query.search else np.arange(len(session.actions.ids))
    keys = _sort_keys(session, found, query.order, figures)
    if (query.direction or _usual_direction(session, query.order)) == "descending":
        keys = -keys
    # NaN sorts last, so items with no figure end the list in both directions.
    listing = figures, found[np.argsort(keys, kind="stable")]
    _listings[session] = asked, listing
    return listing


class _Figures:
    """Of every item, for one audience or for everyone."""

    def __init__(self, estimates: Estimates, audience: Audience | None, values: Floats | None) -> None:
        self.estimates, self.sums = estimates, estimates.statistics(audience)
        self.averages = estimates.averages(audience)
        self.estimate, self.deviation = estimates.beliefs(audience)
        self.values = np.ones(len(self.estimate)) if values is None else values


def _index(session: LiveSession) -> SearchIndex:
    if session not in _indexes or _indexes[session][0] != session.revision:
        _indexes[session] = session.revision, SearchIndex(session.document.listed)
    return _indexes[session][1]


def _usual_direction(session: LiveSession, order: ItemOrder) -> Direction:
    if order in ("catalogue", "name") or (
        order in ("mean", "estimate", "worth") and session.document.goal == "minimize"
    ):
        return "ascending"
    return "descending"


def _sort_keys(session: LiveSession, items: Indices, order: ItemOrder, figures: _Figures) -> Floats | Indices:
    match order:
        case "catalogue":
            return items
        case "name":
            return _index(session).alphabetical_ranks()[items]
        case "selected":
            return figures.sums.selected[items]
        case "observations":
            return figures.sums.observed[items]
        case "mean":
            return figures.averages.mean[items]
        case "estimate":
            return figures.estimate[items]
        case "worth":
            return figures.estimate[items] * figures.values[items]


def _rows(session: LiveSession, items: Indices, figures: _Figures) -> list[ItemStatistics]:
    sums, estimates, document = figures.sums, figures.estimates, session.document
    numbers = (
        figures.averages.mean,
        figures.estimate,
        figures.values,
        sums.observed,
        sums.earned,
        sums.count,
    )
    columns = zip(
        document.listed.records(items.tolist()),
        estimates.mean_intervals(figures.averages, items).T.tolist(),
        estimates.intervals(figures.estimate[items], figures.deviation[items]).T.tolist(),
        *(column[items].tolist() for column in (*numbers, sums.selected)),
        strict=True,
    )
    rows, has_observations = [], estimates.has_observations
    for item, interval, ends, mean, estimate, value, observed, earned, count, selected in columns:
        # After very many half-lives, an observed item can have no weight left.
        has_mean = not math.isnan(mean)
        has_estimate = (has_observations or item["prior"] is not None) and not math.isnan(estimate)
        has_worth = has_estimate and not math.isnan(value)
        rows.append(
            ItemStatistics(
                id=item["id"],
                name=display_name(item["attributes"]),
                observations=round(observed),
                total=earned,
                effective_observations=count,
                mean=mean if has_mean else None,
                interval=interval if has_mean else None,
                estimate=estimate if has_estimate else None,
                estimate_interval=ends if has_estimate else None,
                value=value if document.value and not item["retired"] else None,
                worth=value * estimate if has_worth else None,
                worth_interval=sorted([value * ends[0], value * ends[1]]) if has_worth else None,
                selected=round(selected),
                retired=item["retired"],
            )
        )
    return rows
