"""Loads a study file and every file that it names."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import yaml
from pydantic import ValidationError

from delphi_core.errors import BadInput, suggestion
from delphi_core.files.kept import KeptTexts
from delphi_core.files.tables import Row, Table
from delphi_core.files.yaml_file import read_yaml
from delphi_core.formatting import panel_title
from delphi_core.grouping import grouped
from delphi_core.providers.local.weights import is_hub_name
from delphi_core.providers.model import LOCAL, Model
from delphi_core.providers.registry import check_effort
from delphi_core.study.evidence import EvidenceReader
from delphi_core.study.faults import Faults, ManyFaults
from delphi_core.study.folder import NamedFile, StudyFolder, allowed_paths
from delphi_core.study.links import check_links
from delphi_core.study.panel_entries import (
    WrittenPanel,
    panel_called,
    sharing_humans,
    written_panels,
)
from delphi_core.study.people import read_judgements, read_overrides
from delphi_core.study.quantities import (
    Draft,
    build_quantity,
    family_drafts,
    placeholders,
    table_drafts,
)
from delphi_core.study.relations import RelationReader
from delphi_core.study.returns import read_returns, tables_among
from delphi_core.study.risk_section import RiskSection
from delphi_core.study.scenarios import ScenarioReader
from delphi_core.study.schema import (
    MAX_QUANTITIES,
    CookeEntry,
    FileEntry,
    ModelChoice,
    faults_in,
    parse_study,
)
from delphi_core.study.seating import DEFAULT_MODEL, persona_sets, seat_panel
from delphi_core.study.shelf import Shelf
from delphi_core.study.values import (
    Evidence,
    Panel,
    Persona,
    PersonJudgement,
    Quantity,
    Relation,
    Scenario,
    Study,
)

Steps = Sequence[str | int]
Panels = dict[str | None, Panel]


def load_study(
    path: str | Path,
    *,
    model: str | None = None,
    allow_path: Iterable[str | Path] = (),
    encoding: str = "utf-8",
    kept: KeptTexts | None = None,
    reread: str | Path | Iterable[str | Path] = (),
) -> Study:
    """Read and check a study, and write nothing. Its faults are raised together.

    `model` replaces the models of every panel. A file whose text is `kept` is not
    extracted again, unless it lies under a path in `reread`.
    """
    with closing(kept or KeptTexts()) as kept:
        loader = _Loader(
            Path(path), allowed_paths(allow_path), encoding, kept, allowed_paths(reread)
        )
        return loader.study(chosen_model(model) if model else None)


def chosen_model(written: str) -> Model:
    """The model that `--model` names, as a study would. Local weights get their absolute path."""
    try:
        content = yaml.safe_load(written) if written.lstrip().startswith("{") else written
        model = ModelChoice.model_validate(content).model
    except yaml.YAMLError:
        raise BadInput(f"--model: {written!r} is not {{id: MODEL, effort: EFFORT}}.") from None
    except ValidationError as error:
        raise BadInput(f"--model: {faults_in(ModelChoice, error)[0][1]}") from None
    if model.is_local and (path := Path(model.id).expanduser()).exists():
        return Model(f"{LOCAL}:{path.absolute()}")
    if model.is_local and not is_hub_name(model.id):
        raise BadInput(f"--model: {model.id!r} is neither a file, a folder nor a hub's OWNER/NAME.")
    return model


def _require_odds(draft: Draft, quantity: Quantity) -> None:
    support = quantity.support
    is_fraction = (support.lower, support.upper) == (0, 1)
    if support.scale == "linear" and not (is_fraction or quantity.given):
        raise draft.blame("scale", "pool: logodds needs a probability, or scale: log")


class _Loader:
    def __init__(
        self, path: Path, allowed: list[Path], encoding: str, kept: KeptTexts, reread: list[Path]
    ) -> None:
        self.document = read_yaml(path, encoding)
        self.entry = parse_study(self.document)
        self.written_panels = written_panels(self.document, self.entry)
        self.folder = StudyFolder(path, allowed, encoding)
        self.faults = Faults()
        self.shelf = Shelf(self.folder, kept, reread, self.faults)
        self.evidence = EvidenceReader(self.shelf)
        self.warnings = self.shelf.warnings
        # Tables that hold known values or people's names, which no prompt may.
        self._withheld: list[NamedFile] = []
        self._tables: dict[tuple[object, ...], Table] = {}
        self._rows: dict[str, Row] = {}

    def study(self, model: Model | None) -> Study:
        entry, faults = self.entry, self.faults
        panels, risk = self._panels(model), None
        with faults.noted():
            risk = self._risk()
        shared = self.evidence.read(entry.evidence, partial(self.document.error, ["evidence"]))
        quantities, is_whole = self._quantities(panels, shared)
        # What refers to a quantity would only echo that quantity's own fault.
        if is_whole:
            quantities = self._with_people(quantities)
        scenarios = self._scenarios(quantities) if is_whole else ()
        relations = self._relations(quantities) if is_whole else ()
        for file in filter(self.shelf.has_shown, self._withheld):
            cause = "it holds known values or people's names, so it cannot also be evidence"
            faults.add(BadInput(f"{file.path}: {cause}."))
        faults.raise_any()
        self.shelf.finish()
        return Study(
            name=entry.name,
            panel=panels[None],
            panels={name: panel for name, panel in panels.items() if name},
            quantities=tuple(quantities.values()),
            context=entry.context,
            shared_evidence=frozenset(item.id for item in shared),
            path=self.document.path.resolve(),
            has_other_model=model is not None,
            file_ids=frozenset(quantities),
            max_age=entry.max_age,
            budget=entry.budget,
            alert_ratio=entry.alert_ratio,
            relations=relations,
            scenarios=scenarios,
            risk=risk,
            warnings=tuple(self.warnings),
            saved_at=self.folder.saved_at,
            new_texts=tuple(self.shelf.new_texts),
        )

    def _quantities(
        self, panels: Panels, shared: Sequence[Evidence]
    ) -> tuple[dict[str, Quantity], bool]:
        """The quantities that are sound, and whether those are all. Their files may not be."""
        own = Faults()
        drafts = list(islice(self._drafts(own), MAX_QUANTITIES + 1))
        if len(drafts) > MAX_QUANTITIES or not (drafts or own.found):
            raise self.document.error(["quantities"], "the limit is 1 to 100,000 quantities")
        drafts = list(self._with_panels(drafts, own))
        if panels and not own.found:
            with own.noted():
                check_links(drafts, panels)
        quantities = {}
        self._rows = {draft.entry.id: draft.row for draft in drafts if draft.row}
        common = self.evidence.library(
            self.entry.library, partial(self.document.error, ["library"])
        )
        for draft in drafts:
            given, blame = draft.entry.given, partial(draft.blame, "evidence")
            evidence = self.evidence.read(draft.entry.evidence, blame, () if given else shared)
            library = self.evidence.library(draft.entry.library, partial(draft.blame, "library"))
            with own.noted():
                quantity = build_quantity(draft, evidence, () if given else common + library)
                quantities[quantity.id] = quantity
                if panels and panels[draft.panel].pool == "logodds":
                    _require_odds(draft, quantity)
        if panels and not own.found:
            own.add(*self._lacking_seeds(quantities.values()))
        self.faults.add(*own.found.values())
        return quantities, not own.found

    def _with_panels(self, drafts: Iterable[Draft], faults: Faults) -> Iterator[Draft]:
        for draft in drafts:
            try:
                name = draft.entry.panel and panel_called(draft.entry.panel, self.written_panels)
            except ValueError as error:
                faults.add(draft.blame("panel", str(error)))
            else:
                yield replace(draft, panel=name) if name and not draft.entry.given else draft

    def _lacking_seeds(self, quantities: Iterable[Quantity]) -> Iterator[BadInput]:
        known = grouped((each.panel, each.known) for each in quantities if not each.given)
        for name, values in (known or {None: []}).items():
            written = self.written_panels[name]
            if written.entry.pool == "cooke" and all(value is None for value in values):
                own = " among this panel's own" if len(self.written_panels) > 1 else ""
                yield written.error("pool", f"cooke needs quantities with known values{own}")

    def _file(self, steps: Steps, written: str | Path) -> Path:
        try:
            return self.folder.find(str(written))
        except ValueError as error:
            raise self.document.error(steps, str(error)) from None

    def _named(self, steps: Steps, entry: FileEntry) -> NamedFile:
        try:
            return self.folder.named(entry)
        except ValueError as error:
            raise self.document.error(steps, str(error)) from None

    def _model(self, steps: Steps, model: Model) -> Model:
        is_on_hub = is_hub_name(model.id) and not (self.folder.root / model.id).exists()
        if not model.is_local or is_on_hub:
            return model
        return Model(f"{LOCAL}:{self._file(steps, model.id).absolute()}")

    def _with_settings(self, model: Model) -> Model:
        for name, settings in self.entry.models.items():
            if self._model(["models", name], Model(name)).name == model.name:
                stated = settings.model_dump()
                stated["effort"] = model.effort or settings.effort
                model = replace(model, **stated)
                try:
                    check_effort(model)
                except ValueError as error:
                    raise self.document.error(["models", name, "effort"], str(error)) from None
                break
        return model

    def _personas(self, panel: WrittenPanel) -> list[Persona]:
        written, sets = panel.entry.personas, persona_sets()
        if not written.listed and written.name not in sets:
            hint = suggestion(written.name, sets) or f" The sets: {', '.join(sets)}."
            raise self.document.error(panel.steps("personas"), f"no such set of personas.{hint}")
        personas = [Persona(**item.model_dump()) for item in written.listed] or sets[written.name]
        return list(islice(cycle(personas), panel.entry.size or len(personas)))

    def _panels(self, override: Model | None) -> Panels:
        """Empty unless all are sound."""
        panels = {}
        for name, written in self.written_panels.items():
            # The others would only echo a fault of the default panel.
            if name is None or None in panels:
                with self.faults.noted():
                    panels[name] = self._panel(written, override)
        return panels if len(panels) == len(self.written_panels) else {}

    def _panel(self, written: WrittenPanel, override: Model | None) -> Panel:
        entry, personas = written.entry, self._personas(written)
        size, weights = len(personas), entry.weights
        has_library = self.entry.library or any(q.library for q in self.entry.quantities.listed)
        faults = {
            "model": len(entry.model) > size and f"more models than the {size} experts",
            "quorum": (entry.quorum or 0) > size and f"more than the {size} model experts",
            "weights": weights is not None
            and (len(weights) != size or not any(weights) or entry.pool == "cooke")
            and f"give one weight for each of the {size} experts, not all 0, and not with cooke",
            "reader": entry.reader and not has_library and "this needs a library",
            "cooke": entry.cooke and entry.pool != "cooke" and "this needs pool: cooke",
            "wait_for_humans": entry.wait_for_humans and not entry.humans and "this needs humans",
            "human_share": entry.human_share is not None
            and (not entry.humans or entry.pool == "cooke")
            and "this needs humans, and a pool other than cooke",
            "adaptive": entry.adaptive
            and (entry.pool == "cooke" or weights is not None or entry.memory == "sequential")
            and "this cannot go with pool: cooke, weights or memory: sequential, which need every "
            "expert's answer to every question",
        }
        if found := [written.error(k, fault) for k, fault in faults.items() if fault]:
            raise ManyFaults(found)
        if override:
            models, mediator = [override], override
        else:
            models = [self._model(written.steps("model"), choice.model) for choice in entry.model]
            models = models or [DEFAULT_MODEL]
            mediator = (
                self._model(written.steps("mediator"), entry.mediator.model)
                if entry.mediator
                else models[0]
            )
        models = list(map(self._with_settings, models))
        reader = mediator
        if entry.reader and not override:
            reader = self._model(written.steps("reader"), entry.reader.model)
        panel, cooke = seat_panel(personas, models, weights), entry.cooke or CookeEntry()
        return replace(
            panel,
            mediator=self._with_settings(mediator),
            reader=self._with_settings(reader) if has_library else None,
            quorum=entry.quorum or panel.quorum,
            rounds=entry.rounds,
            memory=entry.memory,
            max_tokens=entry.max_tokens,
            pool=entry.pool,
            cooke_weights=cooke.weights,
            cooke_optimise=cooke.optimise,
            wait_for_humans=entry.wait_for_humans,
            human_share=entry.human_share,
            adaptive=entry.adaptive,
        )

    def _blame(self, steps: Steps, key: str, cause: str) -> BadInput:
        return self.document.error([*steps, key], cause)

    def _table(self, file: NamedFile, required: Sequence[str]) -> Table:
        if (file, *required) not in self._tables:
            self._tables[file, *required] = file.table(required)
        table = self._tables[file, *required]
        if len(table.rows) > MAX_QUANTITIES:
            raise BadInput(f"{file.path}: its rows are over the limit of 100,000 quantities.")
        return table

    def _drafts(self, faults: Faults) -> Iterator[Draft]:
        written = self.entry.quantities
        if written.table:
            with faults.noted():
                file = self._named(["quantities"], written.table)
                table = self._table(file, ["id", "question"])
                if "known" in table.columns:
                    self._withheld.append(file)
                has_panels = len(self.written_panels) > 1
                yield from table_drafts(table, self.warnings, faults, has_panels=has_panels)
        for index, entry in enumerate(written.listed):
            blame = partial(self._blame, ["quantities", index])
            if entry.for_each is None:
                yield Draft(entry, blame)
                continue
            with faults.noted():
                file = self._named(["quantities", index, "for_each"], entry.for_each)
                table = self._table(file, sorted(placeholders(entry)))
                if entry.known is not None:
                    self._withheld.append(file)
                yield from family_drafts(entry, table, blame, self.shelf.wording(file), faults)

    def _returns(
        self, steps: Steps, written: FileEntry, quantities: dict[str, Quantity]
    ) -> list[PersonJudgement]:
        try:
            files = self.folder.files(written)
            if self.folder.find(written.file).is_dir():
                files = tables_among(files, self.warnings)
        except ValueError as error:
            raise self.document.error(steps, str(error)) from None
        self._withheld += files
        return read_returns(files, quantities, self.warnings)

    def _prior(
        self, steps: Steps, written: FileEntry, quantities: dict[str, Quantity]
    ) -> list[PersonJudgement]:
        self._withheld.append(file := self._named(steps, written))
        return read_judgements(file, quantities)

    def _judgements(
        self,
        read: Callable[[Steps, FileEntry, dict[str, Quantity]], list[PersonJudgement]],
        steps: Steps,
        written: FileEntry | None,
        quantities: dict[str, Quantity],
    ) -> dict[str, list[PersonJudgement]]:
        rows: dict[str, list[PersonJudgement]] = defaultdict(list)
        if not written:
            return rows
        with self.faults.noted():
            for row in read(steps, written, quantities):
                if quantities[row.quantity].given:
                    cause = f"{row.quantity!r} is given, so it is not asked"
                    self.faults.add(self.document.error(steps, cause))
                rows[row.quantity].append(row)
        return rows

    def _people(self, quantities: dict[str, Quantity]) -> dict[str, list[PersonJudgement]]:
        """Panels may share a table. A row counts on the panel of its quantity."""
        people: dict[str, list[PersonJudgement]] = {}
        for table, names in sharing_humans(self.written_panels).items():
            steps = self.written_panels[names[0]].steps("humans")
            for name, rows in self._judgements(self._returns, steps, table, quantities).items():
                panel = quantities[name].panel
                if panel in names:
                    people[name] = rows
                elif not quantities[name].given:
                    whose = panel_title(panel)
                    cause = f"it has rows for {name!r}, but is not the humans table of {whose}"
                    self.faults.add(self.document.error(steps, cause))
                rounds = self.written_panels[panel].entry.rounds
                for row in (row for row in rows if row.values and row.round > rounds):
                    cause = f"{row.expert} answers round {row.round} of only {rounds}"
                    self.faults.add(self.document.error(steps, cause))
        return people

    def _with_people(self, quantities: dict[str, Quantity]) -> dict[str, Quantity]:
        entry, people = self.entry, self._people(quantities)
        prior = self._judgements(self._prior, ["prior"], entry.prior, quantities)
        overrides = {}
        if entry.overrides:
            with self.faults.noted():
                overrides = read_overrides(self._named(["overrides"], entry.overrides), quantities)
        return quantities | {
            name: replace(
                quantities[name],
                people=tuple(people.get(name, ())),
                prior=tuple(row for row in prior.get(name, ()) if row.values),
                override=overrides.get(name),
            )
            for name in {*people, *prior, *overrides}
        }

    def _relations(self, quantities: dict[str, Quantity]) -> tuple[Relation, ...]:
        reader, relations = RelationReader(quantities), []
        for index, text in enumerate(self.entry.relations):
            with self.faults.noted():
                relations += reader.read(text, self.document.place(["relations", index]))
        return tuple(relations)

    def _scenarios(self, quantities: dict[str, Quantity]) -> tuple[Scenario, ...]:
        reader = ScenarioReader(quantities, self._rows, self.evidence, self.faults)
        scenarios: dict[str, Scenario] = {}
        for index, entry in enumerate(self.entry.scenarios):
            steps: Steps = ["scenarios", index]
            with self.faults.noted():
                if entry.name in scenarios:
                    raise self.document.error(steps, f"duplicate name {entry.name!r}")
                if not (entry.assume or entry.remove or entry.add):
                    raise self.document.error(steps, "a scenario needs assume, remove or add")
                scenarios[entry.name] = reader.read(entry, partial(self._blame, steps))
        return tuple(scenarios.values())

    def _risk(self) -> RiskSection | None:
        section = self.entry.risk
        if section is None:
            return None
        trees = tuple(self._file(["risk", "fault_tree"], path) for path in section.fault_tree)
        network = section.network and self._file(["risk", "network"], section.network)
        return section.model_copy(update={"fault_tree": trees, "network": network})
