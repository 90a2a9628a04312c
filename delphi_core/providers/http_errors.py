"""Sorts every hosted service's failures into refusals, and transient, rejected and fatal errors."""

import re
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

import aiohttp

from delphi_core.providers.contract import (
    Fatal,
    Provider,
    ProviderError,
    Rejected,
    TooLarge,
    Transient,
)
from delphi_core.providers.redaction import without_secrets

if TYPE_CHECKING:
    from httpx2 import Response

_POLICY_CODES = re.compile(
    r"(cyber|bio)_policy|policy_?violation|invalid_prompt|content_filter|\brefusal\b"
    r"|flagged_input|\bpatterns\b"  # the keys of OpenRouter's moderation and guardrails
)
_OUT_OF_CREDIT_CODES = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_|_(spend|usage)_limit_exceeded"
    r"|spend_limit_reached"
)
_TOO_LARGE_CODES = re.compile(r"context_length|context_size|request_too_large|above_max_length")
_SETTING_CODES = re.compile(
    r"(unsupported|unknown)_(parameter|value)|invalid_json_schema|operationnotsupported"
    r"|data_residency_mismatch"
)
# For these, some services send no code that tells them from other errors of the same status.
_POLICY_WORDS = re.compile(r"content filtering policy|input was flagged", re.IGNORECASE)
_OUT_OF_CREDIT_WORDS = re.compile(r"credit balance|usage limit|spend limit", re.IGNORECASE)
_OVER_RATE_LIMIT_WORDS = re.compile(r"request too large", re.IGNORECASE)
_TOO_LARGE_WORDS = re.compile(
    r"too long|(prompt|input|request) (is )?too large|context (length|window|size|limit)",
    re.IGNORECASE,
)
# The status that an error stands for when it comes inside a 200. Others count as the server's.
_STATUS_BY_CODE = {"rate_limit": 429, "invalid_": 400, "context_length": 400, "_mismatch": 400}
_PROXY_REFUSED = "the proxy turned the request down (HTTP {}); check HTTPS_PROXY and its password"


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that the server asks for, in seconds."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None


@dataclass(frozen=True)
class ServerError:
    """An error in any service's format. `codes` are its machine-readable causes."""

    status: int
    codes: str
    message: str
    headers: Mapping[str, str]

    @property
    def detail(self) -> str:
        return f"HTTP {self.status}: {self.message[:300]}"

    @property
    def is_policy_block(self) -> bool:
        in_words = self.status in (400, 403) and _POLICY_WORDS.search(self.message)
        return bool(in_words or _POLICY_CODES.search(self.codes))

    def classified(self, provider: Provider) -> ProviderError:
        status, wait = self.status, retry_after(self.headers)
        if status == 402 and wait is not None:
            # OpenRouter holds credit for the calls under way, and frees it as they end.
            return Transient(self.detail, "throttled", wait)
        if cause := self._cause_for_every_call(provider):
            return Fatal(cause)
        if status == 429 and _OVER_RATE_LIMIT_WORDS.search(self.message):
            return TooLarge(
                f"the request alone exceeds the account's rate limit ({self.detail}); its cap "
                "counts too, so lower panel.max_tokens"
            )
        # Bedrock's 424 is a failure of the model's own server.
        by_status = "true" if status in (408, 409, 424, 429) or status >= 500 else "false"
        if self.headers.get("x-should-retry", by_status) == "true":
            if status in (504, 524):
                # A gateway gave up, but the model behind it may have finished, and billed.
                return Transient(self.detail, "timeout", wait)
            return Transient(self.detail, "throttled" if status == 429 else "server", wait)
        in_words = _TOO_LARGE_WORDS.search(self.message)
        if status == 413 or in_words or _TOO_LARGE_CODES.search(self.codes):
            return TooLarge(
                f"the request was rejected ({self.detail}); shorten the evidence, or state the "
                "model's context under models:, so that the reply's cap fits beside the prompt"
            )
        return Rejected(f"the request was rejected ({self.detail})")

    def _cause_for_every_call(self, provider: Provider) -> str | None:
        status, detail = self.status, self.detail
        in_words = status == 400 and _OUT_OF_CREDIT_WORDS.search(self.message)
        if status == 402 or in_words or _OUT_OF_CREDIT_CODES.search(self.codes):
            return f"the account is out of credit or over its spending limit ({detail})"
        if status == 404 or "model_not_found" in self.codes:
            places = [*provider.region_variables[:1], *provider.required_variables]
            suspects = " or ".join([*places, provider.url_variable])
            return f"unknown model, or a wrong {suspects} ({detail})"
        if status in (401, 403):
            if provider.region_variables and not provider.key:
                return f"the cloud credentials were refused, or lack access to it ({detail})"
            return f"the key in {provider.key_variable} was refused ({detail})"
        if status == 407:
            return _PROXY_REFUSED.format(status)
        if _SETTING_CODES.search(self.codes):
            return f"the server does not take this model's settings ({detail})"
        return None


def _section(content: Any, key: str) -> dict[str, Any]:
    found = content.get(key)
    return found if isinstance(found, dict) else {}


def _error_of(response: "Response") -> Any:
    try:
        body = response.json()
    except ValueError:
        return response.text
    # Google wraps it in a list, and Bedrock not at all.
    body = body[0] if isinstance(body, list) and body else body
    return body.get("error") or body if isinstance(body, dict) else body


def server_error(response: "Response", provider: Provider, inside: object = None) -> ServerError:
    """Read a response with an error's status, or the error `inside` one with status 200."""
    content = inside or _error_of(response)
    error = content if isinstance(content, dict) else {"message": content}
    metadata = _section(error, "metadata")
    causes = [
        *(error.get(key) for key in ("code", "type", "status")),
        _section(error, "details").get("error_code"),
        _section(error, "innererror").get("code"),
        metadata.get("error_type"),
        *metadata,
    ]
    codes = " ".join(str(cause) for cause in causes if cause).lower()
    status = response.status_code
    if inside:
        by_code = next((known for code, known in _STATUS_BY_CODE.items() if code in codes), 500)
        status = int(codes[:3]) if re.match(r"[45]\d\d\b", codes) else by_code
    # OpenRouter passes on the words of the service behind it as `raw`.
    said = [error.get("message", error.get("Message", error)), metadata.get("raw")]
    message = without_secrets(": ".join(map(str, filter(None, said))), provider, response)
    return ServerError(status, codes, message, response.headers)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def connection_error(error: Exception) -> ProviderError:
    """Classify a request that got no whole response, by whether it can have been billed."""
    causes = list(_causes(error))
    for cause in reversed(causes):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Fatal(
                f"the server's certificate is not trusted ({cause.verify_message}); set "
                "SSL_CERT_FILE to a file that holds its issuer's certificate"
            )
        if isinstance(cause, aiohttp.ClientHttpProxyError):
            # The error's own text holds the proxy's address, with its password.
            if cause.status < 500:
                return Fatal(_PROXY_REFUSED.format(cause.status))
            return Transient(
                f"the proxy cannot reach the server (HTTP {cause.status})", "unreachable"
            )
        if isinstance(cause, aiohttp.ClientConnectorError):
            place = "proxy" if isinstance(cause, aiohttp.ClientProxyConnectionError) else "server"
            return Transient(f"cannot connect to the {place} ({cause.strerror})", "unreachable")
        if isinstance(cause, aiohttp.ConnectionTimeoutError):
            return Transient("cannot connect to the server (no answer)", "unreachable")
    if any(isinstance(cause, TimeoutError) for cause in causes):
        return Transient("the call timed out", "timeout")
    return Transient("the connection dropped, or the response was unreadable", "dropped")
