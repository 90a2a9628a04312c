import asyncio
import sqlite3
from contextlib import closing

import pytest

from delphi_core.store.catalogue import BindingRecord
from delphi_core.store.group_commit import GroupCommit
from delphi_core.store.journal import Journal


class Writers:
    def __init__(self, journal):
        self.journal, self.commits = journal, GroupCommit(journal)
        # What another connection could read at the moment that each text was reported stored.
        self.seen = {}

    def on_disk(self):
        with closing(sqlite3.connect(self.journal.path)) as db:
            rows = db.execute(f"SELECT study FROM {BindingRecord.TABLE} ORDER BY study")
            return "".join(text for (text,) in rows)

    async def store(self, text, fault=None):
        def write():
            # No key guards these rows, so one that was committed twice would show.
            self.journal.append(BindingRecord(study=text, path=""))
            if fault:
                raise fault

        await self.commits.store(write, lambda: self.seen.update({text: self.on_disk()}))


@pytest.fixture
def writers(tmp_path):
    with Journal(tmp_path / "journal.sqlite") as journal:
        yield Writers(journal)


def test_writes_that_fall_due_together_are_committed_together(writers):
    async def three_then_one():
        await asyncio.gather(*map(writers.store, "abc"))
        await writers.store("d")

    asyncio.run(three_then_one())

    assert writers.seen == {"a": "abc", "b": "abc", "c": "abc", "d": "abcd"}


@pytest.mark.parametrize("faulty", "abc")
def test_a_write_that_fails_loses_no_other(writers, faulty):
    fault = ValueError("cannot be stored")

    async def all_three():
        writes = (writers.store(text, fault if text == faulty else None) for text in "abc")
        return await asyncio.gather(*writes, return_exceptions=True)

    assert asyncio.run(all_three()) == [fault if text == faulty else None for text in "abc"]
    assert writers.on_disk() == "".join(writers.seen) == "abc".replace(faulty, "")


def test_a_cancelled_write_is_stored_and_reported(writers):
    async def cancel_it():
        task = asyncio.create_task(writers.store("a"))
        await asyncio.sleep(0)
        assert writers.on_disk() == ""
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_it())

    assert writers.seen == {"a": "a"}


def test_a_report_that_fails_repeats_no_write(writers):
    async def both():
        failing = writers.commits.store(lambda: None, lambda: 1 / 0)
        return await asyncio.gather(failing, writers.store("a"), return_exceptions=True)

    failure, stored = asyncio.run(both())

    assert isinstance(failure, ZeroDivisionError)
    assert (stored, writers.seen) == (None, {"a": "a"})
