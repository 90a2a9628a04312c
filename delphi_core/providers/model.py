"""A model, with everything that a study says about it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, Self

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
LOCAL = "local"
SMALL_MODEL_WARNING = "A small model made these numbers. They are not fit for decisions."


@dataclass(frozen=True)
class Model:
    """A setting that changes what the model answers must also enter `identity`, when it is set."""

    # As `provider:id`.
    name: str
    # In USD per million tokens.
    input_price: float | None = None
    output_price: float | None = None
    cutoff: date | None = None
    context: int | None = None
    output_limit: int | None = None
    # The maker's id of the model behind a name of the user's own, such as an Azure deployment's.
    base_model: str | None = None
    effort: Effort | None = None

    def __str__(self) -> str:
        return self.name

    @property
    def provider(self) -> str:
        return self.name.partition(":")[0]

    @property
    def id(self) -> str:
        """The provider's own name for it."""
        return self.name.partition(":")[2]

    @property
    def listed_id(self) -> str:
        """The id under which its price and limits are looked up."""
        return self.base_model or self.id

    @property
    def is_local(self) -> bool:
        return self.provider == LOCAL

    @property
    def is_small(self) -> bool:
        return self.is_local and "smollm" in self.id.lower()

    def identity(self, endpoint: str) -> list[str]:
        """Its part of a fingerprint. A local model is its weights, whatever their name or place."""
        name = LOCAL if self.is_local else self.name
        return [name, endpoint, self.effort] if self.effort else [name, endpoint]

    @classmethod
    def from_identity(cls, identity: Sequence[Any]) -> Self:
        name, _, *effort = identity
        return cls(name, effort=effort[0] if effort else None)


def model_warnings(models: Iterable[Model]) -> list[str]:
    return [SMALL_MODEL_WARNING] if any(model.is_small for model in models) else []
