import asyncio
import threading
from contextlib import closing

import pytest

from combandit.service.store import memory
from combandit.service.store.interface import Rejected, replacing
from combandit.service.store.opening import open_store


def test_it_rolls_back_and_takes_snapshots_with_no_thread_or_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def add(*sessions):
        return lambda db: db.insert("definitions", ("session", "body"), [(each, "") for each in sessions])

    def stored(db):
        return db.query("SELECT session FROM definitions ORDER BY session")

    async def use():
        with closing(await open_store(None)) as store:
            await store.write(add("a"), brief=False)
            with pytest.raises(Rejected):
                await store.write(add("b", "a"))
            async with store.snapshot() as read:
                assert await read(stored) == [("a",)]
                await store.write(add("c"))
                assert await read(stored) == [("a",)]
            assert await store.read(stored, brief=False) == [("a",), ("c",)]
            return set(threading.enumerate())

    before = set(threading.enumerate())
    assert asyncio.run(use()) <= before
    assert not list(tmp_path.iterdir())


def test_deferred_inserts_are_seen_in_order_and_outlast_a_later_rollback(monkeypatch):
    monkeypatch.setattr(memory, "MOST_DEFERRED", 3)

    def put(body, then=lambda db: None):
        def work(db):
            db.defer_inserts()
            db.insert("definitions", ("session", "body"), [("a", body)], replacing("session", ["body"]))
            return then(db)

        return work

    def stored(db):
        return db.query("SELECT body FROM definitions")

    async def use():
        with closing(await open_store(None)) as store:
            for count in range(1, 9):
                for number in range(count):
                    await store.write(put(f"{number} of {count}"))
                for failure in (lambda db: 1 / 0, lambda db: stored(db) and 1 / 0):
                    with pytest.raises(ZeroDivisionError):
                        await store.write(put("rolled back", failure))
                assert await store.read(stored) == [(f"{count - 1} of {count}",)]
            assert await store.write(put("its own", stored)) == [("its own",)]
            await store.write(put("last"))
            async with store.snapshot() as read:
                assert await read(stored) == [("last",)]

    asyncio.run(use())
