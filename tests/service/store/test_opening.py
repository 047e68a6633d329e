import asyncio
from contextlib import closing

import pytest

from combandit.service.store import opening
from combandit.service.store.interface import StoreError
from tests.support.store import query

SCRIPTS = opening.migrations()


def with_scripts(monkeypatch, *more):
    monkeypatch.setattr(opening, "migrations", lambda: [*SCRIPTS, *more])


def test_a_later_release_runs_only_its_new_scripts_and_an_earlier_one_stands_back(database, monkeypatch):
    assert query(database, "SELECT MAX(version) FROM migrations") == [(len(SCRIPTS),)]
    with_scripts(monkeypatch, "CREATE TABLE extra (n INTEGER);\nINSERT INTO extra VALUES (1);\n")
    for _ in range(2):
        assert query(database, "SELECT n FROM extra") == [(1,)]
    with_scripts(monkeypatch)
    with pytest.raises(StoreError, match="upgrade"):
        query(database, "SELECT 1")


def test_a_failed_migration_leaves_no_trace(database, monkeypatch):
    with_scripts(monkeypatch, "CREATE TABLE extra (n INTEGER);\nNONSENSE;\n")
    with pytest.raises(StoreError):
        query(database, "SELECT 1")
    with_scripts(monkeypatch, "CREATE TABLE extra (m INTEGER);\n")
    assert query(database, "SELECT m FROM extra") == []


def test_commits_wait_for_the_disk(database):
    async def setting():
        with closing(await opening.open_store(database)) as store:
            names = (
                ["SHOW synchronous_commit"] if store.shared else ["PRAGMA journal_mode", "PRAGMA synchronous"]
            )
            return await store.write(lambda db: [db.query(name)[0][0] for name in names])

    assert asyncio.run(setting()) in (["on"], ["wal", 2])
