"""Loads a study file and every file that it names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import yaml
from pydantic import ValidationError

from delphi_core.errors import BadInput, suggestion
from delphi_core.files.kept import KeptTexts
from delphi_core.files.tables import Table
from delphi_core.files.yaml_file import read_yaml
from delphi_core.providers.local.weights import is_hub_name
from delphi_core.providers.model import LOCAL, Model
from delphi_core.providers.registry import check_effort
from delphi_core.study.evidence import EvidenceReader
from delphi_core.study.faults import Faults, ManyFaults
from delphi_core.study.folder import NamedFile, StudyFolder, allowed_paths
from delphi_core.study.links import check_links
from delphi_core.study.people import read_judgements, read_overrides
from delphi_core.study.quantities import (
    Draft,
    build_quantity,
    family_drafts,
    placeholders,
    table_drafts,
)
from delphi_core.study.risk_section import RiskSection
from delphi_core.study.schema import (
    MAX_QUANTITIES,
    CookeEntry,
    FileEntry,
    ModelChoice,
    ScenarioEntry,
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
    Scenario,
    Study,
)

Steps = Sequence[str | int]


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

    `model` replaces the file's experts' and mediator's models. A file whose text is `kept` is not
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
        self.folder = StudyFolder(path, allowed, encoding)
        self.faults = Faults()
        self.shelf = Shelf(self.folder, kept, reread, self.faults)
        self.reader = EvidenceReader(self.shelf)
        self.warnings = self.shelf.warnings
        # Tables that hold known values or people's names, which no prompt may.
        self._withheld: list[NamedFile] = []
        self._tables: dict[tuple[object, ...], Table] = {}

    def study(self, model: Model | None) -> Study:
        entry, faults = self.entry, self.faults
        panel, risk = None, None
        with faults.noted():
            panel = self._panel(model)
        with faults.noted():
            risk = self._risk()
        shared = self.reader.read(entry.evidence, partial(self.document.error, ["evidence"]))
        quantities, is_whole = self._quantities(panel, shared)
        # What refers to a quantity would only echo that quantity's own fault.
        if is_whole:
            quantities = self._with_people(quantities)
        scenarios = self._scenarios(quantities) if is_whole else ()
        for file in filter(self.shelf.has_shown, self._withheld):
            cause = "it holds known values or people's names, so it cannot also be evidence"
            faults.add(BadInput(f"{file.path}: {cause}."))
        faults.raise_any()
        assert panel
        self.shelf.finish()
        return Study(
            name=entry.name,
            panel=panel,
            quantities=tuple(quantities.values()),
            context=entry.context,
            shared_evidence=frozenset(item.id for item in shared),
            path=self.document.path.resolve(),
            file_ids=frozenset(quantities),
            max_age=entry.max_age,
            budget=entry.budget,
            alert_ratio=entry.alert_ratio,
            scenarios=scenarios,
            risk=risk,
            warnings=tuple(self.warnings),
            saved_at=self.folder.saved_at,
            new_texts=tuple(self.shelf.new_texts),
        )

    def _quantities(
        self, panel: Panel | None, shared: Sequence[Evidence]
    ) -> tuple[dict[str, Quantity], bool]:
        """The quantities that are sound, and whether those are all. Their files may not be."""
        own = Faults()
        drafts = list(islice(self._drafts(own), MAX_QUANTITIES + 1))
        if len(drafts) > MAX_QUANTITIES or not (drafts or own.found):
            raise self.document.error(["quantities"], "the limit is 1 to 100,000 quantities")
        if panel and not own.found:
            with own.noted():
                check_links(drafts, panel)
        quantities = {}
        common = self.reader.library(self.entry.library, partial(self.document.error, ["library"]))
        for draft in drafts:
            given, blame = draft.entry.given, partial(draft.blame, "evidence")
            evidence = self.reader.read(draft.entry.evidence, blame, () if given else shared)
            library = self.reader.library(draft.entry.library, partial(draft.blame, "library"))
            with own.noted():
                quantity = build_quantity(draft, evidence, () if given else common + library)
                quantities[quantity.id] = quantity
                if panel and panel.pool == "logodds":
                    _require_odds(draft, quantity)
        has_seeds = any(quantity.known is not None for quantity in quantities.values())
        if panel and panel.pool == "cooke" and not (has_seeds or own.found):
            own.add(
                self.document.error(["panel", "pool"], "cooke needs quantities with known values")
            )
        self.faults.add(*own.found.values())
        return quantities, not own.found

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

    def _personas(self) -> list[Persona]:
        written, sets = self.entry.panel.personas, persona_sets()
        if not written.listed and written.name not in sets:
            hint = suggestion(written.name, sets) or f" The sets: {', '.join(sets)}."
            raise self.document.error(["panel", "personas"], f"no such set of personas.{hint}")
        personas = [Persona(**item.model_dump()) for item in written.listed] or sets[written.name]
        return list(islice(cycle(personas), self.entry.panel.size or len(personas)))

    def _panel(self, override: Model | None) -> Panel:
        entry, personas = self.entry.panel, self._personas()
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
        if found := [
            self.document.error(["panel", k], fault) for k, fault in faults.items() if fault
        ]:
            raise ManyFaults(found)
        if override:
            models, mediator = [override], override
        else:
            models = [self._model(["panel", "model"], choice.model) for choice in entry.model]
            models = models or [DEFAULT_MODEL]
            mediator = (
                self._model(["panel", "mediator"], entry.mediator.model)
                if entry.mediator
                else models[0]
            )
        models = list(map(self._with_settings, models))
        reader = mediator
        if entry.reader and not override:
            reader = self._model(["panel", "reader"], entry.reader.model)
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

    def _blame(self, index: int, key: str, cause: str) -> BadInput:
        return self.document.error(["quantities", index, key], cause)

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
                yield from table_drafts(table, self.warnings, faults)
        for index, entry in enumerate(written.listed):
            blame = partial(self._blame, index)
            if entry.for_each is None:
                yield Draft(entry, blame)
                continue
            with faults.noted():
                file = self._named(["quantities", index, "for_each"], entry.for_each)
                table = self._table(file, sorted(placeholders(entry)))
                if entry.known is not None:
                    self._withheld.append(file)
                yield from family_drafts(entry, table, blame, self.shelf.wording(file), faults)

    def _judgements(
        self, steps: Steps, written: FileEntry | None, quantities: dict[str, Quantity]
    ) -> dict[str, list[PersonJudgement]]:
        rows: dict[str, list[PersonJudgement]] = defaultdict(list)
        if not written:
            return rows
        with self.faults.noted():
            self._withheld.append(file := self._named(steps, written))
            for row in read_judgements(file, quantities):
                if quantities[row.quantity].given:
                    cause = f"{row.quantity!r} is given, so it is not asked"
                    self.faults.add(self.document.error(steps, cause))
                rows[row.quantity].append(row)
        return rows

    def _with_people(self, quantities: dict[str, Quantity]) -> dict[str, Quantity]:
        entry = self.entry
        people = self._judgements(["panel", "humans"], entry.panel.humans, quantities)
        prior = self._judgements(["prior"], entry.prior, quantities)
        for row in (row for rows in people.values() for row in rows):
            if row.values and row.round > entry.panel.rounds:
                cause = f"{row.expert} answers round {row.round} of only {entry.panel.rounds}"
                self.faults.add(self.document.error(["panel", "humans"], cause))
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

    def _scenarios(self, quantities: dict[str, Quantity]) -> tuple[Scenario, ...]:
        scenarios: dict[str, Scenario] = {}
        for index, entry in enumerate(self.entry.scenarios):
            with self.faults.noted():
                if entry.name in scenarios:
                    raise self.document.error(
                        ["scenarios", index], f"duplicate name {entry.name!r}"
                    )
                scenarios[entry.name] = self._scenario(["scenarios", index], entry, quantities)
        return tuple(scenarios.values())

    def _scenario(
        self, steps: Steps, entry: ScenarioEntry, quantities: dict[str, Quantity]
    ) -> Scenario:
        asked = {name: quantity for name, quantity in quantities.items() if not quantity.given}
        names = entry.quantities or list(asked)
        for name in names:
            if name not in asked:
                cause = f"the panel is asked no quantity {name!r}.{suggestion(name, asked)}"
                raise self.document.error([*steps, "quantities"], cause)
        used = {item.id for name in names for item in asked[name].evidence}
        holdings = {each.key: each for name in names for each in asked[name].library}
        used |= {file for each in holdings.values() for file in each.files}
        for name in entry.remove:
            # Evidence that could not be read has a fault of its own.
            if name not in used and not self.faults.found:
                cause = f"its quantities use no evidence {name!r}.{suggestion(name, used)}"
                raise self.document.error([*steps, "remove"], cause)
        if not (entry.assume or entry.remove or entry.add):
            raise self.document.error(steps, "a scenario needs assume, remove or add")
        added = self.reader.read(entry.add, partial(self.document.error, [*steps, "add"]))
        return Scenario(
            entry.name, tuple(names), tuple(entry.assume), tuple(entry.remove), added, entry.expect
        )

    def _risk(self) -> RiskSection | None:
        section = self.entry.risk
        if section is None:
            return None
        written = {"fault_tree": section.fault_tree, "network": section.network}
        files = {key: self._file(["risk", key], path) for key, path in written.items() if path}
        return section.model_copy(update=files)
