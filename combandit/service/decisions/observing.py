"""`/observe`, and reading back or voiding a decision."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from combandit.service.decisions.batches import Deliver, only_as_json
from combandit.service.decisions.waves import Call, settle
from combandit.service.domain import lifecycle
from combandit.service.domain.decision import WHOLE, Decision
from combandit.service.domain.ids import key_of, made_at
from combandit.service.domain.problems import Problem
from combandit.service.messages.decisions import DecisionView, ObserveRequest, Receipt, Status
from combandit.service.messages.fields import instant
from combandit.service.runtime.committer import Committer, Job
from combandit.service.runtime.idempotency import Retry
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.registry import Registry
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import decisions
from combandit.service.store.interface import Store, T

Entry = tuple[LiveSession, ObserveRequest] | Problem


class Observer:
    def __init__(
        self,
        store: Store,
        committer: Committer,
        registry: Registry,
        retention: float,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._committer, self._registry = store, committer, registry
        self._retention, self.clock = retention, clock

    async def observe(
        self, requests: Sequence[ObserveRequest | Problem], retry: Retry | None, deliver: Deliver[Receipt, T]
    ) -> T:
        """Take each report, in one commit."""

        async def attempt() -> T:
            entries = [each if isinstance(each, Problem) else await self._entry(each) for each in requests]
            return await self._committer.submit(self._job(entries, retry, deliver))

        return await self._registry.retrying(attempt)

    async def observe_wave(self, calls: Sequence[Call[ObserveRequest]]) -> None:
        submitted = []
        for call in calls:
            try:
                job = self._job([await self._entry(call.request)], call.retry, only_as_json)
                submitted.append((call, self._committer.submit(job)))
            except Exception as error:
                call.refuse(error)
        await settle(submitted, lambda call: self.observe([call.request], call.retry, only_as_json))

    def _job(self, entries: list[Entry], retry: Retry | None, deliver: Deliver[Receipt, T]) -> Job[T]:
        def apply(transaction: Transaction) -> T:
            return deliver(
                [each if isinstance(each, Problem) else self._observe(transaction, *each) for each in entries]
            )

        sessions, ids, by_unit = set(), [], False
        for entry in entries:
            if not isinstance(entry, Problem):
                session, request = entry
                sessions.add(session)
                if request.decision:
                    ids.append(request.decision)
                else:
                    by_unit = True
        # A decision that is named by its unit is not known in time to lock it alone.
        return Job(apply, sessions, ids, retry=retry, parts=None if by_unit else ())

    async def _entry(self, request: ObserveRequest) -> Entry:
        try:
            if request.decision is None:
                return await self._registry.named(str(request.session)), request
            return await self._session_of(request.decision), request
        except Problem as problem:
            return problem

    def _observe(
        self, transaction: Transaction, session: LiveSession, request: ObserveRequest
    ) -> Receipt | Problem:
        try:
            rewards = _reported(session, request)
            if request.decision is None:
                decision = self.find_for_unit(transaction, session, str(request.unit), request.rewards)
            else:
                decision = self.retained(request.decision, transaction.decision(request.decision))
            for item in decision.imported or ():
                lifecycle.keep_reports(session.document.rewards, decision, item)
            status = report(
                transaction, session, decision, rewards, close=request.close, replace=request.replace
            )
            if decision.reports:
                _note_live_reports(transaction, session, decision, rewards)
        except Problem as problem:
            return problem
        return Receipt.unchecked({"status": status, "closed": decision.closed})

    def find_for_unit(
        self, transaction: Transaction, session: LiveSession, unit: str, names: Collection[str]
    ) -> Decision:
        """The unit's latest decision that holds all these items."""
        shown = [each for each in transaction.latest_for_unit(session, unit) if not each.void]
        if not shown:
            raise Problem("unknown_decision", f"session {session.id!r} has no decision for unit {unit!r}")
        items = {session.actions.index.get(name) for name in names}
        # Failing that the latest, whose refusal names the item at fault.
        decision = next((each for each in shown if items.issubset(each.items)), shown[0])
        return self.retained(decision.id, decision)

    def retained(self, decision_id: str, found: Decision | None) -> Decision:
        """The decision, unless it is unknown or past the log's retention."""
        created = made_at(decision_id) if found is None else found.created
        if (
            created is not None
            and created < self.clock() - self._retention
            and (found is None or found.closed)
        ):
            days = self._retention / 86_400
            raise Problem("decision_expired", f"decision {decision_id} is older than the log's {days:g} days")
        if found is None:
            raise _unknown(decision_id)
        return found

    async def _session_of(self, decision_id: str) -> LiveSession:
        session = made_at(decision_id) is not None and await self._registry.keyed(key_of(decision_id))
        if not session:
            raise _unknown(decision_id)
        return session

    async def read(self, decision_id: str) -> DecisionView:
        async def attempt() -> DecisionView:
            session = await self._session_of(decision_id)
            found = await self._store.read(lambda db: decisions.fetch(db, [decision_id]))
            await self._registry.check_current([session])
            return view(session, self.retained(decision_id, found[0] if found else None))

        return await self._registry.retrying(attempt)

    async def void(self, decision_id: str, retry: Retry | None) -> DecisionView:
        def apply(session: LiveSession, transaction: Transaction) -> DecisionView:
            decision = self.retained(decision_id, transaction.decision(decision_id))
            if any(reward is not None for reward in (decision.rewards or {}).values()):
                raise Problem("decision_shown", f"decision {decision_id} has rewards, so it was shown")
            if not decision.void:
                transaction.change(session, decision, decision.rewards, close=True, void=True)
            return view(session, decision)

        async def attempt() -> DecisionView:
            session = await self._session_of(decision_id)
            return await self._committer.submit(
                Job(partial(apply, session), [session], [decision_id], retry=retry, parts=())
            )

        return await self._registry.retrying(attempt)


def _reported(session: LiveSession, request: ObserveRequest) -> Mapping[str, float | None]:
    """The request's rewards, by the names that `lifecycle.reward_keys` knows."""
    has_one = "reward" in request.model_fields_set
    if session.document.rewards.per == "item":
        if request.reward is not None:
            raise Problem(
                "invalid_request",
                "reward: this session takes a reward for each item, in `rewards`; for one reward in all, "
                'create a session with `rewards.per: "action"`',
            )
        return request.rewards
    if request.rewards:
        raise Problem(
            "invalid_request", "rewards: this session's `rewards.per` is `action`, so send one `reward`"
        )
    return {lifecycle.WHOLE_NAME: request.reward} if has_one else {}


def report(
    transaction: Transaction,
    session: LiveSession,
    decision: Decision,
    rewards: Mapping[str, float | None],
    *,
    close: bool,
    replace: bool = False,
) -> Status:
    """Take rewards for a decision, or raise a Problem and change nothing."""
    index = lifecycle.reward_keys(session.document.rewards, session.actions.index)
    known = decision.rewards or {}
    changes = lifecycle.changed_rewards(session.document.rewards, index, decision, rewards, replace=replace)
    if replace and (replaced := known.keys() & {index[name] for name in rewards}):
        transaction.touch(session, decision)
        lifecycle.forget_reports(decision, replaced)
    # A window that has passed has closed the decision, whether or not that is written down yet.
    over = decision.closed or transaction.now >= decision.expires
    merged = known | changes
    close = close or over or lifecycle.is_complete(session.document.rewards, decision, merged)
    if changes or (close and not decision.closed):
        transaction.change(session, decision, merged, close=close)
    if not changes:
        return "accepted" if close and not over else "duplicate"
    if replace and changes.keys() <= known.keys():
        return "accepted"  # A correction stands for the first report, so it is no later than that was.
    update = transaction.update(session)
    state = update.state
    state.last_reward = transaction.now
    if any(changes.values()):
        decision.delay = 0 if decision.number is None else state.decisions - 1 - decision.number
        if decision.unit is not None and decision.default == 0:
            update.rewarded_units.append(decision.unit)
    if over and not decision.late:
        decision.late = True
        state.late_decisions += 1
    return "late" if over else "accepted"


def _note_live_reports(
    transaction: Transaction, session: LiveSession, decision: Decision, rewards: Mapping[str, float | None]
) -> None:
    """A live report must outlast the undoing of an import, even if it changed nothing when it came."""
    settings = session.document.rewards
    index = lifecycle.reward_keys(settings, session.actions.index)
    noted = [lifecycle.add_live_report(settings, decision, index[name], rewards[name]) for name in rewards]
    if any(noted):
        transaction.change(session, decision, decision.rewards, close=False)


def view(session: LiveSession, decision: Decision) -> DecisionView:
    names, rewards = session.names(decision.items), decision.rewards or {}
    return DecisionView(
        decision=decision.id,
        session=session.id,
        state="void" if decision.void else "closed" if decision.closed else "open",
        created_at=instant(decision.created),
        expires_at=instant(decision.expires),
        items=names,
        slots=session.slot_names(decision),
        unit=decision.unit,
        context=decision.context,
        holdout=decision.holdout,
        revision=decision.revision,
        policy=decision.policy,
        mode=decision.mode,
        narrowed=decision.narrowed,
        scores=_by_name(names, decision.scores),
        values=_by_name(names, decision.values),
        optimal=decision.optimal,
        solver=decision.solver,
        short=decision.short,
        rewards={}
        if decision.per_action
        else dict(zip(session.names(rewards), rewards.values(), strict=True)),
        reward=rewards.get(WHOLE),
        default=decision.default,
        late=decision.late,
        retracted=bool(decision.retracted_by),
        probabilities=_by_name(names, decision.probabilities),
        resamples=decision.resamples,
    )


def _by_name(names: list[str], numbers: Sequence[float | None] | None) -> dict[str, float] | None:
    if numbers is None:
        return None
    return {name: number for name, number in zip(names, numbers, strict=True) if number is not None}


def _unknown(decision_id: str) -> Problem:
    return Problem("unknown_decision", f"there is no decision {decision_id!r}; use the id that /select gave")
