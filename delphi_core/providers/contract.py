"""What every adapter takes, returns and raises."""

import os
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
    usage: Usage | None
    detail: str = ""
    served_model: str | None = None


@dataclass(frozen=True)
class Provider:
    """A hosted API, and the variables that hold its address and key."""

    api: Literal["responses", "messages", "chat"]
    url_variable: str
    default_url: str
    key_variable: str
    needs_key: bool = True

    @property
    def url(self) -> str:
        return (os.environ.get(self.url_variable) or self.default_url).strip().rstrip("/")

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()


class Adapter(Protocol):
    async def complete(self, request: Request) -> Reply:
        """Make one request, with no retry. Raise a `ProviderError` if no reply came."""

    async def close(self) -> None: ...


class ProviderError(DelphiError):
    """A request brought no reply. Holds plain values only, so that it survives pickling."""


class Fatal(ProviderError):
    """No further call can succeed: a bad key, an unknown model, exhausted credit, an outage."""


class Rejected(ProviderError):
    """The provider will not take this request, though it may take others."""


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

    @property
    def may_be_billed(self) -> bool:
        return self.kind in ("dropped", "timeout")
