"""Checks a study's whole record against itself."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from delphi_core.audit import elicitations
from delphi_core.audit.archive import StudyArchive
from delphi_core.audit.differences import Difference, Subject, mismatches
from delphi_core.audit.elicitations import place_of
from delphi_core.audit.quoting import QuotationCheck
from delphi_core.audit.recomputation import Recomputation
from delphi_core.audit.summaries import reworded_rounds
from delphi_core.formatting import count
from delphi_core.hashing import text_hash
from delphi_core.library.selections import is_passage
from delphi_core.protocol.replies import reader_status
from delphi_core.protocol.transcript import ElicitationRecord, ReplyRecord, Transcript


class Audit:
    def __init__(self, record: StudyArchive) -> None:
        self.differences: list[Difference] = []
        self.checked: Counter[str] = Counter()
        self._record = record
        self._transcripts: dict[str, Transcript] = {}
        self._open_fingerprints = 0
        self._has_people = any(c.people for t in record.transcripts.values() for c in t.closings)
        siblings = Counter(map(place_of, record.elicitations.values()))
        for elicitation in record.elicitations.values():
            self._check_elicitation(elicitation, siblings[place_of(elicitation)])
        texts = self._check_texts()
        self._check_quotations(texts)
        self._check_summaries(texts)
        self._check_library()
        recomputation = Recomputation(record, self._transcripts)
        for result in record.results:
            place = f"{place_of(result)} (result {result.result_id})"
            with self._noting("result", place) as problems:
                problems += recomputation.problems(result)
        self.checked["results"] = len(record.results)
        self._check_approvals()
        self._check_analyses()

    @contextmanager
    def _noting(self, subject: Subject, place: str) -> Iterator[list[str]]:
        problems: list[str] = []
        try:
            yield problems
        except Exception as error:
            # Damaged rows can break the code that reads them in any way, and each is a finding.
            problems.append(f"it cannot be recomputed ({type(error).__name__}: {error})")
        self.differences += [Difference(subject, place, problem) for problem in problems]

    def _check_elicitation(self, elicitation: ElicitationRecord, siblings: int) -> None:
        name = elicitation.elicitation_id
        place, stored = f"{place_of(elicitation)} (elicitation {name})", self._record.transcripts
        self.checked.update(elicitations=1, replies=len(stored[name].replies))
        with self._noting("round", place) as problems:
            self._transcripts[name], differences = elicitations.reread(elicitation, stored)
            self.differences += differences
            problems += elicitations.round_problems(elicitation, self._transcripts[name])
        with self._noting("fingerprint", place) as problems:
            problems += elicitations.fingerprint_problems(elicitation, siblings)
            if not elicitations.fingerprint_follows(elicitation, stored[name]):
                if self._has_people or not stored[name].closings:
                    self._open_fingerprints += 1
                else:
                    problems.append("its fingerprint does not follow from its inputs")

    def _named_texts(self) -> Iterator[tuple[str, str]]:
        for result in self._record.results:
            yield from _evidence(result.evidence)
        for name, elicitation in self._record.elicitations.items():
            yield from _evidence(elicitation.inputs["evidence"])
            yield elicitation.inputs["context"], "the context"
            for reply in self._record.transcripts[name].replies:
                yield from _prompt(reply, place_of(elicitation))
        for reply in self._record.reader_replies:
            yield from _prompt(reply, "the reader")
        for selection in self._record.selections:
            yield from ((one.sha256, f"a passage of {one.file}") for one in selection.chosen)
            yield from ((sha256, "a library's list of documents") for sha256 in selection.extents)

    def _check_texts(self) -> dict[str, str]:
        """Return those that are intact."""
        named: dict[str, str] = {}
        with self._noting("text", "the list of texts"):
            named.update(self._named_texts())
        texts = self._record.texts(named)
        self.checked["texts"] = len(named)
        for sha256, what in named.items():
            if sha256 not in texts or text_hash(texts[sha256]) != sha256:
                problem = "it does not have its hash" if sha256 in texts else "it is missing"
                self.differences.append(Difference("text", f"{what} ({sha256[:12]})", problem))
                texts.pop(sha256, None)
        return texts

    def _check_quotations(self, texts: Mapping[str, str]) -> None:
        check = QuotationCheck(self._record, texts)
        for name, elicitation in self._record.elicitations.items():
            for reply in self._record.transcripts[name].replies:
                turn = f"{place_of(elicitation)} · round {reply.round} · expert {reply.seat}"
                with self._noting("quotation", f"{turn} (elicitation {name})") as problems:
                    problems += check.problems(reply)
                if reply.quotations:
                    self.checked["quotations"] += len(reply.quotations)

    def _check_summaries(self, texts: Mapping[str, str]) -> None:
        for name, elicitation in self._record.elicitations.items():
            place = f"{place_of(elicitation)} · mediator (elicitation {name})"
            with self._noting("reply", place) as problems:
                problems += [
                    f"its summary of round {round} is not the one that the experts were sent"
                    for round in reworded_rounds(self._record.transcripts[name], texts)
                ]

    def _check_approvals(self) -> None:
        own = {(one.quantity, one.result_id) for one in self._record.results if not one.experiment}
        for approval in self._record.approvals:
            self.checked["approvals"] += 1
            if (approval.quantity, approval.result_id) not in own:
                problem = f"{approval.approved_by} approved a result that it never had"
                self.differences.append(Difference("approval", approval.quantity, problem))

    def _check_library(self) -> None:
        for reply in self._record.reader_replies:
            self.checked["replies"] += 1
            with self._noting("reply", f"reader (reading {reply.elicitation_id})") as problems:
                batch = self._record.readings[reply.elicitation_id]
                status = reader_status(reply, len(batch.questions), len(batch.passages))
                problems += mismatches("status", reply.status, status)
        for selection in self._record.selections:
            with self._noting("selection", selection.quantity) as problems:
                problems += [
                    f"the id of a passage of {one.file} does not follow from its hash"
                    for one in selection.chosen
                    if not is_passage(one.id, one.sha256)
                ]
        for result in (one for one in self._record.results if not one.experiment):
            place = f"{result.quantity} (result {result.result_id})"
            with self._noting("selection", place) as problems:
                problems += [
                    f"its panel saw passage {name}, which no selection chose"
                    for name, sha256 in result.evidence.items()
                    if is_passage(name, sha256)
                    and not self._record.passage(result.quantity, sha256, self._record.time)
                ]

    def _check_analyses(self) -> None:
        """Each must name results that exist. `RiskAudit` computes risk runs again."""
        fingerprints = {result.result_id: result.fingerprint for result in self._record.results}
        for analysis in self._record.analyses:
            with self._noting("analysis", f"{analysis.kind} {analysis.analysis_id}") as problems:
                for name, used in analysis.inputs.items():
                    if isinstance(used, dict) and used.get("result_id"):
                        stored = fingerprints.get(used["result_id"])
                        problems += mismatches(f"{name}'s fingerprint", used["fingerprint"], stored)

    @property
    def limits(self) -> list[str]:
        """What the record did not allow to be checked."""
        if not self._open_fingerprints:
            return []
        return [
            f"{count(self._open_fingerprints, 'fingerprint')} could be checked only in part, "
            "as people's answers were added or changed while a round was open."
        ]


def _prompt(reply: ReplyRecord, recipient: str) -> Iterator[tuple[str, str]]:
    parts = [reply.request["schema"], reply.request["system"], *reply.request["user"]]
    return ((part, f"a prompt for {recipient}") for part in parts)


def _evidence(hashes: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    return ((sha256, f"evidence {name}") for name, sha256 in hashes.items())
