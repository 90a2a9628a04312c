"""Sorts both SDKs' failures into transient, rejected and fatal."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from json import JSONDecodeError
from typing import Any

import aiohttp

from delphi_core.errors import BadInput
from delphi_core.providers.contract import Fatal, Provider, ProviderError, Rejected, Transient

_OUT_OF_CREDIT_CODES = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_|_(spend|usage)_limit_exceeded"
    r"|spend_limit_reached"
)
# Anthropic reports these as a plain 400, with no code.
_OUT_OF_CREDIT_WORDS = re.compile(r"credit balance|usage limit|spend limit", re.IGNORECASE)
# The SDKs do not validate a response, so a body of the wrong shape fails only when it is read.
UNREADABLE = (AttributeError, IndexError, TypeError, JSONDecodeError)


def timeout_seconds() -> float:
    written = os.environ.get("DELPHI_TIMEOUT") or "600"
    if not re.fullmatch(r"\d+(\.\d+)?", written) or not float(written):
        raise BadInput(f"DELPHI_TIMEOUT: {written!r} is not a positive number of seconds.")
    return float(written)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that the server asks for, in seconds."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None


def status_error(error: Any, codes: list[str | None], provider: Provider) -> ProviderError:
    """Classify an SDK's `APIStatusError`; `codes` are its machine-readable causes."""
    status, headers = error.status_code, error.response.headers
    body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
    said = str(body.get("message", body) if isinstance(body, dict) else body or "")
    # Some servers quote the key that they turn down.
    said = " ".join((said.replace(provider.key, "[key]") if provider.key else said).split())
    detail = f"HTTP {status}: {said[:300]}"
    code = " ".join(str(code) for code in codes if code)

    in_words = status == 400 and _OUT_OF_CREDIT_WORDS.search(said)
    if status == 402 or in_words or _OUT_OF_CREDIT_CODES.search(code):
        return Fatal(f"the account is out of credit or over its spending limit ({detail})")
    if status == 404 or "model_not_found" in code:
        return Fatal(f"unknown model, or a wrong {provider.url_variable} ({detail})")
    if status in (401, 403):
        return Fatal(f"the key in {provider.key_variable} was refused ({detail})")
    by_status = "true" if status in (408, 409, 429) or status >= 500 else "false"
    if headers.get("x-should-retry", by_status) == "true":
        kind = "throttled" if status == 429 else "server"
        return Transient(detail, kind, retry_after(headers))  # type: ignore[arg-type]
    return Rejected(f"the request was rejected ({detail})")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def connection_error(error: Exception) -> Transient:
    """Classify a request that got no whole response, by whether it can have been billed."""
    causes = list(_causes(error))
    never_sent = aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
    if any(isinstance(cause, never_sent) for cause in causes):
        return Transient("cannot connect to the server", "unreachable")
    if any(isinstance(cause, TimeoutError) for cause in causes):
        return Transient("the call timed out", "timeout")
    return Transient("the connection dropped, or the response was unreadable", "dropped")
