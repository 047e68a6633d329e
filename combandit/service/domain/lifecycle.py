"""The life of one decision: what may be reported, and what it then teaches."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from combandit.service.domain.decision import WHOLE, Decision, Report
from combandit.service.domain.problems import Problem
from combandit.service.domain.rewards import RewardSettings

Rewards = dict[int, float | None]

WHOLE_NAME = ""
"""Names the whole action in a report. No item can have this id."""


def reward_keys(settings: RewardSettings, index: Mapping[str, int]) -> Mapping[str, int]:
    """The names that a report may use, each with its key in a decision's `rewards`."""
    return {WHOLE_NAME: WHOLE} if settings.per == "action" else index


def learned_rewards(decision: Decision) -> list[float | None]:
    """What each of the decision's items, or its whole action, is learned as. None teaches nothing."""
    if decision.disregarded:
        return [None] * len(decision.rewarded)
    reported, silence = decision.rewards or {}, decision.default if decision.closed else None
    return [reported.get(item, silence) for item in decision.rewarded]


def changed_rewards(
    settings: RewardSettings,
    index: Mapping[str, int],
    decision: Decision,
    report: Mapping[str, float | None],
    *,
    replace: bool = False,
) -> Rewards:
    """The rewards that a report would change. Refuses the whole report if any part of it is wrong."""
    if decision.void:
        raise Problem("decision_void", f"decision {decision.id} was voided, so it takes no rewards")
    chosen, known = set(decision.rewarded), decision.rewards or {}
    changes: Rewards = {}
    for name, value in report.items():
        item = index.get(name)
        if item is None or item not in chosen:
            raise Problem(
                "invalid_request", f"rewards.{name}: item {name!r} is not in decision {decision.id}"
            )
        earlier = None if replace else known.get(item)
        # Under `sum` the range binds the total, so a refund may follow a purchase.
        is_addition = earlier is not None and settings.combine == "sum"
        if value is not None and not is_addition and not settings.admits(value):
            raise Problem("invalid_request", f"{_field(name)}: {value:.15g} is not {settings.allowed}")
        combined = value if earlier is None else _combine(settings, name, earlier, value)
        if item not in known or combined != known[item]:
            changes[item] = combined
    return changes


def _field(name: str) -> str:
    return "reward" if name == WHOLE_NAME else f"rewards.{name}"


def _combine(settings: RewardSettings, name: str, earlier: float, value: float | None) -> float:
    if settings.combine == "first":
        if value != earlier:
            advice = "send `replace` to correct it, or set `rewards.combine` to `sum` or `max` if both count"
            subject = "the reward" if name == WHOLE_NAME else f"item {name!r}"
            raise Problem("reward_conflict", f"{subject} was already reported as {earlier:.15g}; {advice}")
        return earlier
    if value is None:
        return earlier
    combined = max(earlier, value) if settings.combine == "max" else earlier + value
    for bound in settings.range or ():
        # Rounding must not carry a total past a bound, as in 0.1 + 0.2 or 0.3 - 0.1 - 0.2.
        if abs(combined - bound) <= 1e-12 * max(abs(earlier), abs(bound)):
            return bound
    if not settings.admits(combined):
        raise Problem(
            "invalid_request", f"{_field(name)}: the sum, {combined:.15g}, is not {settings.allowed}"
        )
    return combined


def is_complete(settings: RewardSettings, decision: Decision, rewards: Rewards) -> bool:
    """Whether these rewards leave nothing to wait for."""
    return (
        settings.combine == "first"
        and len(rewards) == len(decision.rewarded)
        and None not in rewards.values()
    )


def keep_reports(
    settings: RewardSettings, decision: Decision, item: int, earlier: Rewards | None = None
) -> list[Report]:
    """The list of an item's `reports`. If it had none, its `earlier` or present reward becomes the first."""
    rewards = (decision.rewards or {}) if earlier is None else earlier
    decision.reports = decision.reports or {}
    first = [Report(rewards[item], settings.combine, False)] if item in rewards else []
    return decision.reports.setdefault(item, first)


def add_live_report(settings: RewardSettings, decision: Decision, item: int, value: float | None) -> bool:
    """Note a live report for an item that has `reports`. True if that added anything."""
    reports, report = (decision.reports or {}).get(item), Report(value, settings.combine, False)
    if reports is None or (settings.combine != "sum" and report in reports[1:]):
        return False
    reports.append(report)
    return True


def forget_reports(decision: Decision, items: Collection[int]) -> None:
    """Note that these items' rewards are being replaced, so that they no longer rest on earlier reports."""
    counts, reports = decision.replacements or {}, decision.reports or {}
    decision.replacements = counts | {item: counts.get(item, 0) + 1 for item in items}
    decision.reports = {item: held for item, held in reports.items() if item not in items} or None
    decision.imported = [item for item in decision.imported or () if item not in items] or None


def times_replaced(decision: Decision, item: int) -> int:
    return (decision.replacements or {}).get(item, 0)


def withdraw(settings: RewardSettings, decision: Decision, item: int, imported: Iterable[float]) -> Rewards:
    """Take these imported values out of an item's `reports`, and give the rewards as they then are."""
    unwanted, kept = Counter(imported), []
    for report in keep_reports(settings, decision, item):
        if report.imported and unwanted[report.value or 0.0] > 0:
            unwanted[report.value or 0.0] -= 1
        else:
            kept.append(report)
    others = {each: held for each, held in (decision.reports or {}).items() if each != item}
    still_needed = kept and (item in (decision.imported or ()) or any(report.imported for report in kept))
    decision.reports = others | {item: kept} if still_needed else others or None
    rewards = dict(decision.rewards or {})
    if kept:
        rewards[item] = _combined(settings, kept)
    else:
        rewards.pop(item, None)
    return rewards


def _combined(settings: RewardSettings, reports: list[Report]) -> float | None:
    total = None
    for value, combine, _ in reports:
        if total is None:
            total = value
        elif value is not None and combine != "first":
            total = total + value if combine == "sum" else max(total, value)
    if total is None or settings.range is None:
        return total
    # A refund may be left without its purchase.
    return min(max(total, settings.range[0]), settings.range[1])
