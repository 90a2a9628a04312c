"""Checks a study's stored relations against its stored estimates."""

from delphi_core.audit.archive import StudyArchive
from delphi_core.store.codec import to_cell
from delphi_core.study.relations import RelationCheck, RelationsRecord, check_relation

_CURRENT = "SELECT quantity, estimate FROM latest_estimates WHERE study = ? AND status = 'current'"


def relation_checks(record: StudyArchive) -> list[RelationCheck]:
    """The relations that the last run found, on the estimates in force at the record's time."""
    stored = record.select(RelationsRecord, "study = $study", study=record.name)
    if not stored:
        return []
    with record.db.cursor() as db:
        db.execute("SET VARIABLE delphi_as_of = ?", [record.as_of and to_cell(record.as_of)])
        estimates = dict(db.execute(_CURRENT, [record.name]).fetchall())
    return [check_relation(relation, estimates) for relation in stored[-1].relations]
