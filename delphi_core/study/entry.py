"""What every part of a study file has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from delphi_core.files.text import key_name


class Entry(BaseModel):
    """Keys may be in any letter case. The names of outputs, variables and states may not."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )

    @classmethod
    def from_text(cls, text: str) -> object:
        return text

    @model_validator(mode="before")
    @classmethod
    def _standard_keys(cls, written: Any) -> Any:
        if isinstance(written, str):
            return cls.from_text(written)
        if not isinstance(written, dict):
            return written
        standard = {key_name(key): value for key, value in written.items()}
        if len(standard) < len(written):
            raise ValueError("duplicate key: two keys differ only in letter case")
        return standard


def as_list(written: object) -> object:
    """Where a list is expected, one item may stand alone."""
    return [written] if isinstance(written, str | dict) else written
