"""All that a warehouse holds of one study, now or at an earlier time."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from delphi_core.errors import BadInput, DelphiError, suggestion
from delphi_core.estimates.approval import ApprovalRecord
from delphi_core.estimates.moves import MoveRecord
from delphi_core.estimates.result import ResultRecord
from delphi_core.files.text import key_name, tidy
from delphi_core.files.yaml_file import read_yaml
from delphi_core.grouping import grouped
from delphi_core.hashing import text_hash
from delphi_core.library.readings import ReadingRecord
from delphi_core.library.selections import ChosenPassage, SelectionRecord
from delphi_core.protocol.transcript import (
    ClosingRecord,
    ElicitationRecord,
    FailureRecord,
    LostCallRecord,
    ReplyRecord,
    Transcript,
)
from delphi_core.store.catalogue import AnalysisRecord, RunRecord
from delphi_core.store.codec import R, column_list, from_row, now, to_cell
from delphi_core.store.warehouse import Connection

_OF_STUDY = "study = $study"
_OF_ELICITATIONS = f"elicitation_id IN (SELECT elicitation_id FROM elicitations WHERE {_OF_STUDY})"
_OF_READINGS = f"elicitation_id IN (SELECT reading_id FROM readings WHERE {_OF_STUDY})"


def study_name(db: Connection, study: str | Path, encoding: str = "utf-8") -> str:
    """The name of a stored study, given as such or by its file. Only the file's name is read."""
    path, name = Path(study), str(study)
    stored = "SELECT study FROM bindings UNION SELECT study FROM elicitations UNION "
    stored += "SELECT study FROM readings UNION "
    stored += "SELECT study FROM results UNION SELECT study FROM analyses WHERE study IS NOT NULL"
    names = [found for (found,) in db.execute(stored).fetchall()]
    if path.is_file():
        content = read_yaml(path, encoding).content
        keys = content.items() if isinstance(content, dict) else ()
        name = next((tidy(str(value)) for key, value in keys if key_name(key) == "name"), "")
        if not name:
            raise BadInput(f"{path}: this is not a study file, as it has no name.")
        if name not in names:
            raise BadInput(
                f"{path}: this warehouse holds nothing of {name!r}. Run the study first."
            )
    elif name not in names:
        hint = suggestion(name, names)
        raise BadInput(f"{name}: neither a file nor a study in this warehouse.{hint}")
    return name


def study_file(db: Connection, study: str | Path, name: str) -> Path | None:
    """The file that was given or, for a name, the one that it is bound to."""
    if Path(study).is_file():
        return Path(study)
    query = "SELECT path FROM bindings WHERE study = ? ORDER BY seq DESC LIMIT 1"
    return next((Path(path) for (path,) in db.execute(query, [name]).fetchall()), None)


@dataclass(frozen=True)
class StudyArchive:
    """Reads each table when it is first needed, so `db` must stay open. Rows come oldest first."""

    db: Connection
    name: str
    as_of: datetime | None = None

    @cached_property
    def time(self) -> datetime:
        return min(self.as_of, now()) if self.as_of else now()

    def select(self, kind: type[R], where: str, **values: str) -> list[R]:
        if self.as_of:
            where = f"({where}) AND recorded_at <= $as_of::TIMESTAMPTZ"
            values["as_of"] = to_cell(self.as_of)
        query = f"SELECT {column_list(kind)} FROM {kind.TABLE} WHERE {where} ORDER BY seq"
        return [from_row(kind, row) for row in self.db.execute(query, values).fetchall()]

    def texts(self, hashes: Iterable[str]) -> dict[str, str]:
        query = """SELECT sha256, text FROM texts
            WHERE sha256 IN (SELECT unnest(from_json($hashes, '["VARCHAR"]')))"""
        return dict(self.db.execute(query, {"hashes": json.dumps([*{*hashes}])}).fetchall())

    def intact_texts(self, hashes: Iterable[str]) -> dict[str, str]:
        """For showing: a text must never appear under a hash that is not its own."""
        wanted = set(hashes)
        texts = self.texts(wanted)
        if any(sha256 not in texts or text_hash(texts[sha256]) != sha256 for sha256 in wanted):
            raise DelphiError(f"a text of {self.name} is damaged; `delphi verify` names it.")
        return texts

    @cached_property
    def results(self) -> list[ResultRecord]:
        """Experiments' too."""
        return self.select(ResultRecord, _OF_STUDY, study=self.name)

    @cached_property
    def moves(self) -> dict[str, MoveRecord]:
        """By the id of the later result."""
        own = f"result_id IN (SELECT result_id FROM results WHERE {_OF_STUDY})"
        return {move.result_id: move for move in self.select(MoveRecord, own, study=self.name)}

    @cached_property
    def elicitations(self) -> dict[str, ElicitationRecord]:
        found = self.select(ElicitationRecord, _OF_STUDY, study=self.name)
        return {elicitation.elicitation_id: elicitation for elicitation in found}

    @cached_property
    def transcripts(self) -> dict[str, Transcript]:
        def by_elicitation(kind: Any) -> dict[str, list[Any]]:
            rows = self.select(kind, _OF_ELICITATIONS, study=self.name)
            return grouped((row.elicitation_id, row) for row in rows)

        parts = [by_elicitation(kind) for kind in (ReplyRecord, ClosingRecord, FailureRecord)]
        return {
            name: Transcript(*(tuple(part.get(name, ())) for part in parts))
            for name in self.elicitations
        }

    @cached_property
    def readings(self) -> dict[str, ReadingRecord]:
        found = self.select(ReadingRecord, _OF_STUDY, study=self.name)
        return {reading.reading_id: reading for reading in found}

    @cached_property
    def reader_replies(self) -> list[ReplyRecord]:
        return self.select(ReplyRecord, _OF_READINGS, study=self.name)

    @cached_property
    def selections(self) -> list[SelectionRecord]:
        return self.select(SelectionRecord, _OF_STUDY, study=self.name)

    @cached_property
    def selections_of(self) -> dict[str, list[SelectionRecord]]:
        return grouped((selection.quantity, selection) for selection in self.selections)

    @cached_property
    def latest_passages(self) -> dict[str, ChosenPassage]:
        """By id, where each passage was when it was last chosen for any quantity."""
        return {one.id: one for selection in self.selections for one in selection.chosen}

    def passage(self, quantity: str, sha256: str, until: datetime) -> ChosenPassage | None:
        """Where a passage was when it was last chosen for a quantity, up to a time."""
        for selection in reversed(self.selections_of.get(quantity, [])):
            for passage in selection.chosen if selection.recorded_at <= until else ():
                if passage.sha256 == sha256:
                    return passage
        return None

    @cached_property
    def lost_calls(self) -> list[LostCallRecord]:
        return self.select(LostCallRecord, f"{_OF_ELICITATIONS} OR {_OF_READINGS}", study=self.name)

    @cached_property
    def runs(self) -> list[RunRecord]:
        own = f"run_id IN (SELECT run_id FROM results WHERE {_OF_STUDY})"
        return self.select(RunRecord, f"{_OF_STUDY} OR {own}", study=self.name)

    @cached_property
    def approvals(self) -> list[ApprovalRecord]:
        return self.select(ApprovalRecord, _OF_STUDY, study=self.name)

    @cached_property
    def analyses(self) -> list[AnalysisRecord]:
        return self.select(AnalysisRecord, _OF_STUDY, study=self.name)
