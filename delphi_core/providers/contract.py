"""What every adapter takes, returns and raises."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from delphi_core.errors import DelphiError
from delphi_core.providers.model import Model
from delphi_core.stats.support import Support

Role = Literal["expert", "mediator", "reader"]
Ending = Literal["complete", "truncated", "refused", "aborted"]


@dataclass(frozen=True)
class Block:
    """A part of the user prompt. `cached` marks the end of a prefix that later calls repeat."""

    text: str
    cached: bool = False


@dataclass(frozen=True)
class Request:
    role: Role
    model: Model
    system: str
    blocks: tuple[Block, ...]
    schema: dict[str, Any]
    max_tokens: int
    # For the embedded model, whose decoding can be held to more than a schema says.
    support: Support
    evidence_ids: tuple[str, ...]
    seed: int
    # For a reader, whose `evidence_ids` are those of the passages.
    question_ids: tuple[str, ...] = ()
    # For an expert, the text under each of `evidence_ids`.
    evidence_texts: tuple[str, ...] = ()

    @property
    def user(self) -> str:
        return "\n\n".join(block.text for block in self.blocks)

    @property
    def texts(self) -> list[str]:
        return [self.system, *(block.text for block in self.blocks)]


@dataclass(frozen=True)
class Usage:
    """`input_tokens` includes those read from the cache and those written to it."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True)
class Reply:
    text: str
    ending: Ending
    usage: Usage | None = None
    detail: str = ""
    served_model: str | None = None


@dataclass(frozen=True)
class Provider:
    """A hosted service, and the variables that hold its address and key."""

    # Which SDK client reaches it, and the name of our extra if that needs one.
    client: Literal["openai", "anthropic", "chat", "azure", "bedrock", "vertex"]
    url_variable: str
    # The first that is set is used.
    key_variables: tuple[str, ...] = ()
    needs_key: bool = False
    default_url: Callable[[str], str] = lambda _region: ""
    region_variables: tuple[str, ...] = ()
    # Others that its client cannot do without.
    required_variables: tuple[str, ...] = ()
    # Its name in genai-prices. With none, the address decides.
    price_list: str | None = None

    @property
    def region(self) -> str:
        return next(filter(None, map(variable, self.region_variables)), "")

    @property
    def url(self) -> str:
        lacks_region = self.region_variables and not self.region
        default = "" if lacks_region else self.default_url(self.region)
        return (variable(self.url_variable) or default).rstrip("/")

    @property
    def key_variable(self) -> str:
        """The one in use or, if none is set, all that would do."""
        return next(filter(variable, self.key_variables), " or ".join(self.key_variables))

    @property
    def key(self) -> str:
        return next(filter(None, map(variable, self.key_variables)), "")


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


class Adapter(Protocol):
    async def complete(self, request: Request) -> Reply:
        """Make one call, with no retry. Raise a `ProviderError` if no reply came."""

    async def close(self) -> None: ...


class ProviderError(DelphiError):
    """A request brought no reply. Holds plain values only, so that it survives pickling."""

    may_be_billed = False


class Fatal(ProviderError):
    """No further call can succeed: a bad key, an unknown model, exhausted credit, an outage."""


class Rejected(ProviderError):
    """The provider will not take this request, though it may take others."""


class TooLarge(Rejected):
    """A rejection that says nothing about shorter prompts."""


class Transient(ProviderError):
    """The same request may succeed later."""

    def __init__(
        self,
        message: str,
        kind: Literal["throttled", "server", "unreachable", "dropped", "timeout"] = "server",
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.may_be_billed = kind in ("dropped", "timeout")
