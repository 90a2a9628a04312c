"""Loads a study file and every file that it names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from delphi_core.errors import BadInput, suggestion
from delphi_core.files.tables import Table, read_table
from delphi_core.files.yaml_file import read_yaml
from delphi_core.providers.local.weights import is_hub_name
from delphi_core.providers.model import LOCAL, Model
from delphi_core.providers.registry import checked_model
from delphi_core.study.evidence import EvidenceReader
from delphi_core.study.folder import StudyFolder, allowed_paths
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
    EvidenceEntry,
    ScenarioEntry,
    parse_study,
)
from delphi_core.study.seating import DEFAULT_MODEL, persona_sets, seat_panel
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
) -> Study:
    """Read and check a study. `model` replaces the file's experts' and mediator's models."""
    return _Loader(Path(path), allowed_paths(allow_path), encoding).study(model)


def chosen_model(written: str) -> Model:
    """The model that `--model` names. Local weights on disk get their absolute path."""
    try:
        model = Model(checked_model(written))
    except ValueError as error:
        raise BadInput(f"--model: {error}") from None
    if model.is_local and (path := Path(model.id).expanduser()).exists():
        return Model(f"{LOCAL}:{path.absolute()}")
    if model.is_local and not is_hub_name(model.id):
        raise BadInput(f"--model: {model.id!r} is neither a file, a folder nor a hub's OWNER/NAME.")
    return model


def _require_odds(drafts: Sequence[Draft], quantities: Sequence[Quantity]) -> None:
    for draft, quantity in zip(drafts, quantities, strict=True):
        support = quantity.support
        is_fraction = (support.lower, support.upper) == (0, 1)
        if support.scale == "linear" and not (is_fraction or quantity.given):
            raise draft.blame("scale", "pool: logodds needs a probability, or scale: log")


class _Loader:
    def __init__(self, path: Path, allowed: list[Path], encoding: str) -> None:
        self.document = read_yaml(path, encoding)
        self.entry = parse_study(self.document)
        self.folder = StudyFolder(path, allowed, encoding)
        self.reader = EvidenceReader(self.folder)
        self.warnings = self.reader.warnings
        # Tables that hold known values or people's names, which no prompt may.
        self._withheld: list[Path] = []

    def study(self, model: str | None) -> Study:
        entry = self.entry
        panel = self._panel(chosen_model(model) if model else None)
        shared = self._evidence(["evidence"], entry.evidence)
        drafts = list(islice(self._drafts(), MAX_QUANTITIES + 1))
        if not 0 < len(drafts) <= MAX_QUANTITIES:
            raise self.document.error(["quantities"], "the limit is 1 to 100,000 quantities")
        check_links(drafts, panel)
        built = [build_quantity(draft, self.reader, shared) for draft in drafts]
        quantities = self._with_people({quantity.id: quantity for quantity in built})
        scenarios = self._scenarios(quantities)
        for path in filter(self.reader.has_read, self._withheld):
            raise BadInput(
                f"{path}: it holds known values or people's names, so it cannot also be evidence."
            )
        if panel.pool == "logodds":
            _require_odds(drafts, built)
        if panel.pool == "cooke" and all(quantity.known is None for quantity in built):
            raise self.document.error(["panel", "pool"], "cooke needs quantities with known values")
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
            risk=self._risk(),
            warnings=tuple(self.warnings),
            saved_at=self.folder.saved_at,
        )

    def _file(self, steps: Steps, written: str | Path) -> Path:
        try:
            return self.folder.find(str(written))
        except ValueError as error:
            raise self.document.error(steps, str(error)) from None

    def _evidence(self, steps: Steps, entries: list[EvidenceEntry]) -> tuple[Evidence, ...]:
        try:
            return self.reader.read(entries)
        except ValueError as error:
            raise self.document.error(steps, str(error)) from None

    def _model(self, steps: Steps, name: str) -> Model:
        model = Model(name)
        is_on_hub = is_hub_name(model.id) and not (self.folder.root / model.id).exists()
        if not model.is_local or is_on_hub:
            return model
        return Model(f"{LOCAL}:{self._file(steps, model.id).absolute()}")

    def _with_settings(self, model: Model) -> Model:
        for name, settings in self.entry.models.items():
            if self._model(["models", name], name) == model:
                return replace(model, **settings.model_dump())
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
        faults = {
            "model": len(entry.model) > size and f"more models than the {size} experts",
            "quorum": (entry.quorum or 0) > size and f"more than the {size} model experts",
            "weights": weights is not None
            and (len(weights) != size or not any(weights) or entry.pool == "cooke")
            and f"give one weight for each of the {size} experts, not all 0, and not with cooke",
            "cooke": entry.cooke and entry.pool != "cooke" and "this needs pool: cooke",
            "wait_for_humans": entry.wait_for_humans and not entry.humans and "this needs humans",
            "human_share": entry.human_share is not None
            and (not entry.humans or entry.pool == "cooke")
            and "this needs humans, and a pool other than cooke",
        }
        for key, fault in faults.items():
            if fault:
                raise self.document.error(["panel", key], fault)
        if override:
            models, mediator = [override], override
        else:
            models = [self._model(["panel", "model"], name) for name in entry.model]
            models = models or [DEFAULT_MODEL]
            mediator = (
                self._model(["panel", "mediator"], entry.mediator) if entry.mediator else models[0]
            )
        models = list(map(self._with_settings, models))
        panel, cooke = seat_panel(personas, models, weights), entry.cooke or CookeEntry()
        return replace(
            panel,
            mediator=self._with_settings(mediator),
            quorum=entry.quorum or panel.quorum,
            rounds=entry.rounds,
            memory=entry.memory,
            max_tokens=entry.max_tokens,
            pool=entry.pool,
            cooke_weights=cooke.weights,
            cooke_optimise=cooke.optimise,
            wait_for_humans=entry.wait_for_humans,
            human_share=entry.human_share,
        )

    def _blame(self, index: int, key: str, cause: str) -> BadInput:
        return self.document.error(["quantities", index, key], cause)

    def _table(self, path: Path, required: list[str]) -> Table:
        table = read_table(path, required=required, encoding=self.folder.encoding)
        if len(table.rows) > MAX_QUANTITIES:
            raise BadInput(f"{path}: its rows are over the limit of 100,000 quantities.")
        return table

    def _drafts(self) -> Iterator[Draft]:
        written = self.entry.quantities
        if written.name:
            path = self._file(["quantities"], written.name)
            table = self._table(path, ["id", "question"])
            self._withheld += [path] * ("known" in table.columns)
            yield from table_drafts(table, self.warnings)
        for index, entry in enumerate(written.listed):
            blame = partial(self._blame, index)
            if entry.for_each is None:
                yield Draft(entry, blame)
                continue
            path = self._file(["quantities", index, "for_each"], entry.for_each)
            table = self._table(path, sorted(placeholders(entry)))
            self._withheld += [path] * (entry.known is not None)
            yield from family_drafts(entry, table, blame)

    def _judgements(
        self, steps: Steps, written: str | None, quantities: dict[str, Quantity]
    ) -> dict[str, list[PersonJudgement]]:
        rows = defaultdict(list)
        if written:
            self._withheld.append(path := self._file(steps, written))
            for row in read_judgements(path, quantities, self.folder.encoding):
                if quantities[row.quantity].given:
                    raise self.document.error(
                        steps, f"{row.quantity!r} is given, so it is not asked"
                    )
                rows[row.quantity].append(row)
        return rows

    def _with_people(self, quantities: dict[str, Quantity]) -> dict[str, Quantity]:
        entry = self.entry
        people = self._judgements(["panel", "humans"], entry.panel.humans, quantities)
        prior = self._judgements(["prior"], entry.prior, quantities)
        for row in (row for rows in people.values() for row in rows):
            if row.values and row.round > entry.panel.rounds:
                cause = f"{row.expert} answers round {row.round} of only {entry.panel.rounds}"
                raise self.document.error(["panel", "humans"], cause)
        overrides = {}
        if entry.overrides:
            path = self._file(["overrides"], entry.overrides)
            overrides = read_overrides(path, quantities, self.folder.encoding)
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
            if entry.name in scenarios:
                raise self.document.error(["scenarios", index], f"duplicate name {entry.name!r}")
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
        for name in entry.remove:
            if name not in used:
                cause = f"its quantities use no evidence {name!r}.{suggestion(name, used)}"
                raise self.document.error([*steps, "remove"], cause)
        if not (entry.assume or entry.remove or entry.add):
            raise self.document.error(steps, "a scenario needs assume, remove or add")
        added = self._evidence([*steps, "add"], entry.add)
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
