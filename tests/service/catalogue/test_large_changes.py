"""A large change is written in many commits under a lease, and appears with the last."""

import asyncio
import gzip
from functools import partial

import pytest

from combandit.service.catalogue import history, leasing
from combandit.service.catalogue.changes import ItemsChange
from combandit.service.catalogue.leasing import Lease
from combandit.service.catalogue.revising import Reviser
from combandit.service.domain.problems import Problem
from combandit.service.runtime import bulk
from combandit.service.store import documents
from tests.support.api import Api, ok, refused

COUNT, PAGES = 300, 5


@pytest.fixture(autouse=True)
def short_commits(monkeypatch):
    monkeypatch.setattr(bulk, "CHARACTERS_PER_COMMIT", 2_000)
    monkeypatch.setattr("combandit.service.catalogue.differences.PART_LENGTH", 3_000)


def feed(price, count=COUNT):
    return [{"id": f"i{n}", "attributes": {"price": price}} for n in range(count)]


def prices(api):
    return [item["attributes"]["price"] for item in api.get()["items"]]


def stored(api):
    """The counts of pages, of the revisions that have a patch, and of leases."""
    api.run(api.service.catalogue.finish)
    counts = (
        "SELECT (SELECT COUNT(*) FROM document_parts WHERE part >= 0), "
        "(SELECT COUNT(DISTINCT number) FROM revision_patches), (SELECT COUNT(*) FROM leases)"
    )
    return api.run(partial(api.service.store.read, lambda db: db.query(counts)[0]))


def after_staging(monkeypatch, work):
    """Run `work` once, when a change's rows are written and before they count."""
    staged, pending = Reviser._staged, [work]

    async def stage_and_work(*arguments):
        draft = await staged(*arguments)
        while pending:
            await pending.pop()()
        return draft

    monkeypatch.setattr(Reviser, "_staged", stage_and_work)


def die_before_the_last_commit(api, monkeypatch):
    async def die():
        raise Problem("overloaded", "dead")

    async def leave_everything(lease, *_):
        lease._renewing.cancel()

    with monkeypatch.context() as patches:
        after_staging(patches, die)
        patches.setattr(Lease, "__aexit__", leave_everything)
        refused(api.post("/sessions/s/items", items=feed(7, COUNT + 64)), 429)
        assert stored(api) == (2 * PAGES + 1, 1, 1)


def test_it_appears_at_once_and_can_be_taken_back(api, monkeypatch):
    api.create(count=COUNT)
    before, seen = prices(api), []

    async def read_as_a_restart_would():
        key = (await api.service.registry.named("s")).key
        found = await api.service.store.read(partial(documents.read, key=key))
        seen.extend(item.attributes["price"] for item in found.definition().document.listed)

    after_staging(monkeypatch, read_as_a_restart_would)
    ok(api.post("/sessions/s/items", items=feed(7)))
    assert (seen, stored(api)) == (before, (PAGES, 1, 0))
    api.restart()
    assert prices(api) == [7] * COUNT
    ok(api.post("/sessions/s/revisions/1/restore"))
    api.restart()
    assert (prices(api), stored(api)) == (before, (PAGES, 2, 0))


def test_one_that_fails_at_its_last_commit_leaves_nothing(api, monkeypatch):
    def refuse(*_):
        raise Problem("overloaded", "not now")

    api.create(count=COUNT)
    before = prices(api)
    monkeypatch.setattr(history, "add_change", refuse)
    refused(api.post("/sessions/s/items", items=feed(7)), 429)
    api.restart()
    assert (prices(api), stored(api)) == (before, (PAGES, 0, 0))


@pytest.mark.parametrize("count", [1, COUNT - 100])
def test_what_a_dead_process_wrote_is_never_seen(api, monkeypatch, count):
    monkeypatch.setattr(leasing, "LAPSES_AFTER", 0.05)
    api.create(count=COUNT)
    before = prices(api)
    die_before_the_last_commit(api, monkeypatch)
    api.restart()
    assert prices(api) == before
    assert b"revision_patches" not in gzip.decompress(api.http.get("/sessions/s/export").content)
    wait, found_dead = Lease._dead_holder, []

    async def recorded(*arguments):
        found_dead.append(await wait(*arguments))
        return found_dead[-1]

    monkeypatch.setattr(Lease, "_dead_holder", recorded)
    ok(api.post("/sessions/s/items", items=feed(9, count)))
    assert len([holder for holder in found_dead if holder]) == 1  # Each such finding takes a wait.
    api.restart()
    assert (prices(api), stored(api)) == ([9] * count + before[count:], (PAGES, 1, 0))
    ok(api.post("/sessions/s/revisions/1/restore"))
    assert prices(api) == before


def test_a_session_that_is_deleted_meanwhile_leaves_no_rows(api, monkeypatch):
    async def delete():
        await api.service.catalogue.delete("s", None)
        await api.service.upkeep.purge_deleted()

    api.create(count=COUNT)
    after_staging(monkeypatch, delete)
    refused(api.post("/sessions/s/items", items=feed(7)), 404)
    assert stored(api) == (0, 0, 0)


@pytest.mark.parametrize("lapses", [False, True])
def test_another_replica_waits_for_it_or_takes_over(postgres, monkeypatch, lapses):
    monkeypatch.setattr(leasing, "LAPSES_AFTER", 0.05 if lapses else 600)
    monkeypatch.setattr(leasing, "RENEW_EVERY", 600)
    url, small = postgres.new_database(), ItemsChange(items=[{"id": "i1", "attributes": {"price": 99}}])
    with Api(url) as first, Api(url, first.clock) as second:
        first.create(count=COUNT)
        sent = []

        async def change_on_the_other():
            sent.append(
                second.http.portal.start_task_soon(second.service.change_items, "s", small, None, None)
            )
            await asyncio.wait([asyncio.wrap_future(sent[0])], timeout=60 if lapses else 0.1)
            await asyncio.to_thread(second.select)

        after_staging(monkeypatch, change_on_the_other)
        ok(first.post("/sessions/s/items", items=feed(7)))
        sent[0].result()
        for api in (first, second):
            assert prices(api) == [7, 7 if lapses else 99] + [7] * (COUNT - 2)
        second.run(second.service.catalogue.finish)
        assert stored(first) == (PAGES, 2, 0)
