"""Lets writes that fall due together share one wait for the disk."""

import asyncio
from collections.abc import Callable

from delphi_core.store.journal import Journal

Write = Callable[[], None]


class GroupCommit:
    """Lives within one event loop."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._due: list[Write] = []

    async def store(self, write: Write, on_stored: Callable[[], None]) -> None:
        """Store and report the write, even if cancelled, or raise its fault.

        After a fault in its group it runs again, so its rows should have a unique key.
        """
        self._due.append(write)
        try:
            await asyncio.sleep(0)
        finally:
            if write in self._due:
                self._commit_with_others(write)
            on_stored()

    def _commit_with_others(self, write: Write) -> None:
        try:
            self._commit(list(self._due))
            self._due.clear()
        except Exception:
            # The fault may be another's, who will meet it in turn.
            self._due.remove(write)
            self._commit([write])

    def _commit(self, writes: list[Write]) -> None:
        with self._journal.transaction():
            for write in writes:
                write()
