import asyncio
import sqlite3
from contextlib import closing

import pytest

from combandit.service.store.write_back import WriteBack


@pytest.fixture
def path(tmp_path):
    return tmp_path / "combandit.db"


@pytest.fixture
def writer(path):
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("CREATE TABLE notes (body TEXT)")
        yield connection


def copy_log(path, as_checkpoint_begins=lambda: None):
    with closing(WriteBack(path)) as write_back:
        write_back._copier.set_trace_callback(lambda _: as_checkpoint_begins())
        assert write_back.start(0)
        asyncio.run(write_back.wait())


def restarts_of_log(path):
    """The checkpoint sequence number in the log's header."""
    return int.from_bytes(path.with_name(f"{path.name}-wal").read_bytes()[12:16])


def notes_without_log(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
        return [body for (body,) in connection.execute("SELECT body FROM notes")]


def test_the_log_is_copied_to_the_file_and_can_then_start_again(path, writer):
    writer.execute("INSERT INTO notes VALUES ('first')")
    copy_log(path)
    assert notes_without_log(path) == ["first"]
    writer.execute("INSERT INTO notes VALUES ('second')")
    assert restarts_of_log(path) == 1


def test_a_checkpoint_copies_nothing_if_the_log_starts_again_as_it_begins(path, writer):
    writer.execute("PRAGMA wal_checkpoint").fetchall()
    copy_log(path, lambda: writer.execute("INSERT INTO notes VALUES ('racing')"))
    assert restarts_of_log(path) == 1
    assert notes_without_log(path) == []
    copy_log(path)
    assert notes_without_log(path) == ["racing"]


def test_a_log_that_is_being_copied_does_not_start_again(path, writer):
    def finish_log_and_commit():
        writer.execute("PRAGMA wal_checkpoint").fetchall()
        writer.execute("INSERT INTO notes VALUES ('racing')")

    copy_log(path, finish_log_and_commit)
    assert writer.execute("SELECT body FROM notes").fetchall() == [("racing",)]
    assert restarts_of_log(path) == 0


def test_the_writer_ends_a_long_log_that_commits_keep_overtaking(path, writer, monkeypatch):
    monkeypatch.setattr("combandit.service.store.write_back.LONG_LOG", 20)
    with closing(WriteBack(path)) as write_back:
        write_back._copier.set_trace_callback(lambda _: writer.execute("INSERT INTO notes VALUES ('racing')"))
        for _ in range(20):
            assert write_back.start(0)
            asyncio.run(write_back.wait())
        assert (write_back.awaits_end, restarts_of_log(path)) == (True, 0)
        write_back.copy_end(writer)
    writer.execute("INSERT INTO notes VALUES ('next')")
    assert (write_back.awaits_end, restarts_of_log(path)) == (False, 1)
