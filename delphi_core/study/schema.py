"""The keys of a study file, and what each may hold."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import partial
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from delphi_core.errors import suggestion
from delphi_core.files.cells import parse_date, parse_number
from delphi_core.files.text import key_name, tidy
from delphi_core.files.yaml_file import YamlFile
from delphi_core.providers.model import Effort, Model
from delphi_core.providers.registry import check_effort, checked_model
from delphi_core.study.durations import parse_duration
from delphi_core.study.entry import Entry, as_list
from delphi_core.study.faults import ManyFaults
from delphi_core.study.risk_section import MAX_FORMULA_CHARACTERS, RiskSection
from delphi_core.study.values import Memory, PoolName, Waiting

MAX_QUANTITIES = 100_000
MAX_EXPERTS = 1000
MAX_ROUNDS = 100

T = TypeVar("T")


def _from_text(parse: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value.strip()) if isinstance(value, str) else value)


_number = partial(parse_number, points_may_group=False, percent_allowed=False)
_lower_case = _from_text(str.lower)

Text = Annotated[str, _from_text(tidy), Field(min_length=1)]
Number = Annotated[float, _from_text(_number)]
Count = Annotated[int, _from_text(_number), Field(ge=1)]
Share = Annotated[float, _from_text(partial(_number, percent_allowed=True)), Field(ge=0, le=1)]
ModelName = Annotated[str, AfterValidator(checked_model)]
OneOrMore = Annotated[list[T], BeforeValidator(as_list)]
# Read once the unit is known, since only a probability may be written as a percentage.
Value = Text


class FileEntry(Entry):
    """A path, or `{file, sheet, encoding}`."""

    file: Text
    sheet: Text | None = None
    encoding: Text | None = None

    @classmethod
    def from_text(cls, text: str) -> object:
        return {"file": text}


class EvidenceEntry(FileEntry):
    id: Text | None = None
    text: Text | None = None
    # Empty for inline text.
    file: Text = ""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.text) == bool(self.file) or (self.text and not self.id):
            raise ValueError("evidence is a path, {id, file}, or {id, text} with some text")
        if self.text and (self.sheet or self.encoding):
            raise ValueError("sheet and encoding are for a file, not for text")
        return self


class GivenEntry(Entry):
    value: Value | None = None
    low: Value | None = None
    estimate: Value | None = None
    high: Value | None = None
    min: Value | None = None
    mode: Value | None = None
    max: Value | None = None
    source: Text | None = None

    @classmethod
    def from_text(cls, text: str) -> object:
        return {"value": text}


class QuantityEntry(Entry):
    id: Text
    question: Text | None = None
    evidence: OneOrMore[EvidenceEntry] = []
    library: OneOrMore[FileEntry] = []
    unit: Text | None = None
    min: Value | None = None
    max: Value | None = None
    # Checked once any {column} in it is filled.
    scale: Text | None = None
    given: GivenEntry | None = None
    known: Value | None = None
    relative_to: Text | None = None
    panel: Text | None = None
    for_each: FileEntry | None = None


class PersonaEntry(Entry):
    role: Text
    background: Text
    approach: Text


class CookeEntry(Entry):
    weights: Annotated[Literal["global", "item"], _lower_case] = "global"
    optimise: bool = False


def _name_or_list(value: object) -> object:
    return {"name": value} if isinstance(value, str) else {"listed": as_list(value)}


def _table_or_list(value: object) -> object:
    is_file = isinstance(value, str) or (isinstance(value, dict) and "file" in map(key_name, value))
    return {"table": value} if is_file else {"listed": as_list(value)}


class _PersonasEntry(BaseModel):
    name: Annotated[str, _lower_case] = ""
    listed: list[PersonaEntry] = Field(default=[], min_length=1, max_length=MAX_EXPERTS)


class _QuantitiesEntry(BaseModel):
    table: FileEntry | None = None
    listed: list[QuantityEntry] = Field(default=[], min_length=1)


class ModelChoice(Entry):
    id: ModelName
    effort: Annotated[Effort | None, _lower_case] = None

    @classmethod
    def from_text(cls, text: str) -> object:
        return {"id": text}

    @model_validator(mode="after")
    def _takes_its_effort(self) -> Self:
        check_effort(self.model)
        return self

    @property
    def model(self) -> Model:
        return Model(self.id, effort=self.effort)


def _waiting(text: str) -> object:
    try:
        return "named" if text.lower() == "named" else TypeAdapter(bool).validate_python(text)
    except ValidationError:
        raise ValueError("write true, false or named") from None


class PanelEntry(Entry):
    model: OneOrMore[ModelChoice] = []
    mediator: ModelChoice | None = None
    reader: ModelChoice | None = None
    personas: Annotated[_PersonasEntry, BeforeValidator(_name_or_list)] = _PersonasEntry(
        name="general"
    )
    size: Annotated[Count, Field(le=MAX_EXPERTS)] | None = None
    rounds: Annotated[Count, Field(le=MAX_ROUNDS)] = 2
    memory: Annotated[Memory, _lower_case] = "independent"
    quorum: Count | None = None
    max_tokens: Count | None = None
    pool: Annotated[PoolName, _lower_case] = "mean"
    weights: list[Annotated[Number, Field(ge=0)]] | None = None
    cooke: CookeEntry | None = None
    humans: FileEntry | None = None
    wait_for_humans: Annotated[Waiting, _from_text(_waiting)] = False
    human_share: Share | None = None
    adaptive: bool = False


class ModelEntry(Entry):
    input_price: Annotated[Number, Field(ge=0)] | None = None
    output_price: Annotated[Number, Field(ge=0)] | None = None
    cutoff: Annotated[date | None, _from_text(parse_date)] = None
    context: Count | None = None
    output_limit: Count | None = None
    base_model: Text | None = None
    effort: Annotated[Effort | None, _lower_case] = None

    @model_validator(mode="after")
    def _has_both_prices(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price")
        return self


class ScenarioEntry(Entry):
    name: Text
    quantities: OneOrMore[Text] = []
    assume: OneOrMore[Text] = []
    remove: OneOrMore[Text] = []
    add: OneOrMore[EvidenceEntry] = []
    expect: Annotated[Literal["higher", "lower"] | None, _lower_case] = None


class StudyEntry(Entry):
    name: Text
    context: Annotated[str, _from_text(tidy)] = ""
    evidence: OneOrMore[EvidenceEntry] = []
    library: OneOrMore[FileEntry] = []
    panel: PanelEntry = Field(default_factory=PanelEntry)
    panels: dict[Text, PanelEntry] = {}
    quantities: Annotated[_QuantitiesEntry, BeforeValidator(_table_or_list)]
    max_age: Annotated[timedelta | None, _from_text(parse_duration)] = None
    budget: Annotated[Number, Field(ge=0)] | None = None
    alert_ratio: Annotated[Number, Field(gt=1)] | None = None
    models: dict[ModelName, ModelEntry] = {}
    prior: FileEntry | None = None
    overrides: FileEntry | None = None
    relations: OneOrMore[Annotated[Text, Field(max_length=MAX_FORMULA_CHARACTERS)]] = []
    scenarios: list[ScenarioEntry] = []
    risk: RiskSection | None = None


def _sections_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [found for part in get_args(annotation) for found in _sections_in(part)]


def _keys_beside(section: type[BaseModel], steps: Sequence[str | int]) -> list[str]:
    route = iter(steps[:-1])
    for step in route:
        if step in section.model_fields:
            annotation = section.model_fields[str(step)].annotation
            section = _sections_in(annotation)[0]
            if get_origin(annotation) is dict:
                # The next step is a name of the user's, which may be spelt like a key.
                next(route, None)
    return list(section.model_fields)


def faults_in(
    section: type[BaseModel], error: ValidationError
) -> list[tuple[list[str | int], str]]:
    """The place and the cause of each fault, but not the gap that a misspelt key leaves."""
    found = error.errors()
    misspelt = {fault["loc"][:-1] for fault in found if fault["type"] == "extra_forbidden"}
    return [
        _described(section, fault)
        for fault in found
        if not (fault["type"] == "missing" and fault["loc"][:-1] in misspelt)
    ]


def _described(section: type[BaseModel], fault: ErrorDetails) -> tuple[list[str | int], str]:
    steps = [step for step in fault["loc"] if step not in ("listed", "table")]
    match fault["type"]:
        case "extra_forbidden":
            keys = _keys_beside(section, fault["loc"])
            hint = suggestion(str(steps[-1]), keys) or f" The keys here: {', '.join(keys)}."
            return steps, f"unknown key {steps[-1]!r}.{hint}"
        case "missing":
            return steps, f"the key {steps[-1]!r} is missing or empty"
        case "string_too_short" | "too_short" if fault["ctx"]["min_length"] == 1:
            return steps, "this is empty"
        case "model_type" | "dict_type":
            return steps, "expected keys with values here"
        case "string_type":
            return steps, "expected text here; quote any text that holds ': ' or starts with { or ["
    return steps, fault["msg"].removeprefix("Value error, ").replace("Input should", "this should")


def parse_study(document: YamlFile) -> StudyEntry:
    try:
        return StudyEntry.model_validate(document.content)
    except ValidationError as error:
        raise ManyFaults(document.error(*fault) for fault in faults_in(StudyEntry, error)) from None
